"""Accuracy and F1 averaged over seeds, with bootstrap confidence intervals."""

import numpy as np

RESAMPLE_COUNT = 1000
CONFIDENCE_LEVEL = 0.95


def compute_bootstrap_metrics(
    labels: np.ndarray, decisions: np.ndarray, document_ids: np.ndarray | None = None
) -> dict[str, np.ndarray]:
    """Return accuracy and F1, averaged over the seeds, on the original sample and on each resample.

    The resamples do not depend on `decisions`, so two models' results can be subtracted element by element.

    Args:
        labels: [pairs, relations].
        decisions: [seeds, pairs, relations].
        document_ids: [pairs]. If set, whole documents are resampled instead of pairs.

    Returns:
        For each metric, [1 + RESAMPLE_COUNT] values, starting with that of the original sample.
    """
    if document_ids is None:
        cluster_indices = np.arange(len(labels))
    else:
        cluster_indices = np.unique_inverse(document_ids).inverse_indices
    cluster_count = cluster_indices.max() + 1

    # True positives, predicted plus actual positives, and errors.
    decision_counts = np.stack([decisions & labels, decisions.astype(int) + labels, decisions != labels])
    pair_counts = decision_counts.sum(axis=3).astype(float)  # [3, seeds, pairs]
    sample_counts = [pair_counts.sum(axis=2)]
    rng = np.random.default_rng(0)
    for _ in range(RESAMPLE_COUNT):
        multiplicities = np.bincount(rng.integers(cluster_count, size=cluster_count), minlength=cluster_count)
        sample_counts.append(pair_counts @ multiplicities[cluster_indices])
    true_positives, f1_denominators, errors = np.stack(sample_counts, axis=1)  # each [samples, seeds]
    return {
        "accuracy": 1 - errors.mean(axis=1) / labels.size,
        "f1": (2 * true_positives / f1_denominators.clip(min=1)).mean(axis=1),
    }


def summarize_interval(values: np.ndarray) -> dict[str, float]:
    """Return the point estimate `values[0]` and the percentile interval of the resamples that follow it."""
    low, high = np.quantile(values[1:], [(1 - CONFIDENCE_LEVEL) / 2, (1 + CONFIDENCE_LEVEL) / 2]).tolist()
    return {"value": float(values[0]), "low": low, "high": high}
