"""Triplet extraction from reference pages, and the HTTP client that fetches them."""
