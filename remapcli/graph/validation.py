"""The checks that a triplet must pass to enter the graph."""

from collections.abc import Mapping, Sequence

from remapcli.core.relations import Schema


def find_rejection_reason(
    head: str, relation_index: int, tail: str, schema: Schema, semantic_types: Mapping[str, Sequence[str]]
) -> str | None:
    """Return "self-loop" or "wrong argument type" for an invalid triplet, and None for a valid one.

    Args:
        relation_index: An index into `schema.directed_relations`.
        semantic_types: The types of each concept id. A concept that is absent fits every relation.
    """
    if head == tail:
        return "self-loop"
    relation = schema.directed_relations[relation_index]
    if not relation.accepts_types(semantic_types.get(head, ()), semantic_types.get(tail, ())):
        return "wrong argument type"
    return None
