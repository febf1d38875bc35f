"""The held-out decisions that a model got most wrong."""

import numpy as np
import polars as pl

from remapcli.prediction.saved_model import SavedModel

MAX_ERRORS_PER_KIND = 15


def select_worst_errors(saved_model: SavedModel) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Return the highest-scoring false positives and the lowest-scoring false negatives.

    Each row is a row of the model's `held_out` table, with a `relation_index` and its `fused` probability.
    """
    held_out = saved_model.held_out
    pair_indices, relation_indices = np.nonzero(held_out.probabilities)
    pairs = pl.DataFrame(saved_model.read_table("held_out")).drop("slots", "probabilities")
    decisions = pairs[pair_indices].with_columns(
        relation_index=pl.Series(relation_indices, dtype=pl.Int32),
        is_true=held_out.labels[pair_indices, relation_indices],
        fused=held_out.probabilities[pair_indices, relation_indices],
    )
    is_accepted = pl.col("fused") >= saved_model.calibration.decision_threshold
    false_positives = decisions.filter(~pl.col("is_true"), is_accepted).top_k(MAX_ERRORS_PER_KIND, by="fused")
    false_negatives = decisions.filter("is_true", ~is_accepted).bottom_k(MAX_ERRORS_PER_KIND, by="fused")
    return false_positives, false_negatives
