"""Knowledge graphs: triplet tables, UMLS, KGX and CTD."""
