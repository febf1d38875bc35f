"""Structured pages: HTML, Markdown, JATS and wikitext."""
