"""The relation schema.

An ordered pair of concepts has one *directed relation* for each way in which it can be related: one for a
symmetric relation, and a forward and an inverse one for any other. Labels and scores are vectors over the
directed relations, and a *relation index* is a position in those vectors.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from msgspec import Struct

from remapcli.core.errors import RemapError

NA = "NA"
_RESERVED_LABELS = ("micro", "macro")  # keys of the metrics


class Relation(Struct, frozen=True):
    """One entry of [relations]."""

    symmetric: bool = False
    inverse: str | None = None
    head_types: tuple[str, ...] = ()
    tail_types: tuple[str, ...] = ()


DEFAULT_RELATIONS = {"ddx": Relation(symmetric=True), "may_cause": Relation(inverse="may_be_caused_by")}


@dataclass(frozen=True)
class DirectedRelation:
    """A relation read from the first concept of a pair to the second."""

    label: str  # its name in files and reports; shared by both directions if there is no named inverse
    relation: str  # the forward name, under which the graph stores it
    is_inverse: bool
    inverse_index: int  # of the directed relation that states the same fact about the reversed pair
    head_types: frozenset[str]
    tail_types: frozenset[str]

    def accepts_types(self, head_types: Collection[str], tail_types: Collection[str]) -> bool:
        """Return whether concepts of these semantic types can be its arguments. Untyped concepts can."""
        arguments = ((self.head_types, head_types), (self.tail_types, tail_types))
        return all(
            not allowed or not actual or not allowed.isdisjoint(actual) for allowed, actual in arguments
        )


def normalize_label(label: str) -> str:
    """Case-fold a relation label, and reduce its runs of spaces, hyphens and underscores to "_"."""
    return re.sub(r"[\s_-]+", "_", label.strip().casefold())


class Schema:
    """The directed relations of a set of declared relations, in index order."""

    def __init__(self, relations: Mapping[str, Relation]) -> None:
        self.directed_relations: list[DirectedRelation] = []
        self._index_by_label: dict[str, int | None] = {"na": None, "n/a": None}
        for name, relation in relations.items():
            self._add_relation(name, relation)
        self.labels = list(dict.fromkeys(directed.label for directed in self.directed_relations))
        self.inverse_indices = [directed.inverse_index for directed in self.directed_relations]
        self.symmetric_relations = {name for name, relation in relations.items() if relation.symmetric}

    def _add_relation(self, name: str, relation: Relation) -> None:
        forward_index = len(self.directed_relations)
        head_types = frozenset(relation.head_types)
        tail_types = frozenset(relation.tail_types)
        if relation.symmetric and (relation.inverse or head_types != tail_types):
            raise RemapError(
                f"the relation {name!r} is symmetric, so it can have no inverse, "
                "and its head_types must equal its tail_types."
            )
        for index, label in enumerate(filter(None, (name, relation.inverse)), forward_index):
            if normalize_label(label) in (*self._index_by_label, *_RESERVED_LABELS):
                raise RemapError(f"the label {label!r} is reserved or declared twice. Rename it.")
            self._index_by_label[normalize_label(label)] = index
        inverse_index = forward_index if relation.symmetric else forward_index + 1
        self.directed_relations.append(
            DirectedRelation(name, name, False, inverse_index, head_types, tail_types)
        )
        if not relation.symmetric:
            inverse_label = relation.inverse or name
            self.directed_relations.append(
                DirectedRelation(inverse_label, name, True, forward_index, tail_types, head_types)
            )

    def __len__(self) -> int:
        return len(self.directed_relations)

    def __contains__(self, label: str) -> bool:
        return normalize_label(label) in self._index_by_label

    def get_index(self, label: str) -> int | None:
        """Return the relation index of `label`, or None for NA."""
        return self._index_by_label[normalize_label(label)]

    def parse_relation_option(self, option_name: str, label: str) -> int:
        """Return the relation index of `label`, which the user passed as the option `option_name`."""
        index = self._index_by_label.get(normalize_label(label))
        if index is None:
            raise RemapError(f"{option_name}: {label!r} is not one of {', '.join(self.labels)}.")
        return index

    def describe_unknown_label(self, label: str) -> str:
        """Return the error message for a label that is not in the schema."""
        return f"unknown relation {label!r}. The allowed labels are {', '.join([*self.labels, NA])}."

    def canonicalize_triplet(self, head: str, relation_index: int, tail: str) -> tuple[str, str, str]:
        """Return the triplet as the graph stores it: forward, and with sorted ends if it is symmetric."""
        directed = self.directed_relations[relation_index]
        if directed.is_inverse or (directed.inverse_index == relation_index and tail < head):
            return tail, directed.relation, head
        return head, directed.relation, tail


def infer_relations(labels: Iterable[str]) -> dict[str, Relation]:
    """Declare one relation for each normalized label. Default relations keep their symmetry and inverse."""
    default_schema = Schema(DEFAULT_RELATIONS)
    names: dict[str, str] = {}
    for label in sorted({label.removeprefix("biolink:") for label in labels}, reverse=True):
        if label not in default_schema:
            names[normalize_label(label)] = label
        elif (index := default_schema.get_index(label)) is not None:
            name = default_schema.directed_relations[index].relation
            names[name] = name
    return {name: DEFAULT_RELATIONS.get(name, Relation()) for name in sorted(names.values())}
