"""The examples stage: the training and validation documents, their labels, and the visible graph."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
import polars as pl

from remapcli.core.columns import TRIPLET
from remapcli.core.errors import RemapError
from remapcli.core.logging import logger
from remapcli.core.relations import Relation, Schema
from remapcli.graph.merge import merge_citations
from remapcli.graph.pair_hashing import add_pair_hash
from remapcli.graph.reviews import apply_reviews, load_reviews
from remapcli.levels.document.data.argument_types import infer_typed_relations
from remapcli.levels.document.data.distant_labels import add_review_labels
from remapcli.levels.document.data.document_index import DOCUMENT_TRIPLET, DocumentIndex
from remapcli.levels.document.data.documents import normalize_concepts
from remapcli.levels.document.data.metadata import ExamplesMetadata
from remapcli.levels.document.data.splits import build_splits
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

EDGE_SCHEMA: dict[str, Any] = {**dict.fromkeys(TRIPLET, pl.String), "documents": pl.List(pl.String)}


def build_examples(context: StageContext) -> list[Part]:
    """Write the dataset on which the document model is trained and validated."""
    counts = Counter[str]()
    glossary = context.dependencies["glossary"]
    document_index = DocumentIndex(context.dependencies, context.settings)
    input_graph = _read_graph(context)
    graph = normalize_concepts(input_graph, glossary)
    splits = build_splits(context, document_index, graph, counts)
    relations = context.settings.relations or infer_typed_relations(
        splits.schema, splits.labels["train"], splits.documents["train"]
    )

    reviews = load_reviews(context.get_input_paths("reviews"), Schema(relations), glossary)
    reviews = normalize_concepts(reviews, glossary)
    training_keys = set(splits.documents["train"]["key"])
    training_labels, reviewed_keys = add_review_labels(
        document_index, splits.labels["train"], reviews, training_keys, splits.held_out_keys
    )
    examples = _concatenate_documents(splits.documents, document_index.load_documents(reviewed_keys))
    labels = _concatenate_labels(splits.labels | {"train": training_labels})
    if labels.filter(split="train", value=1).is_empty() or labels.filter(split="validation").is_empty():
        raise RemapError(
            f"too few labels: {len(examples):,} documents have labels, but training and validation each "
            "need a true label. Check that inputs.labels or inputs.triplets uses the ids of the mentions."
        )
    edges = _select_visible_edges(graph, reviews, splits.held_out_keys, counts)
    _log_graph_coverage(examples, edges, has_graph="triplets" in context.dependencies)

    tables = {
        "examples": examples,
        "labels": labels.sort("split", *DOCUMENT_TRIPLET),
        "edges": _shuffle_edges(edges, context.settings.splits.seed),
        "graph": input_graph.select(TRIPLET),
        "schema": _build_schema_table(relations),
        "overview": _build_overview_table(splits.documents, labels),
    }
    totals = {"documents": len(examples), "labels": len(labels.filter(value=1)), "edges": len(edges)}
    metadata = ExamplesMetadata(has_partial_labels=splits.has_partial_labels)
    arrow_tables = {name: table.to_arrow() for name, table in tables.items()}
    return [context.write_part(arrow_tables, {**totals, **counts}, metadata)]


def remove_citations(edges: pl.DataFrame, document_keys: set[str]) -> pl.DataFrame:
    """Remove `document_keys` from the citations of `edges`, and drop each edge that cited only them."""
    removed_keys = pl.Series(list(document_keys), dtype=pl.String).implode()
    remaining_citations = pl.col("documents").list.filter(~pl.element().is_in(removed_keys))
    is_uncited = pl.col("documents").list.len() == 0
    return edges.filter(is_uncited | (remaining_citations.list.len() > 0)).with_columns(remaining_citations)


def _read_graph(context: StageContext) -> pl.DataFrame:
    if "triplets" not in context.dependencies:
        return pl.DataFrame(schema=EDGE_SCHEMA)
    return pl.DataFrame(context.dependencies["triplets"].read("triplets", list(EDGE_SCHEMA)))


def _concatenate_documents(
    documents: Mapping[str, pl.DataFrame], reviewed_documents: pl.DataFrame
) -> pl.DataFrame:
    """Build the `examples` table. `whole` is false where only the reviewed relations are labelled."""
    return pl.concat(
        [
            documents["train"].with_columns(split=pl.lit("train"), whole=True),
            documents["validation"].with_columns(split=pl.lit("validation"), whole=True),
            reviewed_documents.with_columns(split=pl.lit("train"), whole=False),
        ]
    )


def _concatenate_labels(labels: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    tables = [table.with_columns(split=pl.lit(split)) for split, table in labels.items()]
    value = pl.when(pl.col("split") == "train").then("value").otherwise(1.0)
    return pl.concat(tables, how="diagonal").with_columns(value=value)


def _select_visible_edges(
    graph: pl.DataFrame, reviews: pl.DataFrame, held_out_keys: set[str], counts: Counter[str]
) -> pl.DataFrame:
    """Apply `reviews` to `graph`, and drop the edges that only held-out documents support."""
    edges = (
        apply_reviews(graph, reviews)
        .join(graph, on=TRIPLET, how="left")
        .with_columns(pl.col("documents").fill_null([]))
    )
    # Two spellings of a concept may have become one key, which creates self-loops and duplicate edges.
    merged_edges = edges.filter(pl.col("head") != pl.col("tail")).group_by(TRIPLET).agg(merge_citations())
    visible_edges = remove_citations(merged_edges, held_out_keys)
    counts["dropped: edge that only held-out documents support"] = edges.n_unique(TRIPLET) - len(
        visible_edges
    )
    return visible_edges


def _shuffle_edges(edges: pl.DataFrame, seed: int) -> pl.DataFrame:
    """Sort `edges` by pair hash, which is the order in which neighbourhoods sample them."""
    return add_pair_hash(edges.sort(TRIPLET), seed).sort("pair_hash", *TRIPLET).drop("pair_hash")


def _log_graph_coverage(examples: pl.DataFrame, edges: pl.DataFrame, *, has_graph: bool) -> None:
    concepts = set(examples["mentions"].explode().struct.field("key").drop_nulls())
    covered_count = len(concepts & {*edges["head"], *edges["tail"]})
    if covered_count:
        logger.info(
            "The graph has %s of the examples' %s concepts.", f"{covered_count:,}", f"{len(concepts):,}"
        )
    elif has_graph:
        logger.warning("The graph has none of the examples' concepts. Check that both use the same ids.")


def _build_schema_table(relations: Mapping[str, Relation]) -> pl.DataFrame:
    return pl.DataFrame(
        [{"relation": name, **msgspec.structs.asdict(relation)} for name, relation in relations.items()]
    )


def _build_overview_table(documents: Mapping[str, pl.DataFrame], labels: pl.DataFrame) -> pl.DataFrame:
    """Count each split's documents, concepts and relations, as in the neighbourhood paper's Table 4."""
    rows = []
    for split in ("train", "validation", "gold"):
        mentions = documents[split]["mentions"].explode().struct.unnest()
        rows.append(
            {
                "dataset": split,
                "documents": len(documents[split]),
                "concepts": mentions["key"].drop_nulls().n_unique(),
                "relations": len(labels.filter(split=split, value=1)),
            }
        )
    return pl.DataFrame(rows).filter(pl.col("documents") > 0)
