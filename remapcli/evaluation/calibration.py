"""Fitting the blend of the members' logits, and measuring the calibration of its probabilities.

Held-out pairs are weighted so that related pairs are as rare as among the real candidates.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from remapcli.core.columns import SIDES, VIEWS
from remapcli.core.relations import Schema
from remapcli.modeling.blend import MemberLogits, impute_missing_logits, select_view_logits
from remapcli.modeling.metadata import Blend

MIN_BLEND_WEIGHT = 1e-3  # A small sample must not cancel or reverse a member's ranking.
RIDGE_PENALTY = 2.0  # shrinks the weights toward a uniform mean, which is all that a small sample supports
BIN_COUNT = 10


class ReliabilityBin(NamedTuple):
    """One bin of a reliability diagram."""

    mean_score: float
    positive_rate: float
    weight: float


def fit_blends(
    member_logits: MemberLogits,
    labels: np.ndarray,
    weights: np.ndarray,
    schema: Schema,
    *,
    has_biases: bool = False,
) -> dict[str, Blend]:
    """Fit a logistic regression over the members' logits for each view.

    Args:
        has_biases: Whether the logits already reflect each relation's prevalence. If so, the biases shrink
            toward 0 instead of toward the logit of the positive rate.
    """
    views = list(dict.fromkeys(view for view_logits in member_logits.values() for view in view_logits))
    if set(SIDES) <= set(views):
        views = list(VIEWS)
    return {
        view: _fit_blend(select_view_logits(member_logits, view), view, labels, weights, schema, has_biases)
        for view in views
    }


def _fit_blend(
    source_logits: dict[str, np.ndarray],
    view: str,
    labels: np.ndarray,
    pair_weights: np.ndarray,
    schema: Schema,
    has_biases: bool,
) -> Blend:
    logits = impute_missing_logits(source_logits, view)  # [pairs, relations, sources]
    weights = pair_weights[:, None] * ~np.isnan(logits[:, :, 0])
    logits = np.nan_to_num(logits)
    source_count = len(source_logits)

    # A relation and its inverse share a bias, so that a score is independent of the pair's order.
    forward_indices = np.minimum(np.arange(len(schema)), schema.inverse_indices)
    bias_indices = np.unique_inverse(forward_indices).inverse_indices
    bias_count = bias_indices.max() + 1
    positive_rate = ((weights * labels).any(axis=1) @ weights[:, 0] + 0.5) / (weights[:, 0].sum() + 1)
    prior_bias = 0 if has_biases else logit(positive_rate)
    # The parameter vector holds the sources' weights, then the biases.
    prior = np.concatenate([np.full(source_count, 1 / source_count), np.full(bias_count, prior_bias)])

    def compute_loss_and_gradient(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        source_weights, biases = np.split(parameters, [source_count])
        scores = logits @ source_weights + biases[bias_indices]
        loss = (weights * (np.logaddexp(0, scores) - labels * scores)).sum()
        errors = weights * (expit(scores) - labels)
        weight_gradient = np.tensordot(errors, logits, 2)
        bias_gradient = np.bincount(bias_indices, errors.sum(axis=0))
        deviation = parameters - prior
        return (
            loss + RIDGE_PENALTY * np.square(deviation).sum() / 2,
            np.concatenate([weight_gradient, bias_gradient]) + RIDGE_PENALTY * deviation,
        )

    bounds = [(MIN_BLEND_WEIGHT, None)] * source_count + [(None, None)] * bias_count
    solution = minimize(compute_loss_and_gradient, prior, jac=True, method="L-BFGS-B", bounds=bounds)
    source_weights, biases = np.split(solution.x, [source_count])
    return Blend(
        dict(zip(source_logits, source_weights.tolist(), strict=True)), biases[bias_indices].tolist()
    )


def correct_training_scores(
    scores: np.ndarray, training_quantiles: np.ndarray, unseen_quantiles: np.ndarray
) -> np.ndarray:
    """Raise a training document's probabilities to those of equally ranked pairs in unseen documents.

    Args:
        training_quantiles: Quantiles of the logits of unlabelled pairs in training documents. If empty,
            `scores` is returned unchanged.
        unseen_quantiles: The same quantiles in unseen documents.
    """
    if not len(training_quantiles):
        return scores
    offsets = np.maximum.accumulate(unseen_quantiles - training_quantiles).clip(min=0)
    logits = logit(scores)
    return expit(logits + np.interp(logits, training_quantiles, offsets))


def compute_reliability_bins(
    labels: np.ndarray, scores: np.ndarray, weights: np.ndarray
) -> list[ReliabilityBin]:
    """Return the non-empty bins among `BIN_COUNT` score intervals of equal width."""
    bin_indices = (np.ceil(scores.ravel() * BIN_COUNT) - 1).clip(min=0).astype(int)
    decision_weights = np.repeat(weights, scores.shape[1])
    score_sums = np.bincount(bin_indices, decision_weights * scores.ravel())
    label_sums = np.bincount(bin_indices, decision_weights * labels.ravel())
    bin_weights = np.bincount(bin_indices, decision_weights)
    return [
        ReliabilityBin(score_sum / weight, label_sum / weight, weight)
        for score_sum, label_sum, weight in zip(score_sums, label_sums, bin_weights, strict=True)
        if weight
    ]


def compute_calibration_error(labels: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> float | None:
    """Return the expected calibration error without the lowest bin, or None if all other bins are empty."""
    bins = [
        score_bin
        for score_bin in compute_reliability_bins(labels, scores, weights)
        if score_bin.mean_score > 1 / BIN_COUNT
    ]
    if not bins:
        return None
    error = sum(abs(score_bin.mean_score - score_bin.positive_rate) * score_bin.weight for score_bin in bins)
    return float(error / sum(score_bin.weight for score_bin in bins))
