"""Corpus formats: PubMed, MEDLINE, PubTator, BioC, JSON Lines, tables and plain text."""
