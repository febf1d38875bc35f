"""Helpers for tests of `remap compare`."""


def collect_f1_scores(comparison):
    """Return the micro-F1 of each (model, view) in a `Comparison`."""
    return {
        (row["model"], row["evidence"]): row["metrics"]["micro"]["f1"]["value"] for row in comparison.rows
    }
