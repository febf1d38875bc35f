"""The weighted precision-recall curve, from which every ranking metric and threshold is derived."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np


@dataclass(frozen=True)
class PrecisionRecallCurve:
    """Cumulative weights of the decisions in descending order of score, with one point per decision.

    Among tied scores the negatives come first, so a point inside a tie is pessimistic. A score of 0 means
    no evidence and no threshold accepts it, so such a decision has no point but still lowers recall.
    """

    scores: np.ndarray  # [points]
    predicted_positives: np.ndarray  # [points]: the total weight up to and including each point
    true_positives: np.ndarray  # [points]: the part of that weight with a positive label
    total_positives: float  # the weight of all positive labels, including those with no point

    @classmethod
    def from_scores(cls, labels: np.ndarray, scores: np.ndarray, weights: np.ndarray | None = None) -> Self:
        """Build the curve of all decisions pooled.

        Args:
            labels: [pairs] or [pairs, relations]. Booleans, or probabilities for an expected curve.
            scores: The same shape as `labels`.
            weights: [pairs], 1 by default. A pair of weight 0 is ignored.
        """
        if weights is None:
            weights = np.ones(len(labels))
        total_positives = (weights @ labels).sum()
        decision_weights = np.broadcast_to(weights, scores.T.shape).T
        is_ranked = (scores > 0) & (decision_weights > 0)
        ranked_scores = scores[is_ranked]
        ranked_labels = labels[is_ranked]
        order = np.lexsort((ranked_labels, -ranked_scores))
        sorted_weights = decision_weights[is_ranked][order]
        return cls(
            scores=ranked_scores[order],
            predicted_positives=np.cumsum(sorted_weights),
            true_positives=np.cumsum(sorted_weights * ranked_labels[order]),
            total_positives=total_positives,
        )

    @cached_property
    def threshold_indices(self) -> np.ndarray:
        """The last point of each run of tied scores. A threshold cannot stop at any other point."""
        return np.flatnonzero(np.diff(self.scores, append=0) < 0)

    def compute_average_precision(self) -> float:
        """Return the mean of the precision at each threshold, weighted by the gain in recall."""
        if not self.total_positives:
            return 0.0
        true_positives = self.true_positives[self.threshold_indices]
        predicted_positives = self.predicted_positives[self.threshold_indices]
        gains = np.diff(true_positives, prepend=0)
        return float((gains * true_positives / predicted_positives).sum() / self.total_positives)

    def find_best_f1_index(self) -> int | None:
        """Return the first threshold point with the best F1, or None if no positive has a point."""
        if not self.true_positives.any():
            return None
        indices = self.threshold_indices
        half_f1 = self.true_positives[indices] / (self.predicted_positives[indices] + self.total_positives)
        return int(indices[np.argmax(half_f1)])

    def find_precision_index(self, min_precision: float, min_decisions: int) -> int | None:
        """Return the last threshold point that reaches `min_precision`, or None if there is none.

        The point must accept at least `min_decisions` decisions, counted without their weights.
        """
        indices = self.threshold_indices
        is_precise = self.true_positives[indices] >= min_precision * self.predicted_positives[indices]
        eligible_indices = indices[is_precise & (indices + 1 >= min_decisions)]
        return int(eligible_indices[-1]) if len(eligible_indices) else None

    def compute_precision_at(self, rank: int) -> float | None:
        """Return the precision of the top `rank` units of weight, or None if the total weight is lower.

        The decision whose weight spans `rank` counts in proportion.
        """
        if not len(self.scores) or self.predicted_positives[-1] < rank:
            return None
        true_positives = np.interp(rank, np.r_[0, self.predicted_positives], np.r_[0, self.true_positives])
        return float(true_positives / rank)

    def sample_points(self, max_points: int) -> np.ndarray:
        """Return at most `max_points` rows of (recall, precision), evenly spaced in recall."""
        if not self.true_positives.any():
            return np.zeros((0, 2))
        targets = np.linspace(0, 1, max_points + 1)[1:] * self.true_positives[-1]
        indices = np.unique(np.searchsorted(self.true_positives, targets))
        recall = self.true_positives[indices] / self.total_positives
        precision = self.true_positives[indices] / self.predicted_positives[indices]
        return np.stack([recall, precision], axis=1)
