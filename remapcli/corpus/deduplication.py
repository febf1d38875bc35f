"""Detection of revised, deleted, retracted and duplicate documents.

Shards are immutable, so these documents are listed in one table, `dropped`, which later stages apply.
"""

from collections import defaultdict
from pathlib import Path

import polars as pl
import pyarrow as pa

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.logging import logger
from remapcli.storage.tables import get_table_path

# The values of the `reason` column.
REVISED = "revised by a later file"
REVISED_IN_PUBMED = "revised in PubMed"
DELETED = "deleted from PubMed"
RETRACTED = "retracted"
HAS_FULL_TEXT = "abstract of a full text"
REPEATED = "repeated"
ID_TAKEN = "id already taken"

_DOC_ID = pl.col("doc_id")
_TEXT_HASH = pl.col("digest")
_VERSION = pl.col("version")
_INPUT_ORDER = pl.col("input_order")
_IS_RETRACTED = pl.col("retracted")
_IS_PUBMED = _VERSION.is_not_null()


class _Deduplicator:
    """The deduplication rules. Each moves documents from `remaining` to `dropped_batches`."""

    def __init__(self, documents: pl.DataFrame) -> None:
        self.remaining = documents
        self.dropped_batches: list[pl.DataFrame] = []

    def drop_id_conflicts(self, error_policy: ErrorPolicy) -> None:
        """Report a second text with the same id in one file: it is more likely a passage than a revision."""
        has_conflict = ~_IS_PUBMED & (_TEXT_HASH.first().over("file", _DOC_ID) != _TEXT_HASH)
        for document in self._drop_documents(ID_TAKEN, has_conflict).iter_rows(named=True):
            error_policy.report_error(
                Path(document["file"]),
                document["line"],
                f"the id {document['doc_id']!r} already identifies another text in this file. "
                "Give each document a unique id, or join the passages under `sections`.",
            )

    def drop_deleted(self, deletions: pl.DataFrame) -> None:
        """Drop the documents that precede a deletion of their id and version."""
        keys = [_DOC_ID, _VERSION.fill_null(1)]
        self.remaining = self.remaining.join(
            deletions, how="left", left_on=keys, right_on=keys, maintain_order="left"
        )
        deleted = self._drop_documents(DELETED, pl.col("deletion_order") > _INPUT_ORDER)
        _warn_about_reused_ids(deleted.filter(~_IS_PUBMED), "deleted by PubMed records")

    def sort_by_recency(self) -> None:
        """Sort by version and then by input order, so that the last document of each id is current.

        A copy in a format without versions counts as the highest version of its id.
        """
        self.remaining = self.remaining.sort(_VERSION.fill_null(_VERSION.max().over(_DOC_ID)), _INPUT_ORDER)

    def drop_retracted(self) -> None:
        """Drop every document of a retracted id, and its copies under other ids. Needs `sort_by_recency`."""
        is_retracted_in_pubmed = _IS_RETRACTED.filter(_IS_PUBMED).last().over(_DOC_ID).fill_null(False)
        is_retracted_elsewhere = (_IS_RETRACTED & ~_IS_PUBMED).any().over(_DOC_ID)
        self.remaining = self.remaining.with_columns(
            retracted=is_retracted_in_pubmed | is_retracted_elsewhere
        )
        # Another PubMed record with the same text is kept: it may be the original of a retracted duplicate.
        is_retracted_copy = ~_IS_PUBMED & _IS_RETRACTED.any().over(_TEXT_HASH)
        self._drop_documents(RETRACTED, _IS_RETRACTED | is_retracted_copy)

    def drop_superseded(self) -> None:
        """Drop abstracts of full texts, and outdated texts of each id. Needs `sort_by_recency`."""
        self._drop_documents(HAS_FULL_TEXT, _IS_PUBMED & pl.col("full_text").any().over(_DOC_ID))
        is_outdated = _TEXT_HASH.last().over(_DOC_ID) != _TEXT_HASH
        self._drop_documents(REVISED_IN_PUBMED, is_outdated & _IS_PUBMED & _IS_PUBMED.last().over(_DOC_ID))
        _warn_about_reused_ids(self._drop_documents(REVISED, is_outdated), "replaced by later ones")

    def drop_duplicates(self) -> None:
        """Keep one document of each text: the first that has annotations, or else the first."""
        self.remaining = self.remaining.sort(~pl.col("annotated"), _INPUT_ORDER)
        self._drop_documents(REPEATED, ~_TEXT_HASH.is_first_distinct())

    def _drop_documents(self, reason: str, condition: pl.Expr) -> pl.DataFrame:
        """Drop and return the documents for which `condition` is true."""
        mask = self.remaining.select(condition.fill_null(False)).to_series()
        dropped = self.remaining.filter(mask)
        self.remaining = self.remaining.filter(~mask)
        self.dropped_batches.append(
            dropped.select("shard", "doc", _DOC_ID, _INPUT_ORDER, reason=pl.lit(reason))
        )
        return dropped


