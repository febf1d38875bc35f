"""Gold and validation triplets, grouped into concept pairs with a set of relations each."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from remapcli.core.relations import Schema
from remapcli.readers.graphs.triplets import Triplet
from remapcli.storage.artifacts import Artifact

Pair = tuple[str, str]

ALWAYS_VISIBLE_FOLD = -1  # the fold of an edge that is not a training example
MAX_LISTED_NAMES = 3


def sort_pair(head: str, tail: str) -> Pair:
    """Return the two concept ids in ascending order."""
    return (head, tail) if head <= tail else (tail, head)


def group_by_pair(triplets: Iterable[tuple[str, int | None, str]], schema: Schema) -> dict[Pair, set[int]]:
    """Map each unordered pair, oriented as it first occurs, to the indices of its directed relations.

    Args:
        triplets: The head, the relation index and the tail of each. An index of None means NA.
    """
    relation_indices: dict[Pair, set[int]] = {}
    for head, relation_index, tail in triplets:
        is_reversed = (tail, head) in relation_indices
        pair = (tail, head) if is_reversed else (head, tail)
        pair_indices = relation_indices.setdefault(pair, set())
        if relation_index is not None:
            pair_indices.add(schema.inverse_indices[relation_index] if is_reversed else relation_index)
    return relation_indices


def build_label_matrix(relation_indices: Iterable[Iterable[int]], schema: Schema) -> np.ndarray:
    """Encode each pair's relation indices as a row of a boolean matrix of shape (pairs, len(schema))."""
    rows = [[index in pair_indices for index in range(len(schema))] for pair_indices in relation_indices]
    return np.array(rows, bool).reshape(-1, len(schema))


@dataclass(frozen=True)
class LabelledPairs:
    """The concept pairs of a gold or validation set, with the directed relations of each."""

    relation_indices: dict[Pair, set[int]]
    unlinked_names: Counter[str]  # names that match no concept; the pairs contain them verbatim

    @classmethod
    def from_triplets(
        cls, triplets: list[Triplet], schema: Schema, lexicon: Artifact, graph_ids: set[str]
    ) -> LabelledPairs:
        """Resolve names and ids against the lexicon and `graph_ids`, some of which the lexicon may lack."""
        # Imported here because training imports this module on hosts that may not have Polars.
        from remapcli.linking.identifiers import match_ids, resolve_concept_ids

        names = [name for triplet in triplets for name in (triplet.head, triplet.tail)]
        concept_ids = resolve_concept_ids(lexicon, names, include_names=True)
        concept_ids |= match_ids(set(names), sorted(graph_ids))
        resolved_triplets = (
            (concept_ids.get(head, head), relation_index, concept_ids.get(tail, tail))
            for head, relation_index, tail, _ in triplets
        )
        unlinked_names = Counter(name for name in names if name not in concept_ids)
        return cls(group_by_pair(resolved_triplets, schema), unlinked_names)

    def describe_unlinked_names(self) -> str:
        """Return a message with the number of unlinked names and the most frequent ones."""
        examples = ", ".join(repr(name) for name, _ in self.unlinked_names.most_common(MAX_LISTED_NAMES))
        return f"{len(self.unlinked_names):,} names or ids match no concept, such as {examples}"
