"""The message-passing graph, and the subgraph that a batch of nodes reaches along meta-paths."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from remapcli.core.errors import RemapError
from remapcli.core.relations import Schema

MetaPath = tuple[int, ...]  # indices of the schema's directed relations

# With more directed relations than this, a default two-hop meta-path only repeats one relation.
MAX_RELATIONS_FOR_MIXED_PATHS = 4


def resolve_meta_paths(schema: Schema, configured_paths: Sequence[Sequence[str]]) -> list[MetaPath]:
    """Parse `configured_paths`, or return the default meta-paths if there are none.

    The defaults are each directed relation, and each sequence of two except a relation followed by its
    distinct inverse. For the paper's schema these are its ten meta-paths.
    """
    if configured_paths:
        return [_parse_meta_path(schema, labels) for labels in configured_paths]
    relation_indices = range(len(schema))
    allows_mixed_paths = len(schema) <= MAX_RELATIONS_FOR_MIXED_PATHS
    one_hop_paths = [(index,) for index in relation_indices]
    two_hop_paths = [
        (first, second)
        for first, second in product(relation_indices, repeat=2)
        if first == second or (allows_mixed_paths and schema.inverse_indices[first] != second)
    ]
    return [*one_hop_paths, *two_hop_paths]


def _parse_meta_path(schema: Schema, labels: Sequence[str]) -> MetaPath:
    indices = [schema.get_index(label) for label in labels if label in schema]
    path = tuple(index for index in indices if index is not None)
    if not labels or len(path) < len(labels):
        raise RemapError(
            f"graph.meta_paths: {list(labels)} must be a non-empty list of the labels "
            f"{', '.join(schema.labels)}."
        )
    return path


@dataclass(frozen=True)
class SampledSubgraph:
    """The neighbours of each target node along each meta-path. A node is always its own neighbour."""

    nodes: np.ndarray  # every node reached; `targets` and `neighbours` index this array
    targets: np.ndarray
    neighbours: np.ndarray
    offsets: np.ndarray  # [paths * targets + 1] into `neighbours`, ordered by path and then by target


class Graph:
    """One adjacency matrix for each directed relation. Meta-path neighbours are computed for each batch."""

    def __init__(self, nodes: pa.Array, edges: pa.Table, schema: Schema) -> None:
        self.node_count = len(nodes)
        heads = pc.index_in(edges["head"], nodes).to_numpy()
        tails = pc.index_in(edges["tail"], nodes).to_numpy()
        edge_relations = np.array(edges["relation"].to_pylist(), object)
        self.adjacency = []
        for index, directed_relation in enumerate(schema.directed_relations):
            mask = edge_relations == directed_relation.relation
            values = np.ones(mask.sum(), bool)
            matrix = sparse.csr_array(
                (values, (heads[mask], tails[mask])), (self.node_count, self.node_count)
            )
            if directed_relation.inverse_index == index:  # The relation is symmetric.
                matrix = matrix + matrix.T
            self.adjacency.append(sparse.csr_array(matrix.T if directed_relation.is_inverse else matrix))
        # [nodes, directed relations]
        self.degrees = np.stack([np.diff(matrix.indptr) for matrix in self.adjacency], axis=1)

    def extract_subgraph(self, targets: np.ndarray, paths: Sequence[MetaPath]) -> SampledSubgraph:
        """Extract the subgraph that the nodes `targets` reach along `paths`."""
        target_count = len(targets)
        self_loops = sparse.csr_array(
            (np.ones(target_count, bool), targets, np.arange(target_count + 1)),
            (target_count, self.node_count),
        )
        reachable: dict[MetaPath, sparse.csr_array] = {(): self_loops}  # [targets, nodes] by path prefix
        for path in paths:
            for length in range(1, len(path) + 1):
                prefix = path[:length]
                if prefix not in reachable:
                    reachable[prefix] = reachable[prefix[:-1]] @ self.adjacency[prefix[-1]]
        neighbours = sparse.vstack([reachable[path] + self_loops for path in paths], format="csr")
        is_reached = np.zeros(self.node_count, bool)
        is_reached[neighbours.indices] = True
        local_indices = np.cumsum(is_reached) - 1
        return SampledSubgraph(
            nodes=np.flatnonzero(is_reached),
            targets=local_indices[targets],
            neighbours=local_indices[neighbours.indices],
            offsets=neighbours.indptr.astype(np.int64),
        )
