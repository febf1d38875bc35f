"""The bag level's ensemble: REMAP, the pair network and boosted trees."""
