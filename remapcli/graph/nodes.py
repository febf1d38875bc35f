"""Resolution of the node ids and names in graph files to concept ids."""

from collections import Counter
from collections.abc import Iterable, Sequence

from remapcli.linking.identifiers import match_ids, resolve_concept_ids
from remapcli.readers.graphs.kgx import Node
from remapcli.storage.artifacts import Artifact


def resolve_node_ids(
    node_ids: Sequence[str], nodes: Iterable[Node], lexicon: Artifact | None
) -> dict[str, str]:
    """Map each of `node_ids` to a concept id. An id that the lexicon lacks maps to its first spelling.

    Args:
        node_ids: The heads and tails of the edges, as the files write them.
        nodes: The records of the KGX nodes files, whose xrefs and names resolve further ids.
    """
    concept_ids = resolve_concept_ids(lexicon, node_ids, include_names=True) if lexicon else {}
    unknown_ids = [node_id for node_id in node_ids if node_id not in concept_ids]
    concept_ids |= match_ids(unknown_ids, unknown_ids)
    if lexicon is None:
        return concept_ids

    nodes_by_id = {node.id: node for node in nodes if node.id in concept_ids}
    claimed_concepts = {concept_ids[node_id] for node_id in nodes_by_id.keys() - set(unknown_ids)}
    unknown_nodes = [nodes_by_id[node_id] for node_id in unknown_ids if node_id in nodes_by_id]
    matches = _match_by_xrefs_and_names(unknown_nodes, claimed_concepts, lexicon)
    # Keyed by the first spelling, so that a match applies to every spelling of the id.
    replacements = {concept_ids[node_id]: concept_id for node_id, concept_id in matches.items()}
    for node_id in unknown_ids:
        first_spelling = concept_ids[node_id]
        concept_ids[node_id] = replacements.get(first_spelling, first_spelling)
    return concept_ids


def _match_by_xrefs_and_names(
    nodes: list[Node], claimed_concepts: set[str], lexicon: Artifact
) -> dict[str, str]:
    """Map each node's id to the only concept that its xrefs, or else its name, resolve to.

    A match is discarded if the concept is in `claimed_concepts`, or if another node matches it too.
    """
    if not nodes:
        return {}
    concepts_by_xref = resolve_concept_ids(lexicon, (xref for node in nodes for xref in node.xrefs))
    concepts_by_name = resolve_concept_ids(lexicon, (node.name for node in nodes), include_names=True)
    matches = {}
    for node in nodes:
        candidates = {concepts_by_xref[xref] for xref in node.xrefs if xref in concepts_by_xref}
        named_concept = concepts_by_name.get(node.name)
        if named_concept is not None and (not candidates or named_concept in candidates):
            candidates = {named_concept}
        if len(candidates) == 1:
            matches[node.id] = candidates.pop()
    claim_counts = Counter([*matches.values(), *claimed_concepts])
    return {node_id: concept_id for node_id, concept_id in matches.items() if claim_counts[concept_id] == 1}
