"""The result of `remap explain`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from remapcli.core.relations import Schema
from remapcli.prediction.edges import EVIDENCE_COLUMNS
from remapcli.prediction.paths import PathFinder

MAX_PATHS = 5


@dataclass(frozen=True)
class Explanation:
    """A pair's scores and their evidence. The field names are the keys of `remap explain --json`."""

    edges: list[dict[str, Any]]  # one for each directed relation, by descending probability, without evidence
    known: list[tuple[str, str, str]]  # the pair's triplets in the graph
    sentences: list[dict[str, Any]]  # of the first edge, by descending effect, with negated ones last
    paths: list[dict[str, list]]
    names: dict[str, str]
    symmetric: list[str]  # the relations that have no direction


def build_explanation(
    pair: tuple[str, str],
    edges: pl.DataFrame,
    sentences: pl.DataFrame,
    known_edges: pl.DataFrame,
    concept_names: Mapping[str, str],
    schema: Schema,
) -> Explanation:
    """Combine a pair's edges and ranked sentences with the paths that join it in the graph."""
    path_finder = PathFinder(known_edges.iter_rows())
    paths = path_finder.find_paths(*pair, MAX_PATHS)
    concept_ids = {*pair, *(concept_id for path in paths for concept_id in path["concepts"])}
    return Explanation(
        edges=edges.drop("evidence").to_dicts(),
        known=path_finder.get_direct_edges(*pair),
        sentences=sentences.sort("negated", maintain_order=True)
        .select(*EVIDENCE_COLUMNS, "negated")
        .to_dicts(),
        paths=paths,
        names={concept_id: concept_names.get(concept_id, concept_id) for concept_id in sorted(concept_ids)},
        symmetric=sorted(schema.symmetric_relations),
    )
