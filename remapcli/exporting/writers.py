"""The writers of `remap export`. Each takes a graph and the path of the file or directory to create."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import yaml

from remapcli.core.columns import PAIR
from remapcli.exporting.escaping import collapse_whitespace, escape_for_spreadsheet
from remapcli.exporting.kgx import write_kgx_tables

_NEO4J_NODE_HEADERS = {"concept_id": "id:ID", "semantic_types": "semantic_types:string[]"}
_NEO4J_RELATIONSHIP_HEADERS = {
    "head": ":START_ID",
    "tail": ":END_ID",
    "relation": ":TYPE",
    "documents": "documents:int",
    "pruned": "pruned:boolean",
    "probability": "probability:float",
    "text_score": "text_score:float",
    "graph_score": "graph_score:float",
}


@dataclass(frozen=True)
class ExportGraph:
    """The graph to export."""

    edges: pl.DataFrame  # the columns that `predict` returns, and `origin`: "predicted" or "known"
    nodes: pl.DataFrame  # concept_id, name, semantic_types
    relation_by_predicate: dict[str, str]  # the entries of [predicates] whose value is a forward relation
    symmetric_relations: set[str]  # the names of the symmetric relations


def write_tsv(graph: ExportGraph, path: Path) -> None:
    """Write one line for each edge, with its highest-ranked sentence."""
    escape_for_spreadsheet(_flatten_edges(graph.edges)).write_csv(path, separator="\t")


def write_parquet(graph: ExportGraph, path: Path) -> None:
    """Write the edges with all their evidence as Parquet."""
    graph.edges.write_parquet(path)


def write_jsonl(graph: ExportGraph, path: Path) -> None:
    """Write the edges with all their evidence as JSON Lines."""
    graph.edges.write_ndjson(path)


def write_graphml(graph: ExportGraph, path: Path) -> None:
    """Write a directed multigraph as GraphML."""
    import networkx as nx

    multigraph = nx.MultiDiGraph()
    nodes = collapse_whitespace(graph.nodes.with_columns(pl.col("semantic_types").list.join(" ")))
    multigraph.add_nodes_from((node.pop("concept_id"), node) for node in nodes.iter_rows(named=True))
    edges = collapse_whitespace(_flatten_edges(graph.edges).drop("head_name", "tail_name"))
    for index, edge in enumerate(edges.iter_rows(named=True)):
        attributes = {name: value for name, value in edge.items() if name not in PAIR and value is not None}
        multigraph.add_edge(edge["head"], edge["tail"], f"e{index}", **attributes)
    nx.write_graphml(multigraph, path, named_key_ids=True)


def write_kgx(graph: ExportGraph, output_directory: Path) -> None:
    """Write the node and edge tables of the KGX format."""
    output_directory.mkdir()
    write_kgx_tables(graph.nodes, graph.edges, graph.relation_by_predicate, output_directory)


def write_neo4j(graph: ExportGraph, output_directory: Path) -> None:
    """Write the CSV files that `neo4j-admin database import` reads."""
    output_directory.mkdir()
    nodes = graph.nodes.with_columns(
        pl.col("semantic_types").list.join(";"), pl.lit("Concept").alias(":LABEL")
    )
    nodes = escape_for_spreadsheet(nodes).rename(_NEO4J_NODE_HEADERS)
    nodes.write_csv(output_directory / "nodes.csv")
    edges = _flatten_edges(graph.edges).drop("head_name", "tail_name")
    edges = escape_for_spreadsheet(edges).rename(_NEO4J_RELATIONSHIP_HEADERS)
    edges.write_csv(output_directory / "relationships.csv")


def write_dgl(graph: ExportGraph, output_directory: Path) -> None:
    """Write a DGL `CSVDataset`. Its tables must be numeric, so `nodes.tsv` maps node indices to concepts."""
    output_directory.mkdir()
    nodes = graph.nodes.select("concept_id", "name").with_row_index("node")
    nodes.select(node_id="node").write_csv(output_directory / "nodes.csv")
    escape_for_spreadsheet(nodes).write_csv(output_directory / "nodes.tsv", separator="\t")

    edges = graph.edges.with_columns(pl.col(PAIR).replace_strict(nodes["concept_id"], nodes["node"]))
    symmetric_edges = edges.filter(pl.col("relation").is_in(graph.symmetric_relations))
    edges = pl.concat([edges, symmetric_edges.with_columns(head="tail", tail="head")])
    edge_files: list[dict[str, Any]] = []
    for (relation,), relation_edges in edges.group_by("relation", maintain_order=True):
        file_name = f"edges_{len(edge_files)}.csv"
        table = relation_edges.select(pl.col("probability").fill_null(1), src_id="head", dst_id="tail")
        table.write_csv(output_directory / file_name)
        edge_files.append({"file_name": file_name, "etype": ["concept", relation, "concept"]})

    metadata = {
        "dataset_name": "remap",
        "node_data": [{"file_name": "nodes.csv", "ntype": "concept"}],
        "edge_data": edge_files,
    }
    (output_directory / "meta.yaml").write_text(yaml.safe_dump(metadata))


def _flatten_edges(edges: pl.DataFrame) -> pl.DataFrame:
    """Replace the nested columns with scalar ones, keeping only the first sentence of `evidence`."""
    first_sentence = pl.col("evidence").list.first().struct
    return edges.with_columns(
        pl.col("sides").list.join(" "),
        pl.col(pl.Float32).cast(pl.Float64).round(4),
        doc_id=first_sentence.field("doc_id"),
        sentence=first_sentence.field("text"),
    ).drop("evidence")


WRITERS: dict[str, Callable[[ExportGraph, Path], None]] = {
    "tsv": write_tsv,
    "parquet": write_parquet,
    "jsonl": write_jsonl,
    "graphml": write_graphml,
    "kgx": write_kgx,
    "neo4j": write_neo4j,
    "dgl": write_dgl,
}
