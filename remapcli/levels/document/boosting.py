"""Fitting the document level's boosted trees."""

import lightgbm
import numpy as np
from scipy.sparse import csr_matrix, vstack

from remapcli.core.logging import track_progress
from remapcli.levels.document.dataset import DocumentDataset
from remapcli.levels.document.model.inputs import DocumentBatch
from remapcli.levels.document.model.trees import (
    DocumentTrees,
    combine_features,
    extract_position_features,
    extract_word_features,
)
from remapcli.modeling.boosting import build_lightgbm_options

MAX_TRAINING_DOCUMENTS = 10_000  # The features of all of them are in memory together.
FEATURE_BATCH_SIZE = 256  # documents
MAX_WORD_FEATURES = 4_000
MIN_WORD_FREQUENCY = 3  # the number of related pairs that must have a word feature
LIGHTGBM_OVERRIDES = {
    "min_data_in_leaf": 10,
    "lambda_l2": 10,
    "enable_bundle": False,
    "force_col_wise": False,
    "force_row_wise": True,
}


def fit_document_trees(dataset: DocumentDataset) -> DocumentTrees:
    """Fit one booster for each directed relation that has a true label in a sample of training documents."""
    settings = dataset.settings
    rng = np.random.default_rng(settings.train.seed)
    document_indices = np.sort(rng.permutation(dataset.training_indices)[:MAX_TRAINING_DOCUMENTS])
    batch_count = 1 + len(document_indices) // FEATURE_BATCH_SIZE
    batches = [
        DocumentBatch(dataset.inputs, indices) for indices in np.array_split(document_indices, batch_count)
    ]
    position_features = vstack([extract_position_features(batch) for batch in batches], "csr")
    word_features = vstack([extract_word_features(batch) for batch in batches], "csr")
    labels = np.concatenate([dataset.labels[index] for index in document_indices])
    is_positive = labels == 1
    word_columns = _select_word_columns(word_features[is_positive.any(axis=1)])
    features = combine_features(position_features, word_features, word_columns)

    options = build_lightgbm_options(settings, settings.train.seed) | LIGHTGBM_OVERRIDES
    boosters = {}
    for relation_index in track_progress(np.flatnonzero(is_positive.any(axis=0)), "trees"):
        pair_indices = np.flatnonzero(~np.isnan(labels[:, relation_index]))
        targets = is_positive[pair_indices, relation_index]
        # A relation with a few dozen true labels gains nothing from more than a few dozen trees.
        round_count = min(settings.trees.rounds, 50 + int(targets.sum()) // 4)
        training_set = lightgbm.Dataset(features[pair_indices], targets)
        boosters[str(relation_index)] = lightgbm.train(options, training_set, round_count)
    return DocumentTrees(word_columns, boosters)


def _select_word_columns(positive_features: csr_matrix) -> np.ndarray:
    """Return the columns that are most frequent in `positive_features`, the features of related pairs."""
    frequencies = positive_features.getnnz(axis=0)
    column_count = min(MAX_WORD_FEATURES, (frequencies >= MIN_WORD_FREQUENCY).sum())
    return np.argsort(-frequencies, kind="stable")[:column_count]
