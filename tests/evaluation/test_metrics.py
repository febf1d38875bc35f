import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import average_precision_score

from remapcli.core.relations import Relation, Schema
from remapcli.evaluation.metrics import compute_average_precision, compute_pair_metrics
from tests.evaluation.examples import LABELS, SCHEMA, SCORED_LABELS, SCORES


def test_pair_metrics_match_worked_example():
    metrics = compute_pair_metrics(LABELS, SCORES, [0.5] * 3, SCHEMA)
    micro = metrics["micro"]
    keys = ("accuracy", "precision", "recall", "f1", "support")
    assert [micro[key] for key in keys] == pytest.approx([9 / 12, 2 / 4, 2 / 3, 4 / 7, 3])
    assert [micro["related_only"][key] for key in keys] == pytest.approx([4 / 6, 2 / 3, 2 / 3, 2 / 3, 3])
    assert [metrics[label]["f1"] for label in SCHEMA.labels] == pytest.approx([0.5, 1, 0])
    # The positive with score 0 is never retrieved.
    assert micro["average_precision"] == pytest.approx(2 / 3)


def test_pair_metrics_include_only_evaluated_relations():
    metrics = compute_pair_metrics(LABELS, SCORES, [0.5] * 3, SCHEMA, {1, 2})
    assert list(metrics) == ["micro", "may_cause", "may_be_caused_by"]
    assert metrics["micro"]["precision"] == 1
    assert metrics["micro"]["accuracy"] == 7 / 8


def test_pair_metrics_pool_both_directions_of_relation_without_named_inverse():
    metrics = compute_pair_metrics(LABELS[:, 1:], SCORES[:, 1:], [0.5] * 2, Schema({"treats": Relation()}))
    assert list(metrics) == ["micro", "treats"]
    assert metrics["treats"]["recall"] == 0.5


@given(SCORED_LABELS)
def test_average_precision_matches_scikit_learn(examples):
    labels, scores = map(np.array, zip(*examples, strict=True))
    assert compute_average_precision(labels, scores) == pytest.approx(average_precision_score(labels, scores))
