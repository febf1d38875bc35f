"""What training reads about the examples artifact. This module does not import Polars."""

import msgspec

from remapcli.core.relations import Relation
from remapcli.storage.artifacts import Artifact


class ExamplesMetadata(msgspec.Struct, frozen=True):
    """Properties of the training labels."""

    has_partial_labels: bool  # Labels from tables or the graph list only a sample of the true relations.


def read_relations(examples: Artifact) -> dict[str, Relation]:
    """Return the relations that the project declares, or that were inferred from its training labels."""
    rows = examples.read("schema").to_pylist()
    return {row.pop("relation"): msgspec.convert(row, Relation) for row in rows}
