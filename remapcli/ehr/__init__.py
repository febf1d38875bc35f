"""The cooccurrence stage: concept counts and embeddings from patient records."""
