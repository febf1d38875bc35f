"""One decision threshold for each relation, at the best F1 on validation pairs."""

import numpy as np

from remapcli.core.relations import Schema
from remapcli.evaluation.precision_recall import PrecisionRecallCurve

DEFAULT_THRESHOLD = 0.5  # used when no positive example has a score


def tune_thresholds(labels: np.ndarray, scores: np.ndarray, schema: Schema) -> list[float]:
    """Return the best-F1 threshold of each directed relation.

    A relation and its inverse share one threshold, so that a decision is independent of the pair's order.
    """
    thresholds = []
    for index, inverse_index in enumerate(schema.inverse_indices):
        indices = sorted({index, inverse_index})
        thresholds.append(_tune_threshold(labels[:, indices], scores[:, indices]))
    return thresholds


def _tune_threshold(labels: np.ndarray, scores: np.ndarray) -> float:
    curve = PrecisionRecallCurve.from_scores(labels, scores)
    best_index = curve.find_best_f1_index()
    if best_index is None:
        return DEFAULT_THRESHOLD
    # The midpoint to the next lower score, so that rounding cannot change a validation pair's decision.
    next_score = curve.scores[best_index + 1] if best_index + 1 < len(curve.scores) else 0
    return (float(curve.scores[best_index]) + float(next_score)) / 2
