"""Parsers of external formats, with one sub-package for each kind of input."""
