"""Resolving a concept that the user typed."""

from collections.abc import Container
from difflib import get_close_matches

import polars as pl

from remapcli.core.errors import RemapError
from remapcli.linking.identifiers import resolve_concept_ids
from remapcli.storage.artifacts import Artifact

MAX_LENGTH_DIFFERENCE = 3  # characters between a misspelling and a term suggested for it


def find_concept(name_or_id: str, lexicon: Artifact, graph_node_ids: Container[str]) -> str:
    """Return the id of a concept in the lexicon or the graph.

    Raises:
        RemapError: If there is no such concept. The message suggests similar terms.
    """
    if concept_id := resolve_concept_ids(lexicon, [name_or_id], include_names=True).get(name_or_id):
        return concept_id
    if name_or_id in graph_node_ids:
        return name_or_id
    suggestions = " or ".join(map(repr, _suggest_terms(name_or_id.strip().lower(), lexicon)))
    hint = f"Did you mean {suggestions}?" if suggestions else "`remap show concepts` lists them."
    raise RemapError(f"no concept has the name or id {name_or_id!r}. {hint}")


def _suggest_terms(query: str, lexicon: Artifact) -> list[str]:
    """Return terms with a similar spelling, and the two shortest that contain `query`."""
    terms = pl.Series(lexicon.read("terms", ["term"])["term"]).str.to_lowercase().unique().sort()
    similar_length = terms.filter(
        (terms.str.len_chars().cast(int) - len(query)).abs() <= MAX_LENGTH_DIFFERENCE
    )
    containing = sorted(terms.filter((" " + terms + " ").str.contains(f" {query} ", literal=True)), key=len)
    return list(dict.fromkeys(get_close_matches(query, similar_length, cutoff=0.75) + containing[:2]))
