"""Collecting the bags of pairs in one pass over the corpus: in memory, or into partitions on disk."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl
import pyarrow as pa

from remapcli.core.columns import PAIR, SPANS
from remapcli.core.counters import apply_filters
from remapcli.core.files import reserve_temporary_path
from remapcli.core.logging import track_progress
from remapcli.graph.labelled_pairs import Pair, sort_pair
from remapcli.levels.bag.data.pairs import scan_pairs
from remapcli.storage.artifacts import Artifact

PARTITION_SIZE = (
    150_000  # pairs plus sentences. It bounds the memory, and the work that an interruption loses.
)
BAG_SCHEMA = pl.Schema(
    {
        "head": pl.String,
        "tail": pl.String,
        "doc_id": pl.String,
        "start": pl.Int32,
        "title": pl.String,
        "heading": pl.String,
        "text": pl.String,
        **dict.fromkeys(SPANS, pl.Int32),
        "nested": pl.Int32,
        "negated": pl.Boolean,
        "concepts": pl.Int32,
    }
)
_PAIR_KEY = pl.concat_str(PAIR, separator="\0")  # sorts in the same order as the pairs


def collect_bags(pairs: pl.DataFrame, artifacts: Mapping[str, Artifact]) -> pl.DataFrame:
    """Collect the distinct sentences of each pair, sorted by pair. `head` must be the smaller id."""
    # Converting to Arrow copies the text, which releases the buffers of the shard's other sentences.
    tables = [rows.drop("pair_index").to_arrow() for rows in _read_sentences(pairs.sort(PAIR), artifacts)]
    return _merge_sentences(tables, Counter())


def collect_pair_bags(pairs: Sequence[Pair], artifacts: Mapping[str, Artifact]) -> pl.DataFrame:
    """Collect the bags of `pairs` from the current corpus. A pair's ids may be in either order."""
    sorted_pairs = [sort_pair(head, tail) for head, tail in pairs]
    return collect_bags(pl.DataFrame(sorted_pairs, dict.fromkeys(PAIR, pl.String), orient="row"), artifacts)


@dataclass(frozen=True)
class BagPartition:
    """A contiguous range of sorted pairs, and the temporary file that contains their sentences."""

    pairs: pl.DataFrame
    path: Path  # a sequence of Arrow IPC streams, one for each corpus shard

    def read_bags(self, counts: Counter[str] | None = None) -> pl.DataFrame:
        """Read the bags that `collect_bags` would return, and add the dropped duplicates to `counts`."""
        tables = []
        with pa.OSFile(str(self.path)) as file:
            while file.tell() < file.size():
                tables.append(pa.ipc.open_stream(file).read_all())
        return _merge_sentences(tables, Counter() if counts is None else counts)


@contextmanager
def partition_bags(
    pairs: pl.DataFrame, artifacts: Mapping[str, Artifact], directory: Path
) -> Iterator[list[BagPartition]]:
    """Write the sentences of `pairs` into one or more partitions, which are deleted on exit.

    Args:
        pairs: Has the column `sentences`, an estimate of the size of each pair's bag.
        directory: The parent of the temporary files. The caller must hold its lock.
    """
    pairs = pairs.sort(PAIR)
    cumulative_sizes = (pairs["sentences"].cast(pl.Int64) + 1).cum_sum()
    partition_indices = (cumulative_sizes // PARTITION_SIZE).rle_id().alias("partition_index")
    pair_groups = pairs.with_columns(partition_indices).partition_by("partition_index", include_key=False)
    with reserve_temporary_path(directory / ".partitions") as temporary_directory:
        temporary_directory.mkdir()
        partitions = [
            BagPartition(pair_group, temporary_directory / str(index))
            for index, pair_group in enumerate(pair_groups or [pairs])
        ]
        for partition in partitions:
            partition.path.touch()
        for rows in _read_sentences(pairs, artifacts):
            row_groups = rows.drop("pair_index").group_by(partition_indices[rows["pair_index"]])
            for (index,), row_group in row_groups:
                _append_stream(partitions[index].path, row_group.select(*BAG_SCHEMA).to_arrow())
        yield partitions


def _append_stream(path: Path, table: pa.Table) -> None:
    options = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
    with path.open("ab") as file, pa.ipc.new_stream(file, table.schema, options=options) as stream:
        stream.write_table(table)


def _read_sentences(sorted_pairs: pl.DataFrame, artifacts: Mapping[str, Artifact]) -> Iterator[pl.DataFrame]:
    """Yield the sentences of `sorted_pairs` from each shard that has any, with their `pair_index`."""
    if sorted_pairs.is_empty():
        return
    corpus = artifacts["corpus"]
    if artifacts["pairs"].read_settings().pairs.titles:
        title = pl.when("is_title").then(pl.lit("")).otherwise(pl.col("title").str.strip_chars())
    else:
        title = pl.lit("")  # A model that sees titles learns which concepts have a page of their own.
    pair_keys = sorted_pairs.select(_PAIR_KEY).to_series().rechunk()
    heads = sorted_pairs["head"]
    is_in_head_range = pl.col("head").is_between(pl.lit(heads[0]), pl.lit(heads[-1]))
    shards = list(scan_pairs(artifacts["pairs"], corpus))
    for shard_key, shard_rows in track_progress(shards, "bags", unit=" shards"):
        rows = shard_rows.filter(is_in_head_range).collect()
        row_keys = rows.select(_PAIR_KEY).to_series()
        pair_indices = pair_keys.search_sorted(row_keys).clip(upper_bound=len(pair_keys) - 1)
        rows = rows.with_columns(pair_index=pair_indices).filter(pair_keys[pair_indices] == row_keys)
        if rows.is_empty():
            continue
        sentences = pl.read_parquet(
            corpus.get_table_path(shard_key, "sentences"), columns=["heading", "is_title", "text"], glob=False
        )
        titles = pl.read_parquet(corpus.get_table_path(shard_key, "documents"), columns=["title"], glob=False)
        rows = pl.concat([rows, sentences[rows["sentence"]], titles[rows["doc"]]], how="horizontal")
        yield rows.with_columns(title=title).select(*BAG_SCHEMA, "pair_index")


def _merge_sentences(tables: list[pa.Table], counts: Counter[str]) -> pl.DataFrame:
    """Sort sentences by pair, and drop each pair's duplicates, ignoring case and whitespace."""
    bags = pl.concat([pl.DataFrame(schema=BAG_SCHEMA), *map(pl.DataFrame, tables)])
    bags = bags.sort(*PAIR, "doc_id", "start")
    normalized_text = pl.col("text").str.to_lowercase().str.replace_all(r"\s{2,}|[^\S ]", " ")
    is_first_copy = pl.struct(*PAIR, normalized_text).is_first_distinct()
    return apply_filters(bags, {"copy of a sentence": is_first_copy}, counts)
