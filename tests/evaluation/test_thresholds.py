import numpy as np
import pytest
from hypothesis import given
from sklearn.metrics import f1_score

from remapcli.core.relations import Relation, Schema
from remapcli.evaluation.thresholds import tune_thresholds
from tests.evaluation.examples import LABELS, SCHEMA, SCORED_LABELS, SCORES


@given(SCORED_LABELS)
def test_tune_thresholds_maximizes_f1(examples):
    labels, scores = map(np.array, zip(*examples, strict=True))
    schema = Schema({"x": Relation(symmetric=True)})
    (threshold,) = tune_thresholds(labels[:, None], scores[:, None] / 10, schema)
    best_f1 = max(f1_score(labels, scores >= candidate) for candidate in set(scores))
    assert threshold > 0
    assert f1_score(labels, scores / 10 >= threshold) == pytest.approx(best_f1)


def test_tune_thresholds_shares_threshold_with_inverse_and_uses_default_without_positives():
    labels = LABELS & [False, True, True]
    assert tune_thresholds(labels, SCORES, SCHEMA) == pytest.approx([0.5, 0.5, 0.5])
    assert tune_thresholds(labels, SCORES / 2, SCHEMA) == pytest.approx([0.5, 0.25, 0.25])
