"""The triplets stage: merges any number of graphs, keeping the sources and the documents of each edge."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path

import polars as pl
import pyarrow as pa

from remapcli.core.columns import PAIR, TRIPLET
from remapcli.core.counters import is_reason_counter
from remapcli.core.errors import RemapError
from remapcli.core.logging import logger
from remapcli.core.pmids import PMID_PREFIX_PATTERN, PREFIXED_PMID_PATTERN
from remapcli.graph.nodes import resolve_node_ids
from remapcli.graph.validation import find_rejection_reason
from remapcli.readers.graphs.kgx import read_kgx_nodes
from remapcli.readers.graphs.predicates import PermissivePredicateMap, PredicateMap
from remapcli.readers.graphs.reader import is_node_file, read_graph
from remapcli.readers.graphs.types import GraphReaderContext
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part
from remapcli.storage.tables import index_by_concept

TRIPLETS_SCHEMA = pa.schema(
    dict.fromkeys(TRIPLET, pa.string()) | dict.fromkeys(("sources", "documents"), pa.list_(pa.string()))
)
EDGE_ROW_SCHEMA = dict.fromkeys((*TRIPLET, "source", "documents"), pl.String)
MAX_LISTED_PREDICATES = 5

type EdgeRow = tuple[str, str, str, str, str]  # the columns of EDGE_ROW_SCHEMA


def merge_triplets(context: StageContext) -> list[Part]:
    """Build the `triplets` table, and the `unknown` table of the concepts that the lexicon lacks."""
    counts: Counter[str] = Counter()
    lexicon = context.dependencies.get("lexicon")
    node_paths = [path for path in context.get_input_paths("triplets") if is_node_file(path)]
    input_edges, predicates = _load_edges(context, node_paths, counts)

    node_ids = pl.concat([input_edges["head"], input_edges["tail"]]).unique(maintain_order=True).to_list()
    nodes = (node for path in node_paths for node in read_kgx_nodes(path, context.error_policy))
    concept_ids = resolve_node_ids(node_ids, nodes, lexicon)
    semantic_types = index_by_concept(lexicon.read("concepts"), "semantic_types") if lexicon else {}
    edges = _build_edge_table(
        _canonicalize_edges(input_edges, concept_ids, semantic_types, predicates, counts)
    )

    unmapped_hint = ""
    if predicates.unmapped_counts:
        counts["dropped: predicate with no label"] = predicates.unmapped_counts.total()
        unmapped_hint = _describe_unmapped_predicates(predicates.unmapped_counts)
    if edges.is_empty():
        raise _make_empty_graph_error(counts, unmapped_hint)
    if unmapped_hint:
        logger.info("%s", unmapped_hint)

    graph = _merge_duplicate_edges(edges)
    counts["merged: duplicate, inverse or symmetric"] = len(edges) - len(graph)
    degrees = pl.concat([graph["head"], graph["tail"]]).alias("concept_id").value_counts(name="edges")
    unknown_concepts = degrees.filter(~pl.col("concept_id").is_in(list(semantic_types)))
    unknown_concepts = unknown_concepts.sort("edges", "concept_id", descending=[True, False])
    if lexicon:
        counts.update(_report_coverage(graph, len(degrees), unknown_concepts["concept_id"]))
    totals = {"triplets": len(graph), "concepts": len(degrees), "rows": len(input_edges)}
    tables = {"triplets": graph.to_arrow().cast(TRIPLETS_SCHEMA), "unknown": unknown_concepts.to_arrow()}
    return [context.write_part(tables, totals | counts)]


def merge_citations() -> pl.Expr:
    """Return the aggregation that takes the sorted union of the `documents` lists of an edge's rows.

    If any row cites nothing, the edge does not depend on a document, and the result is empty.
    """
    documents = pl.col("documents")
    return documents.filter(documents.list.len().min() > 0).list.explode().drop_nulls().unique().sort()


def _load_edges(
    context: StageContext, node_paths: list[Path], counts: Counter[str]
) -> tuple[pl.DataFrame, PredicateMap]:
    """Return the input edges and the map of their predicates, which is inferred without `[relations]`."""
    settings = context.settings
    if settings.relations:
        predicates = PredicateMap(context.schema, settings.predicates)
    else:
        predicates = PermissivePredicateMap(context.schema, {})
    edges = _build_edge_table(_read_edges(context, node_paths, predicates, counts))
    if not settings.relations and not edges.is_empty():
        predicates = PredicateMap.from_predicates(edges["relation"].unique(), settings.predicates)
    return edges, predicates


def _read_edges(
    context: StageContext, node_paths: list[Path], predicates: PredicateMap, counts: Counter[str]
) -> Iterator[EdgeRow]:
    """Yield the graph files' edges whose predicate is mapped, and then the scraped edges."""
    reader_context = GraphReaderContext(predicates, context.settings.umls, counts, context.error_policy)
    for file in context.get_input_files("triplets"):
        if file.path in node_paths:
            continue
        for edge in read_graph(file.path, reader_context):
            if predicates.check_mapped(edge.predicate):
                yield edge.head, edge.predicate, edge.tail, edge.source or file.name, edge.documents
    if scraped := context.dependencies.get("scraped"):
        scraped_edges = pl.DataFrame(scraped.read("scraped", [*TRIPLET, "source"]))
        for head, relation, tail, source in scraped_edges.iter_rows():
            yield head, relation, tail, source, ""


