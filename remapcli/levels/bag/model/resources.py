"""The tables that a model stores beside its weights.

They are fixed at training time, so scoring a pair needs only its bag.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from remapcli.storage.tables import index_by_concept

EMBEDDING_SPACES = ("names", "records", "contexts")


@dataclass(frozen=True)
class GraphResources:
    """The graph, the hierarchy and the corpus statistics. Field names are the model directory's tables."""

    concepts: pa.Table  # concept_id, name, semantic_types
    edges: pa.Table  # head, relation, tail
    hierarchy: pa.Table  # child, parent
    associations: pa.Table  # head, tail, documents
    topics: pa.Table  # topic, concept_id, heading, weight
    vectors: pa.Table  # concept_id, and a vector or null for each of EMBEDDING_SPACES

    @cached_property
    def nodes(self) -> pa.Array:
        """The sorted IDs of the concepts that have an edge."""
        node_ids = {*self.edges["head"].to_pylist(), *self.edges["tail"].to_pylist()}
        return pa.array(sorted(node_ids), pa.string())

    @cached_property
    def concept_ids(self) -> pa.Array:
        """The ID at each concept index.

        The nodes come first, then the other concepts in `vectors` or `hierarchy`, then one null that
        represents every unknown concept.
        """
        node_ids = self.nodes.to_pylist()
        id_columns = (self.vectors["concept_id"], *self.hierarchy.columns)
        other_ids = {concept_id for column in id_columns for concept_id in column.to_pylist()}
        return pa.array([*node_ids, *sorted(other_ids.difference(node_ids)), None], pa.string())

    def get_concept_indices(self, concept_ids: pa.Array | pa.ChunkedArray | Sequence[str]) -> np.ndarray:
        """Return the index of each concept. Unknown concepts get the last index."""
        is_arrow = isinstance(concept_ids, pa.Array | pa.ChunkedArray)
        id_array: pa.Array = concept_ids if is_arrow else pa.array(concept_ids, pa.string())
        return (
            pc.index_in(id_array.cast(pa.string()), self.concept_ids)
            .fill_null(len(self.concept_ids) - 1)
            .to_numpy()
        )

    def build_concept_matrix(
        self, table: pa.Table, row_key: str, column_key: str, value_key: str | None = None
    ) -> sparse.csr_array:
        """Convert a table of concept pairs to a [concepts, concepts] matrix. Values default to 1."""
        values = table[value_key].to_numpy() if value_key else np.ones(len(table))
        coordinates = (self.get_concept_indices(table[row_key]), self.get_concept_indices(table[column_key]))
        return sparse.csr_array(
            (values, coordinates), (len(self.concept_ids), len(self.concept_ids)), np.float32
        )

    @cached_property
    def embeddings(self) -> dict[str, np.ndarray]:
        """Centred [concepts, dimensions] vectors by space. A concept with no vector gets the mean, zero."""
        embeddings = {}
        for space in EMBEDDING_SPACES:
            rows = self.vectors.filter(pc.is_valid(self.vectors[space]))
            vectors = pc.list_flatten(rows[space]).to_numpy().reshape(len(rows) or 1, -1)
            embeddings[space] = np.zeros((len(self.concept_ids), vectors.shape[1]), np.float32)
            embeddings[space][self.get_concept_indices(rows["concept_id"])] = vectors - vectors.mean(axis=0)
        return embeddings

    @cached_property
    def semantic_types(self) -> dict[str, list[str]]:
        """The semantic types of each concept."""
        return index_by_concept(self.concepts, "semantic_types")

    @cached_property
    def marker_types(self) -> dict[str, int]:
        """The index, from 1, of each typed concept's first semantic type."""
        first_types = {concept_id: types[0] for concept_id, types in self.semantic_types.items() if types}
        type_indices = {name: index for index, name in enumerate(sorted(set(first_types.values())), 1)}
        return {concept_id: type_indices[name] for concept_id, name in first_types.items()}

    @property
    def marker_type_count(self) -> int:
        """The number of marker types, including type 0 for untyped concepts."""
        return max(self.marker_types.values(), default=0) + 1
