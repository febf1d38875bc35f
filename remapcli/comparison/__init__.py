"""Experiments, trials and summaries for `remap compare`."""
