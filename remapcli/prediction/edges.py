"""Converting the scores of pairs into the edge table that users get."""

from collections.abc import Mapping

import polars as pl

from remapcli.core.columns import SIDES, SPANS, TRIPLET, VIEWS
from remapcli.core.relations import Schema

MAX_EVIDENCE_SENTENCES = 3
EVIDENCE_COLUMNS = ["doc_id", "start", "heading", "text", *SPANS, "effect"]
DIRECTED_TRIPLET = ["source", "relation", "target"]  # `head` and `tail` keep the order of the scored pair


def explode_relations(scores: pl.DataFrame, schema: Schema, min_probability: float = 0) -> pl.DataFrame:
    """Expand each pair's score lists into one row for each directed relation that reaches `min_probability`.

    The rows gain `relation_index` and the columns of DIRECTED_TRIPLET.
    """
    rows = scores.filter(pl.col("fused").list.max() >= min_probability)
    rows = rows.with_columns(relation_index=pl.int_ranges(0, len(schema), dtype=pl.Int32))
    rows = rows.explode("relation_index", *VIEWS).filter(
        pl.col("fused") >= min_probability, pl.col("fused") > 0
    )
    return add_triplet_columns(rows, schema)


def add_triplet_columns(rows: pl.DataFrame, schema: Schema) -> pl.DataFrame:
    """Add the columns of DIRECTED_TRIPLET: each row's pair in the forward direction of its relation."""
    directed_relations = dict(enumerate(schema.directed_relations))
    names = {index: directed.relation for index, directed in directed_relations.items()}
    inverse_indices = [index for index, directed in directed_relations.items() if directed.is_inverse]
    is_inverse = pl.col("relation_index").is_in(inverse_indices)
    return rows.with_columns(
        relation=pl.col("relation_index").replace_strict(names, return_dtype=pl.String),
        source=pl.when(is_inverse).then("tail").otherwise("head"),
        target=pl.when(is_inverse).then("head").otherwise("tail"),
    )


def orient_spans() -> dict[str, pl.Expr]:
    """Return expressions that swap the head and tail spans where the column `is_reversed` is true."""
    swapped_columns = SPANS[2:] + SPANS[:2]
    return {
        column: pl.when("is_reversed").then(swapped_column).otherwise(column)
        for column, swapped_column in zip(SPANS, swapped_columns, strict=True)
    }


def remove_reviewed(rows: pl.DataFrame, reviews: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows whose triplet has a verdict in `reviews`."""
    return rows.join(reviews, left_on=DIRECTED_TRIPLET, right_on=TRIPLET, how="anti")


def format_edge_table(rows: pl.DataFrame, concept_names: Mapping[str, str]) -> pl.DataFrame:
    """Select the public columns of an edge, and sort by descending probability."""
    sides = pl.concat_list(pl.when(f"has_{side}").then(pl.lit(side)) for side in SIDES)
    edges = rows.select(
        head="source",
        head_name=pl.col("source").replace(concept_names),
        relation="relation",
        tail="target",
        tail_name=pl.col("target").replace(concept_names),
        probability="fused",
        text_score=pl.when("has_text").then("text"),
        graph_score=pl.when("has_graph").then("graph"),
        sides=sides.list.drop_nulls(),
        pruned="pruned",
        documents=pl.col("documents").fill_null(0).cast(pl.Int64),
        evidence=pl.col("evidence").fill_null([]),
    )
    return sort_by_probability(edges)


def sort_by_probability(edges: pl.DataFrame) -> pl.DataFrame:
    """Sort edges by descending probability, and break ties by triplet."""
    return edges.sort(-pl.col("probability"), *TRIPLET)
