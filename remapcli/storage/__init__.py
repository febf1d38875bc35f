"""The artifact store: Parquet tables, manifests and the context of a stage's builder."""
