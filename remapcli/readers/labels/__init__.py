"""Document labels and curators' verdicts."""
