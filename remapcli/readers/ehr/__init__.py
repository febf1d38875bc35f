"""Readers of patient records and their code maps."""
