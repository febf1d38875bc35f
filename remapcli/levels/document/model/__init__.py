"""The document level's ensemble: a network and boosted trees."""
