"""Ranking metrics and thresholds at the prevalence of the real candidates, where related pairs are rare.

`labels` and `scores` are [pairs, relations]. `weights` is [pairs]: how many candidates each pair represents.
"""

from typing import Any

import numpy as np

from remapcli.evaluation.calibration import compute_calibration_error
from remapcli.evaluation.precision_recall import PrecisionRecallCurve
from remapcli.evaluation.thresholds import DEFAULT_THRESHOLD

PRECISION_RANKS = (100, 1000)
MIN_ACCEPTED_DECISIONS = 10  # A precision estimated from fewer is too noisy.
MAX_PLOT_POINTS = 100


def find_precision_threshold(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, min_precision: float
) -> float | None:
    """Return the lowest score that reaches `min_precision` as a threshold, or None if none does."""
    curve = PrecisionRecallCurve.from_scores(labels, scores, weights)
    index = curve.find_precision_index(min_precision, MIN_ACCEPTED_DECISIONS)
    return None if index is None else float(curve.scores[index])


def find_f1_threshold(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float:
    """Return the score with the best F1 as a threshold, or `DEFAULT_THRESHOLD` if no positive is scored."""
    curve = PrecisionRecallCurve.from_scores(labels, scores, weights)
    index = curve.find_best_f1_index()
    return DEFAULT_THRESHOLD if index is None else float(curve.scores[index])


def compute_ranking_metrics(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray, threshold: float | None
) -> dict[str, Any]:
    """Return the "ranking" section of an evaluation. Precision and recall need a `threshold`."""
    curve = PrecisionRecallCurve.from_scores(labels, scores, weights)
    precisions = {str(rank): curve.compute_precision_at(rank) for rank in PRECISION_RANKS}
    metrics: dict[str, Any] = {
        "candidates": round(weights.sum()),
        "rate": float(np.average(labels.any(axis=1), weights=weights)),
        "precision_at": {rank: precision for rank, precision in precisions.items() if precision is not None},
        "calibration_error": compute_calibration_error(labels, scores, weights),
        "threshold": threshold,
    }
    if threshold is not None:
        accepted_weights = weights[:, None] * (scores >= threshold)
        true_positives = (accepted_weights * labels).sum()
        metrics["precision"] = float(true_positives / (accepted_weights.sum() or 1))
        metrics["recall"] = float(true_positives / curve.total_positives)
    return metrics


def sample_precision_recall_curve(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> list[list[float]]:
    """Return [recall, precision] points for a plot."""
    curve = PrecisionRecallCurve.from_scores(labels, scores, weights)
    return curve.sample_points(MAX_PLOT_POINTS).round(4).tolist()
