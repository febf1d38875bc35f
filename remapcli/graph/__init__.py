"""The knowledge graph: merged triplets, the concept hierarchy, reviews and labelled pairs."""
