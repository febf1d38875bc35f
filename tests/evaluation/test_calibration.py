import numpy as np
import pytest
from scipy.special import expit

from remapcli.core.relations import DEFAULT_RELATIONS, Schema
from remapcli.evaluation.calibration import compute_calibration_error, fit_blends
from remapcli.modeling.blend import compute_probabilities

SCHEMA = Schema(DEFAULT_RELATIONS)


def test_fit_blends_on_weighted_subsample_is_calibrated_for_population():
    rng = np.random.default_rng(0)
    true_logits = rng.normal(-6, 2.2, (100_000, 3))
    labels = rng.random(true_logits.shape) < expit(true_logits)
    # One member is overconfident and shifted, as after training on balanced pairs. The other is noise.
    member_logits = {
        "informative": {"text": 2 * true_logits + 7},
        "noise": {"text": rng.normal(size=true_logits.shape)},
    }
    is_related = labels.any(axis=1)
    is_sampled = is_related | (rng.random(len(labels)) < 0.2)
    sample_logits = {name: {"text": logits["text"][is_sampled]} for name, logits in member_logits.items()}
    unit_weights = np.ones(len(labels))

    def compute_population_error(blends):
        probabilities = compute_probabilities(blends, member_logits)["text"]
        return compute_calibration_error(labels, probabilities, unit_weights)

    blends = fit_blends(sample_logits, labels[is_sampled], np.where(is_related[is_sampled], 1, 5.0), SCHEMA)
    assert list(blends["text"].weights.values()) == pytest.approx([0.5, 0], abs=0.03)
    assert blends["text"].biases[1] == blends["text"].biases[2]
    assert compute_population_error(blends) < 0.02
    unweighted_blends = fit_blends(sample_logits, labels[is_sampled], unit_weights[is_sampled], SCHEMA)
    assert compute_population_error(unweighted_blends) > 0.1


def test_calibration_error_excludes_lowest_bin_and_weights_other_bins():
    scores = np.array([[0.05], [0.25], [0.25], [0.95]])
    labels = np.array([[1], [1], [0], [1]], bool)
    assert compute_calibration_error(labels, scores, np.array([9, 1, 3, 1.0])) == pytest.approx(0.05 / 5)
    assert compute_calibration_error(labels[:1], scores[:1], np.ones(1)) is None
