"""The corpus stage: sharding, sentence splitting and deduplication."""
