"""Gradient-boosted trees over pair features.

Each view and relation has two boosters. Both train on every related pair, and each on one fold of the
negatives, so a training negative can be scored out of fold.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from remapcli.core.columns import VIEWS
from remapcli.core.relations import Schema
from remapcli.levels.bag.model.inputs import PairInputs
from remapcli.modeling.base import ViewLogits

if TYPE_CHECKING:
    from lightgbm import Booster

NEGATIVE_FOLDS = (0, 1)
NO_FOLD = -1  # the fold of a pair that is not a training negative
PAIR_BATCH_SIZE = 20_000


def format_booster_key(view: str, relation_index: int, fold: int) -> str:
    """Return the name under which a booster is stored."""
    return f"{view}/{relation_index}/{fold}"


@dataclass(frozen=True)
class TreeEnsemble:
    """The boosters of every view, forward relation and fold."""

    schema: Schema
    boosters: dict[str, Booster]  # by `format_booster_key`

    def compute_logits(
        self, inputs: PairInputs, rows: np.ndarray, negative_folds: np.ndarray | None = None
    ) -> ViewLogits:
        """Return logits [rows, relations] for each view, with NaN where a pair lacks its evidence.

        Args:
            negative_folds: [rows]. A pair with a fold gets the logit of the other fold's booster. A pair
                with `NO_FOLD`, the default, gets the mean of both.
        """
        if negative_folds is None:
            negative_folds = np.full(len(rows), NO_FOLD)
        view_logits = {}
        for view in VIEWS:
            logits = np.full((len(rows), len(self.schema)), np.nan)
            scorable_indices = np.flatnonzero(inputs.has_evidence(rows, view, one_sided=True))
            for start in range(0, len(scorable_indices), PAIR_BATCH_SIZE):
                indices = scorable_indices[start : start + PAIR_BATCH_SIZE]
                batch_rows = rows[indices]
                features = inputs.features.build_matrix(batch_rows, view, inputs.degrees[batch_rows] == 0)
                logits[indices] = self._score_batch(view, features, negative_folds[indices])
            view_logits[view] = logits
        return view_logits

    def _score_batch(self, view: str, features: np.ndarray, negative_folds: np.ndarray) -> np.ndarray:
        """Return logits [pairs, relations] from features [pairs, 2 directions, features]."""
        is_out_of_fold = np.stack([negative_folds != fold for fold in NEGATIVE_FOLDS])
        fold_weights = is_out_of_fold / is_out_of_fold.sum(axis=0)  # [folds, pairs]
        logits = np.full((len(features), len(self.schema)), np.nan)
        for index, relation in enumerate(self.schema.directed_relations):
            if relation.is_inverse:
                continue
            fold_logits = [
                self._run_booster(format_booster_key(view, index, fold), features) for fold in NEGATIVE_FOLDS
            ]
            direction_logits = (fold_weights[..., None] * fold_logits).sum(axis=0)
            if relation.inverse_index == index:
                logits[:, index] = direction_logits.mean(axis=1)
            else:
                logits[:, [index, relation.inverse_index]] = direction_logits
        return logits

    def _run_booster(self, key: str, features: np.ndarray) -> np.ndarray:
        """Return logits [pairs, 2 directions]."""
        if key not in self.boosters:  # No training pair had this view's evidence.
            return np.full(features.shape[:2], np.nan)
        logits = self.boosters[key].predict(features.reshape(-1, features.shape[2]), raw_score=True)
        return np.reshape(logits, (-1, 2))
