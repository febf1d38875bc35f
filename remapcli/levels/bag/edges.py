"""Attaching evidence sentences to bag-level edges."""

from collections.abc import Mapping

import polars as pl

from remapcli.core.columns import PAIR
from remapcli.core.relations import Schema
from remapcli.levels.bag.edge_filters import is_supporting_sentence
from remapcli.prediction.edges import (
    EVIDENCE_COLUMNS,
    MAX_EVIDENCE_SENTENCES,
    format_edge_table,
    orient_spans,
)

EDGE_KEY = [*PAIR, "relation_index"]


def rank_sentences(rows: pl.DataFrame, bags: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Return each edge's sentences by descending effect, with spans in the edge's direction.

    Ties, as in a bag that was not encoded, go to fewer nested mentions, concepts and characters.
    """
    indexed_bags = bags.with_columns(sentence_index=pl.int_range(pl.len()).over(PAIR))
    effects = rows.select(
        *EDGE_KEY, effect=pl.col("effects").list.gather_every(len(schema), "relation_index")
    )
    effects = effects.with_columns(sentence_index=pl.int_ranges(pl.col("effect").list.len()))
    sentences = (
        rows.select(*EDGE_KEY, "relation", is_reversed=pl.col("source") != pl.col("head"))
        .join(indexed_bags, on=PAIR)
        .join(effects.explode("effect", "sentence_index"), on=[*EDGE_KEY, "sentence_index"], how="left")
        .with_columns(**orient_spans())
    )
    tie_breakers: list[str | pl.Expr] = [
        "nested",
        "concepts",
        pl.col("text").str.len_chars(),
        "sentence_index",
    ]
    return sentences.sort(*EDGE_KEY, -pl.col("effect").fill_null(0), *tie_breakers)


def build_edge_table(
    rows: pl.DataFrame, bags: pl.DataFrame, schema: Schema, concept_names: Mapping[str, str]
) -> pl.DataFrame:
    """Return the public edge table, with each edge's best supporting sentences."""
    sentences = rank_sentences(rows, bags, schema).filter(is_supporting_sentence(schema))
    evidence = sentences.group_by(EDGE_KEY).agg(
        documents=pl.col("doc_id").n_unique(),
        evidence=pl.struct(EVIDENCE_COLUMNS).head(MAX_EVIDENCE_SENTENCES),
    )
    return format_edge_table(rows.join(evidence, on=EDGE_KEY, how="left"), concept_names)
