"""Evaluating a saved bag-level model on gold pairs."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from remapcli.core.columns import PAIR
from remapcli.core.errors import RemapError
from remapcli.core.formatting import format_rows, to_percentage
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.evaluation.gold import describe_holdout_fix
from remapcli.evaluation.metrics import compute_pair_metrics
from remapcli.evaluation.ranking import compute_ranking_metrics
from remapcli.evaluation.result import Evaluation, format_metric_cells
from remapcli.graph.labelled_pairs import LabelledPairs, Pair, build_label_matrix
from remapcli.levels.bag.data.partitions import collect_pair_bags
from remapcli.levels.bag.gold import GoldPairs
from remapcli.levels.bag.saved_model import BagSavedModel
from remapcli.prediction.saved_model import HeldOutScores
from remapcli.storage.artifacts import Artifact

MAX_LOW_DEGREE = 2  # The `few_edges` metrics cover the pairs with a concept of at most this degree.
TABLE_METRICS = ("accuracy", "precision", "recall", "f1", "average_precision")


def evaluate_pairs(
    project: Project,
    artifacts: Mapping[str, Artifact],
    gold: GoldPairs,
    saved_model: BagSavedModel,
    target_precision: float,
) -> Evaluation:
    """Score the gold pairs that training did not see, alone and ranked among unrelated candidates."""
    schema = saved_model.schema
    relation_indices = sorted(gold.relation_indices)
    threshold = saved_model.find_precision_threshold(target_precision, relation_indices)
    unseen_pairs, exclusion_counts = _select_unseen_pairs(project, artifacts["lexicon"], gold, saved_model)
    pairs = list(unseen_pairs)
    labels = build_label_matrix(unseen_pairs.values(), schema)
    inputs, scores = saved_model.score_pairs(pairs, collect_pair_bags(pairs, artifacts))
    min_degrees = inputs.degrees.min(axis=1)
    has_low_degree = min_degrees <= MAX_LOW_DEGREE
    metrics = {
        view: compute_pair_metrics(
            labels,
            values,
            saved_model.metadata.thresholds[view],
            schema,
            relation_indices,
            few_edges=has_low_degree,
        )
        for view, values in scores.probabilities.items()
    }

    is_ranked = labels.any(axis=1) & (inputs.bag_sizes > 0)
    related = HeldOutScores(
        labels[is_ranked], scores.probabilities["fused"][is_ranked], np.ones(is_ranked.sum(), int)
    )
    candidates = _add_reserve_pairs(saved_model, artifacts, related, set(pairs), relation_indices)
    metrics["fused"]["micro"]["ranking"] = candidates and {
        "requested_precision": target_precision,
        **compute_ranking_metrics(*candidates, threshold),
    }
    counts = {
        "pairs scored": len(pairs),
        "related": int(labels.any(axis=1).sum()),
        "with no sentence": int((inputs.bag_sizes == 0).sum()),
        f"with a concept that has {MAX_LOW_DEGREE} edges or fewer": int(has_low_degree.sum()),
        "with a concept that has no edge": int((min_degrees == 0).sum()),
        **exclusion_counts,
        **{f"left out: rows labelled {label}": count for label, count in gold.ignored_label_counts.items()},
    }
    return Evaluation(gold.name, saved_model.directory, metrics, counts, _format_metrics(metrics))


def _select_unseen_pairs(
    project: Project, lexicon: Artifact, gold: GoldPairs, saved_model: BagSavedModel
) -> tuple[dict[Pair, set[int]], dict[str, int]]:
    """Return the labels of the gold pairs that are neither training examples nor edges, and counters."""
    tables = (saved_model.read_table(name, PAIR).to_pydict() for name in ("labelled", "edges"))
    seen_pairs = {
        frozenset(pair) for table in tables for pair in zip(table["head"], table["tail"], strict=True)
    }
    labelled = LabelledPairs.from_triplets(
        gold.triplets, saved_model.schema, lexicon, set().union(*seen_pairs)
    )
    all_pairs = labelled.relation_indices
    unseen_pairs = {pair: indices for pair, indices in all_pairs.items() if frozenset(pair) not in seen_pairs}
    unlinked_pairs = {pair for pair in unseen_pairs if not labelled.unlinked_names.keys().isdisjoint(pair)}
    seen_count = len(all_pairs) - len(unseen_pairs)
    if seen_count:
        problem = f"the model saw {seen_count:,} of the {len(all_pairs):,} pairs in {gold.name} in training"
        hint = describe_holdout_fix(project, gold.name)
        if not any(indices for pair, indices in unseen_pairs.items() if pair not in unlinked_pairs):
            raise RemapError(f"{problem}, and no related pair is left to score. {hint}")
        logger.warning("%s, so those are left out. %s", problem, hint)
    if unlinked_pairs:
        logger.warning("%s: %s. Their pairs count as misses.", gold.name, labelled.describe_unlinked_names())
    return unseen_pairs, {"not linked": len(unlinked_pairs), "left out: seen in training": seen_count}


def _add_reserve_pairs(
    saved_model: BagSavedModel,
    artifacts: Mapping[str, Artifact],
    related: HeldOutScores,
    gold_pairs: set[Pair],
    relation_indices: list[int],
) -> HeldOutScores | None:
    """Add unrelated pairs from the reserve, weighted to match the positive rate among candidates."""
    held_out = saved_model.held_out
    positive_rate = np.average(held_out.labels[:, relation_indices].any(axis=1), weights=held_out.weights)
    target_count = round(len(related.labels) * (1 - positive_rate) / positive_rate) if positive_rate else 0
    reserve = saved_model.read_table("reserve").to_pydict()
    reserve_pairs = zip(reserve["head"], reserve["tail"], strict=True)
    pairs = [pair for pair in reserve_pairs if gold_pairs.isdisjoint((pair, pair[::-1]))][:target_count]
    bags = collect_pair_bags(pairs, artifacts)
    if bags.is_empty():
        return None
    inputs, scores = saved_model.score_pairs(pairs, bags, prune=True)
    probabilities = scores.probabilities["fused"][inputs.bag_sizes > 0]
    return HeldOutScores(
        np.concatenate([related.labels, np.zeros(probabilities.shape, bool)])[:, relation_indices],
        np.concatenate([related.probabilities, probabilities])[:, relation_indices],
        np.concatenate([related.weights, np.full(len(probabilities), target_count / len(probabilities))]),
    )


def _format_metrics(metrics: Mapping[str, Any]) -> str:
    rows = [
        {
            "evidence": view,
            "relation": relation,
            "true": values["support"],
            **format_metric_cells(values, TABLE_METRICS),
            "F1, related only": to_percentage(values["related_only"]["f1"]),
            "F1, few edges": to_percentage(values["few_edges"]["f1"]),
        }
        for view, view_metrics in metrics.items()
        for relation, values in view_metrics.items()
    ]
    ranking = metrics["fused"]["micro"]["ranking"]
    return format_rows(rows) + (f"\n\n{_format_ranking(ranking)}" if ranking else "")


def _format_ranking(ranking: Mapping[str, Any]) -> str:
    lines = [
        f"Ranked among {ranking['candidates']:,} candidate pairs, of which {ranking['rate']:.1%} are related:"
    ]
    lines += [
        f"precision in the top {int(rank):,}: {value:.1%}" for rank, value in ranking["precision_at"].items()
    ]
    if ranking["calibration_error"] is not None:
        lines.append(f"calibration error above 0.1: {ranking['calibration_error']:.3f}")
    outcome = "none reaches it on validation pairs"
    if ranking["threshold"] is not None:
        outcome = (
            "{threshold:.3f}, which here gives precision {precision:.1%} and recall {recall:.1%}".format(
                **ranking
            )
        )
    lines.append(f"threshold for a precision of {ranking['requested_precision']:.0%}: {outcome}")
    return "\n  ".join(lines)
