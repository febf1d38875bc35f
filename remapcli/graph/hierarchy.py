"""The hierarchy stage, which collects is-a edges from vocabularies and tables, and ancestor queries."""

import polars as pl

from remapcli.core.columns import PAIR
from remapcli.linking.identifiers import resolve_concept_ids
from remapcli.readers.graphs.triplets import read_hierarchy
from remapcli.readers.vocabularies.types import build_parent_table
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part


def build_hierarchy(context: StageContext) -> list[Part]:
    """Build the `hierarchy` table from `inputs.hierarchy` and the lexicon's parent edges."""
    lexicon = context.dependencies["lexicon"]
    paths = context.get_input_paths("hierarchy")
    input_edges = build_parent_table(
        edge for path in paths for edge in read_hierarchy(path, context.error_policy)
    )
    edges = pl.concat([input_edges, *map(pl.read_parquet, lexicon.get_table_paths("parents"))])
    node_ids = {*edges["child"], *edges["parent"]}
    concept_ids = resolve_concept_ids(lexicon, node_ids, include_names=True)
    edges = edges.select(pl.all().replace(concept_ids)).unique()
    hierarchy = edges.filter(pl.col("child") != pl.col("parent")).sort("child", "parent")
    counts = {
        "parent edges": len(hierarchy),
        # Unknown concepts are not dropped, because a chain of ancestors may pass through them.
        "concepts unknown to the lexicon": len(node_ids) - len(concept_ids),
        "dropped: self-loop": len(edges) - len(hierarchy),
    }
    return [context.write_part({"hierarchy": hierarchy.to_arrow()}, counts)]


def find_ancestor_pairs(concept_ids: pl.Series, hierarchy: pl.DataFrame) -> pl.DataFrame:
    """Pair each of `concept_ids` with each of its ancestors, at any depth, ordered so that head <= tail."""
    parent_edges = hierarchy.select(descendant="child", ancestor="parent")
    frontier = parent_edges.filter(pl.col("descendant").is_in(concept_ids.unique().implode()))
    closure = frontier
    while not frontier.is_empty():
        frontier = (
            frontier.join(parent_edges, left_on="ancestor", right_on="descendant")
            .select("descendant", ancestor="ancestor_right")
            .unique()
            .join(closure, on=["descendant", "ancestor"], how="anti")
        )
        closure = pl.concat([closure, frontier])
    return closure.select(head=pl.min_horizontal(pl.all()), tail=pl.max_horizontal(pl.all()))


def remove_ancestor_pairs(pairs: pl.DataFrame, hierarchy: pl.DataFrame) -> pl.DataFrame:
    """Drop the rows in which one concept is an ancestor of the other. `pairs` must have head <= tail."""
    ancestor_pairs = find_ancestor_pairs(pl.concat([pairs["head"], pairs["tail"]]), hierarchy)
    return pairs.join(ancestor_pairs, on=PAIR, how="anti")
