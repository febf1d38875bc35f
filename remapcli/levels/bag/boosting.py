"""Fitting the bag level's gradient-boosted trees."""

from itertools import product

import lightgbm
import numpy as np

from remapcli.core.columns import VIEWS
from remapcli.core.logging import track_progress
from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.model.features import sample_edge_dropout_mask
from remapcli.levels.bag.model.trees import NEGATIVE_FOLDS, TreeEnsemble, format_booster_key
from remapcli.modeling.boosting import build_lightgbm_options


def fit_trees(dataset: BagDataset) -> TreeEnsemble:
    """Fit a booster for each view, forward relation and fold of the negatives."""
    boosters: dict[str, lightgbm.Booster] = {}
    for view, fold in track_progress(list(product(VIEWS, NEGATIVE_FOLDS)), "trees"):
        boosters |= _fit_boosters(dataset, view, fold)
    return TreeEnsemble(dataset.inputs.context.schema, boosters)


def _fit_boosters(dataset: BagDataset, view: str, fold: int) -> dict[str, lightgbm.Booster]:
    """Fit each forward relation on the training pairs, excluding the negatives of the other fold."""
    inputs = dataset.inputs
    settings = inputs.context.settings
    rng = np.random.default_rng([settings.train.seed, fold])
    rows = np.flatnonzero((inputs.folds >= 0) & (dataset.negative_folds != 1 - fold))
    rows = rows[inputs.has_evidence(rows, view)]
    if not len(rows):
        return {}

    # In the graph view, a pair drawn for edge dropout appears twice: with and without those edges.
    dropout_mask = sample_edge_dropout_mask(len(rows), rng)
    repeated_indices = np.flatnonzero(dropout_mask.any(axis=1) & (view == "graph"))
    is_isolated = np.concatenate([np.zeros_like(dropout_mask), dropout_mask[repeated_indices]])
    rows = np.concatenate([rows, rows[repeated_indices]])
    features = inputs.features.build_matrix(rows, view, is_isolated)

    options = {
        **build_lightgbm_options(settings, int(rng.integers(2**31))),
        "min_data_in_leaf": int(np.clip(len(rows) // 300, 2, 60)),
        "lambda_l2": min(20, len(rows) / 500),
        "extra_trees": True,
    }
    examples = lightgbm.Dataset(features.reshape(-1, features.shape[2]), params=options)
    boosters = {}
    for relation_index, relation in enumerate(inputs.context.schema.directed_relations):
        if relation.is_inverse:
            continue
        direction_indices = [relation_index, relation.inverse_index]
        examples.set_label(dataset.labels[rows][:, direction_indices].ravel())
        # Not exactly 0 and 1: LightGBM treats weights that are all 1 as no change to the previous weights.
        examples.set_weight(dataset.label_mask[rows][:, direction_indices].ravel() * 0.999 + 1e-9)
        key = format_booster_key(view, relation_index, fold)
        boosters[key] = lightgbm.train(options, examples, settings.trees.rounds)
    return boosters
