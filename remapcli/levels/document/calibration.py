"""Calibrating the document level's ensemble on the validation documents."""

import numpy as np
import pyarrow as pa
from scipy.special import logit

from remapcli.evaluation.calibration import fit_blends
from remapcli.evaluation.ranking import find_f1_threshold
from remapcli.levels.document.dataset import DocumentDataset
from remapcli.levels.document.metrics import ScoredCandidates
from remapcli.levels.document.model.ensemble import DocumentEnsemble, blend_logits
from remapcli.modeling.metadata import Blend, Calibration

QUANTILE_SAMPLE_SIZE = 400  # training documents
MIN_TAIL_COUNT = 10  # A quantile is used only if at least this many scores exceed it.


def calibrate_ensemble(
    ensemble: DocumentEnsemble, dataset: DocumentDataset
) -> tuple[Calibration, ScoredCandidates]:
    """Fit the blends and the decision threshold, and return them with the scored validation candidates."""
    schema = ensemble.context.schema
    validation_indices = dataset.validation_indices
    member_logits = ensemble.compute_logits(dataset.inputs, validation_indices)
    labels = dataset.get_positive_mask(validation_indices)
    weights = np.ones(len(labels))
    label_blends = fit_blends(member_logits, labels, weights, schema, has_biases=True)
    # The fit gives the log-odds that a relation is labelled. Those that it is true are higher by this shift.
    shift = -np.log(float(dataset.settings.documents.labelled_share))
    blends = {
        view: Blend(blend.weights, [float(bias + shift) for bias in blend.biases])
        for view, blend in label_blends.items()
    }
    scores = blend_logits(blends, member_logits)["fused"]
    calibration = Calibration(
        positive_rate=float(labels.any(axis=1).mean()),
        blends=blends,
        decision_threshold=find_f1_threshold(scores, scores, weights),  # maximizes the expected F1
    )
    document_indices = np.repeat(validation_indices, dataset.inputs.pair_counts[validation_indices])
    validation = ScoredCandidates.from_candidates(
        document_indices, labels, scores, dataset.unreachable_labels, schema
    )
    return calibration, validation


def build_quantile_map(
    ensemble: DocumentEnsemble,
    calibration: Calibration,
    dataset: DocumentDataset,
    validation: ScoredCandidates,
) -> pa.Table:
    """Return matching quantiles of the logits of unlabelled pairs, in training and in validation documents.

    Training lowers the scores of its own unlabelled pairs. `correct_training_scores` reverses that.
    """
    sample = np.sort(np.random.default_rng(0).permutation(dataset.training_indices)[:QUANTILE_SAMPLE_SIZE])
    training_scores = blend_logits(calibration.blends, ensemble.compute_logits(dataset.inputs, sample))[
        "fused"
    ]
    unlabelled_scores = {
        "trained": training_scores[~dataset.get_positive_mask(sample) & (training_scores > 0)],
        "unseen": validation.scores[~validation.labels & (validation.scores > 0)],
    }
    tail_fractions = 0.5 ** np.arange(1, 20, 0.5)
    tail_fractions = tail_fractions[
        tail_fractions * min(map(len, unlabelled_scores.values())) >= MIN_TAIL_COUNT
    ]
    if not len(tail_fractions):
        return pa.table(dict.fromkeys(unlabelled_scores, tail_fractions))
    return pa.table(
        {name: logit(np.quantile(scores, 1 - tail_fractions)) for name, scores in unlabelled_scores.items()}
    )
