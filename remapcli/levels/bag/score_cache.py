"""Score tables, and a cache that keeps a pair's scores for as long as its sentences do not change."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from remapcli.core.columns import PAIR, VIEWS
from remapcli.core.files import compute_hash, remove_path, write_atomically
from remapcli.core.logging import logger
from remapcli.levels.bag.data.partitions import BagPartition, partition_bags
from remapcli.levels.bag.saved_model import BagSavedModel
from remapcli.storage.artifacts import Artifact

CACHE_KEY = [*PAIR, "bag"]  # `bag` is the fingerprint of the pair's sentences.
MAX_SIZE_RATIO = 1.5  # of stored rows to current rows, above which the cache is compacted
SCORE_SCHEMA: dict[str, Any] = {
    **dict.fromkeys(PAIR, pl.String),
    **dict.fromkeys(VIEWS, pl.List(pl.Float32)),  # [directed relations]
    **dict.fromkeys(("has_text", "has_graph", "pruned"), pl.Boolean),
    "effects": pl.List(pl.Float32),  # [sentences * directed relations]; empty if the bag was not encoded
}


def build_score_table(
    saved_model: BagSavedModel, pairs: pl.DataFrame, bags: pl.DataFrame, *, prune: bool
) -> pl.DataFrame:
    """Score `pairs`, and return a table with SCORE_SCHEMA."""
    if pairs.is_empty():
        return pl.DataFrame(schema=SCORE_SCHEMA)
    inputs, scores = saved_model.score_pairs(pairs.select(PAIR).rows(), bags, prune=prune)
    pair_indices = np.arange(len(pairs))
    has_text = inputs.has_evidence(pair_indices, "text")
    has_both_degrees = inputs.has_evidence(pair_indices, "graph")
    has_any_degree = inputs.has_evidence(pair_indices, "graph", one_sided=True)
    has_graph_score = scores.probabilities["graph"].any(axis=1)
    effect_offsets = np.cumsum([0, *(inputs.bag_sizes * scores.is_encoded * len(saved_model.schema))])
    columns: dict[str, Any] = {
        **{view: pl.Series(values).arr.to_list() for view, values in scores.probabilities.items()},
        "has_text": has_text,
        # The edges of only one concept count as evidence only for a pair without a sentence.
        "has_graph": np.where(has_text, has_both_degrees, has_any_degree & has_graph_score),
        "pruned": scores.is_pruned,
        "effects": pl.Series(pa.LargeListArray.from_arrays(effect_offsets, scores.effects.ravel())),
    }
    return pairs.select(PAIR).with_columns(**columns).cast(pl.Schema(SCORE_SCHEMA))


class ScoreCache:
    """A directory of Parquet files with SCORE_SCHEMA and each pair's bag fingerprint."""

    def __init__(self, prediction_directory: Path) -> None:
        self.directory = prediction_directory / "scores"

    def read_scores(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Return the cached rows of `pairs`, which has the columns of CACHE_KEY."""
        return (
            self._scan_rows()
            .join(pairs.lazy(), on=CACHE_KEY, how="semi")
            .unique(CACHE_KEY)
            .sort(PAIR)
            .collect()
        )

    @contextmanager
    def prepare_tasks(
        self, saved_model: BagSavedModel, pairs: pl.DataFrame, artifacts: Mapping[str, Artifact]
    ) -> Iterator[list[Callable[[], Path]]]:
        """Yield tasks that score and cache those of `pairs` that are not cached yet."""
        cached_keys = self._scan_rows().select(CACHE_KEY).collect()
        missing_pairs = pairs.join(cached_keys, on=CACHE_KEY, how="anti", maintain_order="left")
        logger.info("predict: %s of %s pairs need scoring", f"{len(missing_pairs):,}", f"{len(pairs):,}")
        with partition_bags(missing_pairs, artifacts, self.directory) as partitions:
            yield [
                partial(self._score_partition, saved_model, partition)
                for partition in partitions
                if len(partition.pairs)
            ]

    def compact_files(self, current_rows: pl.DataFrame) -> None:
        """Replace the cache with `current_rows`, if enough of its rows are of bags that have changed."""
        paths = self._list_files()
        stored_count = self._scan_rows().select(pl.len()).collect().item()
        if stored_count > MAX_SIZE_RATIO * len(current_rows):
            compacted_path = self._write_rows(current_rows)
            for path in set(paths) - {compacted_path}:
                remove_path(path)

    def _list_files(self) -> list[Path]:
        return sorted(self.directory.glob("[!.]*.parquet"))

    def _scan_rows(self) -> pl.LazyFrame:
        tables = [pl.scan_parquet(path, glob=False) for path in self._list_files()]
        return pl.concat([pl.LazyFrame(schema={**SCORE_SCHEMA, "bag": pl.UInt64}), *tables])

    def _score_partition(self, saved_model: BagSavedModel, partition: BagPartition) -> Path:
        scores = build_score_table(saved_model, partition.pairs, partition.read_bags(), prune=True)
        return self._write_rows(scores.with_columns(partition.pairs["bag"]))

    def _write_rows(self, rows: pl.DataFrame) -> Path:
        path = self.directory / f"{compute_hash(len(rows), rows.select(CACHE_KEY).hash_rows().sum())}.parquet"
        with write_atomically(path) as temporary_path:
            rows.write_parquet(temporary_path)
        return path
