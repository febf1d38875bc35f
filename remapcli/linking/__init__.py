"""Entity linking: the lexicon index and the mention matcher."""
