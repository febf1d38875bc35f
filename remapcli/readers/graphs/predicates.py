"""The mapping from other graphs' predicates to the directed relations of the schema."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache

from remapcli.core.errors import RemapError
from remapcli.core.relations import DEFAULT_RELATIONS, Schema, infer_relations, normalize_label
from remapcli.core.resources import read_resource_rows


class PredicateMap:
    """Resolves a predicate by the project's `[predicates]`, then the schema's labels, then the defaults.

    Args:
        configured_predicates: The `[predicates]` table, which maps a predicate to a label of `schema`.
    """

    def __init__(self, schema: Schema, configured_predicates: Mapping[str, str]) -> None:
        self.schema = schema
        self.unmapped_counts: Counter[str] = Counter()  # rows, by predicate
        self._configured_indices: dict[str, int | None] = {}
        for predicate, label in configured_predicates.items():
            if label not in schema:
                raise RemapError(f"predicates.{predicate}: {schema.describe_unknown_label(label)}")
            self._configured_indices[_normalize_predicate(predicate)] = schema.get_index(label)
        self._default_indices = _load_default_indices(schema)

    @classmethod
    def from_predicates(
        cls, predicates: Iterable[str], configured_predicates: Mapping[str, str]
    ) -> PredicateMap:
        """Infer a schema in which each predicate is a relation, unless the project maps it to a label."""
        labels = {_normalize_predicate(name): label for name, label in configured_predicates.items()}
        relations = infer_relations(labels.get(_normalize_predicate(name), name) for name in predicates)
        return cls.from_inferred_schema(Schema(relations or DEFAULT_RELATIONS), configured_predicates)

    @classmethod
    def from_inferred_schema(cls, schema: Schema, configured_predicates: Mapping[str, str]) -> PredicateMap:
        """Create a map for a schema inferred from data, ignoring the configured labels that it lacks."""
        return cls(schema, {name: label for name, label in configured_predicates.items() if label in schema})

    def is_declared(self, predicate: str) -> bool:
        """Return whether `[predicates]` or the schema defines `predicate`, without the defaults."""
        key = _normalize_predicate(predicate)
        return key in self._configured_indices or key in self.schema

    def __contains__(self, predicate: str) -> bool:
        return self.is_declared(predicate) or _normalize_predicate(predicate) in self._default_indices

    def check_mapped(self, predicate: str, row_count: int = 1) -> bool:
        """Return whether `predicate` is mapped. If it is not, add `row_count` to `unmapped_counts`."""
        if predicate in self:
            return True
        self.unmapped_counts[predicate] += row_count
        return False

    def get_index(self, predicate: str) -> int | None:
        """Return the directed relation's index for a mapped predicate, or None if it maps to NA."""
        key = _normalize_predicate(predicate)
        if key in self._configured_indices:
            return self._configured_indices[key]
        return self.schema.get_index(key) if key in self.schema else self._default_indices[key]


class PermissivePredicateMap(PredicateMap):
    """A map that accepts every predicate, for reading a graph before its schema is inferred."""

    def is_declared(self, predicate: str) -> bool:
        """Return True for every predicate."""
        return True

    def get_index(self, predicate: str) -> int | None:
        """Return None also for a predicate whose relation is not known yet."""
        try:
            return super().get_index(predicate)
        except KeyError:
            return None


def _load_default_indices(schema: Schema) -> dict[str, int]:
    """Map each predicate in predicates.tsv to the first of its labels that `schema` has."""
    indices = {}
    for predicate, labels, *reversed_flag in read_resource_rows("predicates.tsv"):
        index = next((schema.get_index(label) for label in labels.split() if label in schema), None)
        if index is not None:
            indices[_normalize_predicate(predicate)] = (
                schema.inverse_indices[index] if reversed_flag else index
            )
    return indices


@cache
def _normalize_predicate(predicate: str) -> str:
    return normalize_label(predicate).removeprefix("biolink:")
