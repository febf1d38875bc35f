"""The lexicon stage, which merges vocabularies and indexes their terms."""
