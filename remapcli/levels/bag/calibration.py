"""Fitting the bag level's blends and thresholds on the held-out pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from remapcli.evaluation.calibration import fit_blends
from remapcli.evaluation.metrics import compute_pair_metrics
from remapcli.evaluation.ranking import find_f1_threshold
from remapcli.evaluation.thresholds import tune_thresholds
from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.model.ensemble import compute_type_mask
from remapcli.modeling.blend import MemberLogits, compute_probabilities
from remapcli.modeling.metadata import Calibration

MAX_PRUNED_FRACTION = 0.005  # of the accepted held-out pairs, which the first pass may wrongly prune


def calibrate_members(
    member_logits: MemberLogits, dataset: BagDataset
) -> tuple[Calibration, dict[str, np.ndarray]]:
    """Fit a calibration to the members' logits for the held-out pairs.

    Returns:
        The calibration, and the held-out pairs' probabilities in each view.
    """
    schema = dataset.inputs.context.schema
    labels = dataset.labels[dataset.held_out_indices]
    weights = dataset.weights[dataset.held_out_indices]
    type_mask = compute_type_mask(dataset.inputs)[dataset.held_out_indices]
    blends = fit_blends(member_logits, labels, weights, schema)
    probabilities = {
        view: values * type_mask for view, values in compute_probabilities(blends, member_logits).items()
    }
    first_pass_logits = {name: logits for name, logits in member_logits.items() if name != "remap"}
    first_pass_blends = fit_blends(first_pass_logits, labels, weights, schema)
    tree_logits = {name: logits for name, logits in member_logits.items() if name == "trees"}

    decision_threshold = 0.0
    pruning_threshold = 0.0
    if "fused" in probabilities:  # A baseline has a single view.
        decision_threshold = find_f1_threshold(labels, probabilities["fused"], weights)
        is_accepted = probabilities["fused"].max(axis=1) >= decision_threshold
        # With fewer accepted pairs, the quantile cannot be estimated and nothing is pruned.
        if first_pass_logits and is_accepted.sum() * MAX_PRUNED_FRACTION >= 1:
            first_pass_scores = compute_probabilities(first_pass_blends, first_pass_logits)["fused"].max(
                axis=1
            )
            pruning_threshold = _find_pruning_threshold(first_pass_scores[is_accepted], weights[is_accepted])
    calibration = Calibration(
        positive_rate=float(np.average(labels.any(axis=1), weights=weights)),
        blends=blends,
        first_pass_blends=first_pass_blends,
        out_of_fold_blends=fit_blends(tree_logits, labels, weights, schema),
        decision_threshold=decision_threshold,
        pruning_threshold=pruning_threshold,
    )
    return calibration, probabilities


def tune_view_thresholds(
    held_out_probabilities: Mapping[str, np.ndarray], dataset: BagDataset
) -> tuple[dict[str, list[float]], dict[str, Any]]:
    """Return each view's thresholds, and its metrics on the validation pairs that they were tuned on."""
    schema = dataset.inputs.context.schema
    labels = dataset.labels[dataset.validation_indices]
    thresholds = {}
    metrics = {}
    for view, probabilities in held_out_probabilities.items():
        scores = probabilities[dataset.validation_indices_in_held_out]
        thresholds[view] = tune_thresholds(labels, scores, schema)
        metrics[view] = compute_pair_metrics(labels, scores, thresholds[view], schema)
    return thresholds, metrics


def _find_pruning_threshold(accepted_scores: np.ndarray, weights: np.ndarray) -> float:
    return float(
        np.quantile(accepted_scores, MAX_PRUNED_FRACTION, weights=weights + 1e-9, method="inverted_cdf")
    )
