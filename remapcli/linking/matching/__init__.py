"""The mentions stage: term matching, abbreviations, coordination and negation."""
