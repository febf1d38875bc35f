import numpy as np
import pytest

from remapcli.evaluation.bootstrap import compute_bootstrap_metrics, summarize_interval

LABELS = np.ones((400, 1), bool)
HALF_CORRECT = np.arange(400)[:, None] < 200


def test_bootstrap_interval_matches_binomial_interval():
    metrics = compute_bootstrap_metrics(LABELS, np.stack([HALF_CORRECT, HALF_CORRECT]))
    interval = summarize_interval(metrics["accuracy"])
    # 0.5 ± 1.96 * sqrt(0.5 * 0.5 / 400)
    assert interval["low"] == pytest.approx(0.451, abs=0.006)
    assert interval["high"] == pytest.approx(0.549, abs=0.006)


def test_bootstrap_value_is_mean_over_seeds():
    metrics = compute_bootstrap_metrics(LABELS, np.stack([HALF_CORRECT, LABELS]))
    assert summarize_interval(metrics["f1"])["value"] == pytest.approx((2 / 3 + 1) / 2)