def _build_edge_table(rows: Iterable[EdgeRow]) -> pl.DataFrame:
    return pl.DataFrame(rows, EDGE_ROW_SCHEMA, orient="row")


def _canonicalize_edges(
    edges: pl.DataFrame,
    concept_ids: dict[str, str],
    semantic_types: dict[str, list[str]],
    predicates: PredicateMap,
    counts: Counter[str],
) -> Iterator[EdgeRow]:
    """Yield the valid edges in canonical form, and count the others by reason."""
    schema = predicates.schema
    get_relation_index = cache(predicates.get_index)
    for head_node, predicate, tail_node, source, documents in edges.iter_rows():
        head = concept_ids[head_node]
        tail = concept_ids[tail_node]
        relation_index = get_relation_index(predicate)
        if relation_index is None:
            counts["dropped: NA"] += 1
        elif reason := find_rejection_reason(head, relation_index, tail, schema, semantic_types):
            counts[f"dropped: {reason}"] += 1
        else:
            yield *schema.canonicalize_triplet(head, relation_index, tail), source, documents


def _merge_duplicate_edges(edges: pl.DataFrame) -> pl.DataFrame:
    """Return one row for each triplet, with the lists of its sources and its documents."""
    document_ids = (
        pl.col("documents")
        .str.extract_all(rf"(?:{PMID_PREFIX_PATTERN})*[^|,;\s]+")  # A prefix may end in a space.
        .list.eval(pl.element().str.replace(f"^{PREFIXED_PMID_PATTERN}$", "$1"))
    )
    sources = pl.col("source").list.explode().drop_nulls().unique().sort()
    return (
        edges.with_columns(document_ids, pl.col("source").str.split("|"))
        .group_by(TRIPLET)
        .agg(sources=sources, documents=merge_citations())
        .sort(TRIPLET)
    )


def _describe_unmapped_predicates(row_counts: Counter[str]) -> str:
    names = sorted(row_counts, key=lambda name: (-row_counts[name], name))
    listing = ", ".join(f"{name} ({row_counts[name]:,})" for name in names[:MAX_LISTED_PREDICATES])
    return (
        f"The most frequent predicates with no label are {listing}. To keep one, map it under [predicates]."
    )


def _make_empty_graph_error(counts: Counter[str], hint: str) -> RemapError:
    reasons = "".join(
        f"; {count:,} {name}" for name, count in counts.items() if count and is_reason_counter(name)
    )
    return RemapError(
        f"merge-triplets found no usable triplet in the inputs{reasons}. "
        f"{hint or 'Check inputs.triplets and inputs.pages.'}"
    )


def _report_coverage(graph: pl.DataFrame, concept_count: int, unknown_ids: pl.Series) -> dict[str, int]:
    """Log the fraction of the graph that the lexicon covers, and return the counters.

    Unknown concepts stay in the graph: they have no terms and so no sentences, but paths pass through them.
    """
    uncovered_count = len(graph.filter(pl.any_horizontal(pl.col(PAIR).is_in(unknown_ids.implode()))))
    logger.info(
        "The lexicon covers %s concepts, and both ends of %s triplets.%s",
        _format_fraction(concept_count - len(unknown_ids), concept_count),
        _format_fraction(len(graph) - uncovered_count, len(graph)),
        " `remap show unknown` lists the rest." if uncovered_count else "",
    )
    return {
        "concepts unknown to the lexicon": len(unknown_ids),
        "triplets with an unknown concept": uncovered_count,
    }


def _format_fraction(count: int, total: int) -> str:
    return f"{count:,} of {total:,} ({count / total:.1%})"
