"""Accuracy, precision, recall, F1 and average precision over [pairs, directed relations] decisions."""

from collections.abc import Collection
from typing import Any

import numpy as np

from remapcli.core.relations import Schema
from remapcli.evaluation.precision_recall import PrecisionRecallCurve

type Metrics = dict[str, Any]


def compute_average_precision(labels: np.ndarray, scores: np.ndarray) -> float:
    """Return the average precision of all decisions pooled. A positive with score 0 is never retrieved."""
    return PrecisionRecallCurve.from_scores(labels, scores).compute_average_precision()


def group_relation_indices(
    schema: Schema, relation_indices: Collection[int] | None, *, by_relation: bool = False
) -> dict[str, list[int]]:
    """Return the relation indices that "micro" and each label pool.

    Args:
        relation_indices: The relation indices to include, or None for all.
        by_relation: Pool each relation with its inverse, under the relation's name.
    """
    indices = sorted(range(len(schema)) if relation_indices is None else relation_indices)
    groups = {"micro": indices}
    for index in indices:
        directed_relation = schema.directed_relations[index]
        name = directed_relation.relation if by_relation else directed_relation.label
        groups.setdefault(name, []).append(index)
    return groups


def compute_pair_metrics(
    labels: np.ndarray,
    scores: np.ndarray,
    thresholds: list[float],
    schema: Schema,
    relation_indices: Collection[int] | None = None,
    **subsets: np.ndarray,
) -> dict[str, Metrics]:
    """Return the metrics of "micro" and of each label.

    Args:
        relation_indices: The relation indices to evaluate, or None for all.
        subsets: Masks of pairs, as for `compute_group_metrics`. The subset "related_only" is added: the
            pairs with a positive label for an evaluated relation.
    """
    groups = group_relation_indices(schema, relation_indices)
    subsets = {"related_only": labels[:, groups["micro"]].any(axis=1), **subsets}
    return compute_group_metrics(labels, scores, thresholds, groups, **subsets)


def compute_group_metrics(
    labels: np.ndarray,
    scores: np.ndarray,
    thresholds: list[float] | float,
    groups: dict[str, list[int]],
    **subsets: np.ndarray,
) -> dict[str, Metrics]:
    """Return the metrics of each group of relation indices.

    Args:
        thresholds: One for each relation, or one for all. A score of 0 is never accepted.
        subsets: Masks of pairs. Each group's result has the metrics of a subset under its name.
    """
    decisions = (scores >= np.array(thresholds)) & (scores > 0)
    results = {}
    for name, indices in groups.items():
        group_labels = labels[:, indices]
        group_scores = scores[:, indices]
        group_decisions = decisions[:, indices]
        metrics = _compute_metrics(group_labels, group_scores, group_decisions)
        for subset, mask in subsets.items():
            metrics[subset] = _compute_metrics(group_labels[mask], group_scores[mask], group_decisions[mask])
        results[name] = metrics
    return results


def _compute_metrics(labels: np.ndarray, scores: np.ndarray, decisions: np.ndarray) -> Metrics:
    true_positives = (labels & decisions).sum()
    return {
        "accuracy": _divide_or_zero((labels == decisions).sum(), labels.size),
        "precision": _divide_or_zero(true_positives, decisions.sum()),
        "recall": _divide_or_zero(true_positives, labels.sum()),
        "f1": _divide_or_zero(2 * true_positives, decisions.sum() + labels.sum()),
        "average_precision": compute_average_precision(labels, scores),
        "support": int(labels.sum()),
    }


def _divide_or_zero(numerator: float, denominator: float) -> float:
    return float(numerator / denominator) if denominator else 0.0