def find_dropped_documents(shard_directories: list[Path], error_policy: ErrorPolicy) -> pa.Table:
    """Return the `dropped` table, which leaves the current text of each id and one document of each text.

    Args:
        shard_directories: In input order, which determines the current text.
    """
    deletions = (
        _scan_shards(shard_directories, "deletions")
        .group_by("doc_id", "version")
        .agg(deletion_order=_INPUT_ORDER.max())
        .collect()
    )
    deduplicator = _Deduplicator(_read_candidates(shard_directories, deletions["doc_id"]))
    deduplicator.drop_id_conflicts(error_policy)
    deduplicator.drop_deleted(deletions)
    deduplicator.sort_by_recency()
    deduplicator.drop_retracted()
    deduplicator.drop_superseded()
    deduplicator.drop_duplicates()
    return pl.concat(deduplicator.dropped_batches).sort(_INPUT_ORDER).drop("input_order").to_arrow()


def group_dropped_by_shard(dropped: pa.Table) -> dict[str, list[int]]:
    """Return a defaultdict from each shard's key to the row indices of its dropped documents."""
    indices_by_shard = defaultdict(list)
    for shard_key, index in zip(dropped["shard"].to_pylist(), dropped["doc"].to_pylist(), strict=True):
        indices_by_shard[shard_key].append(index)
    return indices_by_shard


def _scan_shards(shard_directories: list[Path], table_name: str) -> pl.LazyFrame:
    """Scan a table of all shards, adding each row's shard key and its position in the input."""
    row_index_name = "doc" if table_name == "documents" else None  # The other tables store `doc`.
    scans = []
    for shard_index, directory in enumerate(shard_directories):
        rows = pl.scan_parquet(
            get_table_path(directory, table_name), glob=False, row_index_name=row_index_name
        )
        input_order = pl.col("doc").cast(pl.Int64) + (shard_index << 32)
        scans.append(rows.with_columns(shard=pl.lit(directory.name), input_order=input_order))
    return pl.concat(scans)


def _read_candidates(shard_directories: list[Path], deleted_ids: pl.Series) -> pl.DataFrame:
    """Read the documents that a rule may drop. For the others, only a hash is held in memory."""
    documents = _scan_shards(shard_directories, "documents").drop("title", "text")

    def is_duplicated(column: pl.Expr) -> pl.Expr:
        hashes = documents.select(column.hash()).collect(engine="streaming").to_series().sort()
        return column.hash().is_in(hashes.filter(hashes == hashes.shift()).implode())

    is_deleted = _DOC_ID.is_in(deleted_ids.implode())
    is_candidate = is_duplicated(_DOC_ID) | is_duplicated(_TEXT_HASH) | is_deleted | _IS_RETRACTED
    return documents.filter(is_candidate).collect(engine="streaming")


def _warn_about_reused_ids(documents: pl.DataFrame, outcome: str) -> None:
    if documents.is_empty():
        return
    logger.warning(
        "%s documents are %s with the same id, such as %r in %s. "
        "If these are different documents, give them different ids.",
        f"{len(documents):,}",
        outcome,
        documents["doc_id"][0],
        documents["file"][0],
    )
