"""Vocabularies: term tables, UMLS, OBO, MeSH, CTD and NCBI Gene."""
