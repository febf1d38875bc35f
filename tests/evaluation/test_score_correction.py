import numpy as np
from scipy.special import expit

from remapcli.evaluation.calibration import correct_training_scores


def test_correct_training_scores_maps_quantiles_to_unseen_documents():
    training_quantiles = np.array([-6.0, -3.0])
    unseen_quantiles = np.array([-5.0, -1.0])
    scores = expit([-6.0, -4.5, -3.0, 2.0, -np.inf])
    corrected_scores = correct_training_scores(scores, training_quantiles, unseen_quantiles)
    np.testing.assert_allclose(corrected_scores, expit([-5, -3, -1, 4, -np.inf]))
