"""Reading documents in the form that the document model needs: text, sentence spans and mentions.

Concepts and documents are identified by keys, which are normalised ids, so the way in which a file spells an
id does not matter.
"""

from collections.abc import Iterable
from pathlib import Path

import polars as pl

from remapcli.core.columns import PAIR
from remapcli.core.pmids import PREFIXED_PMID_PATTERN
from remapcli.linking.identifiers import normalize_ids, resolve_concept_ids
from remapcli.storage.artifacts import Artifact


def normalize_document_id(ids: pl.Expr) -> pl.Expr:
    """Convert document ids to keys by removing a prefix such as "PMID:"."""
    return ids.str.replace(f"^{PREFIXED_PMID_PATTERN}$", "$1")


def normalize_concepts(rows: pl.DataFrame, glossary: Artifact) -> pl.DataFrame:
    """Replace the concept ids or names in the columns `head` and `tail` with keys."""
    input_ids = pl.concat([rows["head"], rows["tail"]]).unique()
    keys = normalize_ids(input_ids.replace(resolve_concept_ids(glossary, input_ids, include_names=True)))
    return rows.with_columns(pl.col(PAIR).replace(input_ids, keys))


def list_entity_shards(corpus: Artifact, entities: Artifact) -> list[tuple[Path, Path]]:
    """Return the directory of each corpus shard, paired with the directory of its mentions."""
    return [
        (corpus.directory / part.source, entities.directory / part.key)
        for part in entities.get_parts("mentions")
    ]


def read_documents(
    shard_directory: Path, entities_directory: Path, document_indices: Iterable[int] | None = None
) -> pl.DataFrame:
    """Read one row for each document of a shard, with its `sentences` and `mentions` as lists of structs.

    Args:
        document_indices: The values of `doc` to read. By default, all documents are read.
    """
    is_selected = pl.lit(True) if document_indices is None else pl.col("doc").is_in(list(document_indices))

    def collect_rows(table: pl.LazyFrame, *columns: str) -> pl.DataFrame:
        return table.select("doc", *columns).filter(is_selected).collect()

    mentions = collect_rows(
        _scan_table(entities_directory, "mentions"), "start", "end", "concept_id", "type", "negated"
    )
    concept_ids = mentions["concept_id"].unique().drop_nulls()
    mention_lists = (
        mentions.with_columns(key=pl.col("concept_id").replace(concept_ids, normalize_ids(concept_ids)))
        .group_by("doc")
        .agg(mentions=pl.struct("start", "end", "key", "type", "negated"))
    )
    sentences = collect_rows(_scan_table(shard_directory, "sentences"), "start", "end")
    sentence_lists = sentences.group_by("doc").agg(sentences=pl.struct("start", "end"))
    documents = _scan_table(shard_directory, "documents").with_row_index("doc").cast({"doc": pl.Int32})
    return (
        collect_rows(documents, "doc_id", "digest", "text")
        .with_columns(key=normalize_document_id(pl.col("doc_id")))
        .join(sentence_lists, on="doc", how="left", maintain_order="left")
        .join(mention_lists, on="doc", how="left", maintain_order="left")
        .with_columns(pl.col("sentences", "mentions").fill_null([]))
    )


def _scan_table(directory: Path, name: str) -> pl.LazyFrame:
    return pl.scan_parquet(directory / f"{name}.parquet", glob=False)
