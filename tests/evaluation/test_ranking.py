import numpy as np
import pytest

from remapcli.evaluation.ranking import compute_ranking_metrics, find_f1_threshold, find_precision_threshold
from remapcli.evaluation.thresholds import DEFAULT_THRESHOLD


def test_ranking_metrics_count_each_pair_by_its_weight():
    labels = np.array([True] * 60 + [False] * 10 + [True] * 40 + [False] * 10)[:, None]
    scores = np.linspace(0.9, 0.2, 120)[:, None]
    weights = np.where(labels[:, 0], 1, 10.0)
    threshold = find_precision_threshold(labels, scores, weights, 0.75)
    assert threshold == scores[61, 0]
    metrics = compute_ranking_metrics(labels, scores, weights, threshold)
    assert metrics["candidates"] == 300
    assert metrics["precision_at"] == {"100": pytest.approx(0.6)}
    assert metrics["precision"] == pytest.approx(0.75)
    assert metrics["recall"] == pytest.approx(0.6)
    assert find_precision_threshold(~labels, scores, np.ones(120), 0.9) is None


def test_find_f1_threshold_returns_lowest_accepted_score_or_default():
    labels = np.array([[True], [True], [False]])
    scores = np.array([[0.9], [0.7], [0.1]])
    assert find_f1_threshold(labels, scores, np.ones(3)) == 0.7
    assert find_f1_threshold(labels, scores * ~labels, np.ones(3)) == DEFAULT_THRESHOLD
