"""Byte-level input: compressed text, XML streams and RRF files."""
