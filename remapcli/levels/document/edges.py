"""Aggregating the scores of single documents into edges. An edge gets the score of its best document."""

from collections.abc import Callable, Mapping

import polars as pl

from remapcli.core.columns import PAIR, SIDES, SPANS
from remapcli.core.relations import Schema
from remapcli.prediction.edges import (
    DIRECTED_TRIPLET,
    EVIDENCE_COLUMNS,
    MAX_EVIDENCE_SENTENCES,
    explode_relations,
    format_edge_table,
    orient_spans,
)

MIN_EXTRA_PASSAGE_EFFECT = 0.1  # in logits, for any passage after a document's first to be evidence

type TextLoader = Callable[
    [pl.DataFrame], pl.DataFrame
]  # adds `text`, given `shard`, `doc`, `start` and `end`


def build_document_triplets(
    scores: pl.DataFrame, schema: Schema, concept_ids: Mapping[str, str], min_probability: float
) -> pl.DataFrame:
    """Return one row for each document and triplet, with its passages by descending effect.

    Args:
        scores: A table from `score_documents`.
        concept_ids: The concept id of each normalized id in `scores`.
    """
    rows = explode_relations(scores.with_columns(pl.col(PAIR).replace(concept_ids)), schema, min_probability)
    is_symmetric = pl.col("relation").is_in(schema.symmetric_relations)
    rows = rows.with_row_index("row").with_columns(
        source=pl.when(is_symmetric).then(pl.min_horizontal("source", "target")).otherwise("source"),
        target=pl.when(is_symmetric).then(pl.max_horizontal("source", "target")).otherwise("target"),
    )
    passage_lists = (
        rows.select("row", "relation_index", "passages", is_reversed=pl.col("source") != pl.col("head"))
        .explode("passages")
        .unnest("passages")
        .with_columns(effect=pl.col("effects").list.get("relation_index"), **orient_spans())
        .sort("row", -pl.col("effect"), maintain_order=True)
        .group_by("row")
        .agg(
            passages=pl.struct("start", "end", *SPANS, "effect", "negated"),
            affirmed=~pl.col("negated").first(),
        )
    )
    return rows.drop("passages").join(passage_lists, on="row", maintain_order="left").drop("row")


def attach_passage_texts(rows: pl.DataFrame, load_texts: TextLoader) -> pl.DataFrame:
    """Return one row for each passage, with its text and with spans relative to its start."""
    passages = rows.select(*DIRECTED_TRIPLET, "shard", "doc", "doc_id", "passages").explode("passages")
    passages = load_texts(passages.drop_nulls("passages").unnest("passages"))
    return passages.with_columns(*(pl.col(column) - pl.col("start") for column in SPANS), heading=pl.lit(""))


def rank_documents(rows: pl.DataFrame) -> pl.DataFrame:
    """Sort by descending probability, with the rows whose best passage is negated last."""
    return rows.sort(~pl.col("affirmed"), -pl.col("fused"), "doc_id", "shard", "doc")


def build_edge_table(
    rows: pl.DataFrame, decision_threshold: float, concept_names: Mapping[str, str], load_texts: TextLoader
) -> pl.DataFrame:
    """Return the public edge table.

    A document supports an edge if its score reaches `decision_threshold`, or no other document scores higher.
    """
    rows = rank_documents(rows)
    best_score = pl.col("fused").first().over(DIRECTED_TRIPLET)
    supporting_rows = rows.filter(
        "affirmed", pl.col("fused") >= best_score.clip(upper_bound=decision_threshold)
    )
    document_counts = supporting_rows.group_by(DIRECTED_TRIPLET).agg(documents=pl.col("doc_id").n_unique())
    edges = (
        rows.unique(DIRECTED_TRIPLET, keep="first")
        .join(_select_evidence(supporting_rows, load_texts), on=DIRECTED_TRIPLET, how="left")
        .join(document_counts, on=DIRECTED_TRIPLET, how="left")
        .with_columns(pl.col(SIDES).fill_nan(None), has_text=True, pruned=False)
    )
    return format_edge_table(edges, concept_names)


def _select_evidence(supporting_rows: pl.DataFrame, load_texts: TextLoader) -> pl.DataFrame:
    """Take the best passage of each document first, and further passages only if there are few documents."""
    rank = pl.int_range(pl.len())
    passage = pl.element().struct
    is_evidence = ~passage["negated"] & ((rank == 0) | (passage["effect"] > MIN_EXTRA_PASSAGE_EFFECT))
    rows = supporting_rows.filter(rank.over(DIRECTED_TRIPLET) < MAX_EVIDENCE_SENTENCES)
    rows = rows.with_columns(pl.col("passages").list.filter(is_evidence).list.head(MAX_EVIDENCE_SENTENCES))
    passages = attach_passage_texts(rows, load_texts)
    passages = passages.sort(rank.over(*DIRECTED_TRIPLET, "shard", "doc"), maintain_order=True)
    return passages.group_by(DIRECTED_TRIPLET).agg(
        evidence=pl.struct(EVIDENCE_COLUMNS).head(MAX_EVIDENCE_SENTENCES)
    )
