"""The feature table of concept pairs. Each pair has two rows, one per direction from source to target."""

from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

EDGE_DROPOUT_PERIOD = 20  # One in this many concepts of training pairs is treated as having no edges.


class EdgeDependency(IntEnum):
    """Which of a pair's concepts must have edges for a feature to be defined."""

    NONE = 0
    SOURCE = 1
    BOTH = 2


class FeatureColumn(NamedTuple):
    """The properties of a feature that decide which views use it and when it is missing."""

    evidence: str  # "text", "graph", "fused" if it needs both, or "any" if every view may use it
    edge_dependency: EdgeDependency = EdgeDependency.NONE
    is_pairwise: bool = True  # False if it depends on the source alone
    include_reverse: bool = True  # False if the value of the opposite direction would be redundant


@dataclass(frozen=True)
class PairFeatures:
    """The feature values of several pairs, with a description of each column."""

    values: np.ndarray  # [pairs, 2 directions, columns]
    columns: list[FeatureColumn]

    def build_matrix(self, rows: np.ndarray, view: str, is_isolated: np.ndarray) -> np.ndarray:
        """Return the model input [rows, 2 directions, features] of `view`.

        Each direction has its own columns, followed by the `include_reverse` columns of the other direction.

        Args:
            view: One of `VIEWS`, or "prior" for the features of each concept alone.
            is_isolated: [rows, 2], true for a concept without edges. Features that depend on its edges
                become NaN rather than 0.
        """
        evidence, edge_dependency, is_pairwise, include_reverse = map(
            np.array, zip(*self.columns, strict=True)
        )
        is_used = ~is_pairwise if view == "prior" else np.isin(evidence, (view, "any")) | (view == "fused")
        values = self.values[rows][:, :, is_used]
        needs_source_edges = edge_dependency[is_used] == EdgeDependency.SOURCE
        needs_both_edges = edge_dependency[is_used] == EdgeDependency.BOTH
        is_source_isolated = is_isolated[..., None]
        is_either_isolated = is_isolated.any(axis=1)[:, None, None]
        values[(is_source_isolated & needs_source_edges) | (is_either_isolated & needs_both_edges)] = np.nan
        return np.concatenate([values, values[:, ::-1, include_reverse[is_used]]], axis=2)


def sample_edge_dropout_mask(pair_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return a mask [pairs, 2] of the concepts that training treats as having no edges.

    Negatives are sampled within the graph, so a training pair with a truly isolated concept is nearly always
    related. Such pairs are excluded, and this mask, which is independent of the labels, simulates them.
    """
    return rng.integers(EDGE_DROPOUT_PERIOD, size=(pair_count, 1)) == np.arange(2)


def normalize_l2(vectors: np.ndarray) -> np.ndarray:
    """Scale each row to unit length. A zero row stays zero."""
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(min=1e-9)


def reduce_segments(ufunc: np.ufunc, values: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Reduce consecutive segments of `values`, whose lengths are `sizes`. An empty segment gives 0."""
    result = np.zeros(len(sizes), np.float32)
    starts = np.cumsum(sizes) - sizes
    result[sizes > 0] = ufunc.reduceat(values, starts[sizes > 0])
    return result


def append_bag_features(
    features: PairFeatures,
    bags: pa.Table,
    sentence_rows: np.ndarray,
    bag_sizes: np.ndarray,
    is_flipped: np.ndarray,
) -> PairFeatures:
    """Return `features` with additional columns that summarize each pair's sentences.

    Args:
        sentence_rows: The rows of `bags` that belong to the pairs, grouped by pair.
        bag_sizes: [pairs], the number of sentences of each pair.
        is_flipped: [pairs], true where `bags` stores the pair as (tail, head).
    """
    pair_count = len(bag_sizes)
    pair_indices = np.repeat(np.arange(pair_count), bag_sizes)

    def read_column(name: str) -> np.ndarray:
        return bags[name].to_numpy()[sentence_rows].astype(np.float32)

    def compute_mean(values: np.ndarray) -> np.ndarray:
        return np.bincount(pair_indices, values, pair_count) / bag_sizes.clip(min=1)

    def count_distinct(name: str) -> np.ndarray:
        codes = bags[name].combine_chunks().dictionary_encode().indices.to_numpy()[sentence_rows]
        distinct_keys = np.unique(pair_indices << 32 | codes)  # (pair, code) packed into 64 bits
        return np.bincount(distinct_keys >> 32, minlength=pair_count)

    head_starts = read_column("head_start")
    tail_starts = read_column("tail_start")
    mention_gaps = np.maximum(tail_starts - read_column("head_end"), head_starts - read_column("tail_end"))
    text_lengths = pc.utf8_length(bags["text"]).to_numpy()[sentence_rows]
    concept_counts = read_column("concepts")
    symmetric_features = [
        bag_sizes,
        count_distinct("doc_id"),
        count_distinct("heading"),
        compute_mean(1 / concept_counts.clip(min=1)) * bag_sizes,
        compute_mean(mention_gaps),
        compute_mean(text_lengths),
        compute_mean(concept_counts),
        compute_mean(read_column("nested")),
        compute_mean(read_column("negated")),
        reduce_segments(np.minimum, mention_gaps, bag_sizes),
        reduce_segments(np.minimum, text_lengths, bag_sizes),
        reduce_segments(np.minimum, concept_counts, bag_sizes),
    ]
    head_first_fraction = compute_mean((head_starts < tail_starts) != is_flipped[pair_indices])
    forward_values = np.stack([*symmetric_features, head_first_fraction], axis=1)
    reverse_values = np.stack([*symmetric_features, 1 - head_first_fraction], axis=1)
    values = np.stack([forward_values, reverse_values], axis=1)
    columns = [FeatureColumn("text", include_reverse=False)] * values.shape[2]
    return PairFeatures(
        np.concatenate([features.values, values], axis=2, dtype=np.float32), features.columns + columns
    )
