import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import average_precision_score

from remapcli.evaluation.precision_recall import PrecisionRecallCurve

LABELS = np.array([1, 1, 0, 0, 1, 1], bool)
SCORES = np.array([0.9, 0.5, 0.5, 0.2, 0.0, 0.7])
WEIGHTS = np.array([2, 1, 4, 1, 3, 0.0])


@pytest.fixture
def curve():
    return PrecisionRecallCurve.from_scores(LABELS, SCORES, WEIGHTS)


def test_curve_omits_zero_scores_and_zero_weights_and_ranks_tied_negatives_first(curve):
    assert curve.scores.tolist() == [0.9, 0.5, 0.5, 0.2]
    assert curve.predicted_positives.tolist() == [2, 6, 7, 8]
    assert curve.true_positives.tolist() == [2, 2, 3, 3]
    assert curve.total_positives == 6
    assert curve.threshold_indices.tolist() == [0, 2, 3]


def test_find_precision_index_counts_min_decisions_without_weights(curve):
    assert curve.find_precision_index(0.4, min_decisions=3) == 2
    assert curve.find_precision_index(0.4, min_decisions=4) is None
    assert curve.find_precision_index(1, min_decisions=1) == 0
    assert curve.find_precision_index(1, min_decisions=2) is None


def test_compute_precision_at_interpolates_within_decision(curve):
    assert curve.compute_precision_at(1) == 1
    assert curve.compute_precision_at(4) == 0.5
    assert curve.compute_precision_at(9) is None


def test_empty_curve_has_no_threshold_and_no_points():
    curve = PrecisionRecallCurve.from_scores(LABELS, np.zeros(6))
    assert curve.compute_average_precision() == 0
    assert curve.find_best_f1_index() is None
    assert curve.find_precision_index(0.5, min_decisions=1) is None
    assert curve.compute_precision_at(1) is None
    assert curve.sample_points(10).tolist() == []


@given(st.lists(st.tuples(st.booleans(), st.integers(1, 9), st.integers(1, 5))))
def test_weighted_average_precision_matches_scikit_learn(examples):
    labels, scores, weights = map(np.array, zip((True, 5, 1), *examples, strict=True))
    expected = average_precision_score(labels, scores, sample_weight=weights)
    curve = PrecisionRecallCurve.from_scores(labels, scores, weights)
    assert curve.compute_average_precision() == pytest.approx(expected)
