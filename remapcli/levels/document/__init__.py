"""The document level, which scores each concept pair within one document."""
