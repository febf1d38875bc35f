"""A two-layer graph convolutional network (GCN) over each document's neighbourhood."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from remapcli.core.arrays import concatenate_ranges
from remapcli.levels.document.data.neighbourhoods import Neighbourhood
from remapcli.levels.document.model.inputs import DocumentBatch
from remapcli.modeling.device import Device


class _Adjacency(NamedTuple):
    """The edges over which one layer aggregates, grouped by output node. Indices are rows of its input."""

    node_indices: np.ndarray  # [nodes]
    edge_counts: np.ndarray  # [nodes]
    neighbour_indices: np.ndarray  # [edges]
    edge_weights: np.ndarray  # [edges]


def compute_edge_weights(neighbourhood: Neighbourhood, max_edges_per_node: int) -> np.ndarray:
    """Return Kipf and Welling's weight 1 / sqrt((d_u + 1)(d_v + 1)) of each edge, for sampled degrees d."""
    source_degrees = np.repeat(neighbourhood.edge_counts + 1, neighbourhood.edge_counts)
    target_degrees = neighbourhood.target_degrees.clip(max=max_edges_per_node) + 1
    return (source_degrees * target_degrees) ** np.float32(-0.5)


class NeighbourhoodEncoder(nn.Module):
    """Encodes each concept of a batch from the learned embeddings of the nodes within two hops."""

    def __init__(self, node_count: int, embedding_size: int, max_edges_per_node: int) -> None:
        super().__init__()
        self.max_edges_per_node = max_edges_per_node
        self.nodes = nn.Parameter(torch.randn(node_count, embedding_size) * 0.1)
        self.layers = nn.ModuleList(nn.Linear(embedding_size, embedding_size) for _ in range(2))

    def forward(self, batch: DocumentBatch) -> Tensor:
        """Return [concepts, embedding_size]. The row of a concept with no visible edge is zero."""
        device = batch.inputs.device
        first_adjacency, second_adjacency = self._build_adjacencies(batch.neighbourhoods)
        first_layer, second_layer = self.layers
        with torch.autocast(self.nodes.device.type, enabled=False):
            states = F.relu(first_layer(_aggregate_neighbours(self.nodes, first_adjacency, device)))
            states = second_layer(_aggregate_neighbours(states, second_adjacency, device))
        concept_indices = device.to_tensor(np.flatnonzero(batch.concept_has_edges))
        return states.new_zeros(batch.concept_count, states.shape[1]).index_copy(0, concept_indices, states)

    def _build_adjacencies(self, neighbourhoods: Sequence[Neighbourhood]) -> tuple[_Adjacency, _Adjacency]:
        """Return each layer's edges. The first computes all one-hop nodes, the second only concepts."""
        first_parts = []
        second_parts = []
        node_offset = 0
        for neighbourhood in neighbourhoods:
            edge_weights = compute_edge_weights(neighbourhood, self.max_edges_per_node)
            first_parts.append(
                _Adjacency(
                    neighbourhood.nodes, neighbourhood.edge_counts, neighbourhood.target_nodes, edge_weights
                )
            )
            centres = neighbourhood.centre_indices[neighbourhood.centre_indices >= 0]
            edge_counts = neighbourhood.edge_counts[centres]
            edges = concatenate_ranges(neighbourhood.edge_starts[centres], edge_counts)
            neighbours = np.searchsorted(neighbourhood.nodes, neighbourhood.target_nodes[edges])
            second_parts.append(
                _Adjacency(centres + node_offset, edge_counts, neighbours + node_offset, edge_weights[edges])
            )
            node_offset += len(neighbourhood.nodes)
        return _concatenate_adjacencies(first_parts), _concatenate_adjacencies(second_parts)


def _concatenate_adjacencies(parts: Sequence[_Adjacency]) -> _Adjacency:
    return _Adjacency._make(np.concatenate(arrays) for arrays in zip(*parts, strict=True))


def _aggregate_neighbours(states: Tensor, adjacency: _Adjacency, device: Device) -> Tensor:
    """Return the weighted sum of `states` over each node's neighbours and its self-loop."""
    edge_starts = np.cumsum(adjacency.edge_counts, dtype=int) - adjacency.edge_counts
    indices = np.insert(adjacency.neighbour_indices, edge_starts, adjacency.node_indices)
    weights = np.insert(adjacency.edge_weights, edge_starts, 1 / (adjacency.edge_counts + 1))
    return F.embedding_bag(
        device.to_tensor(indices.astype(int)),
        states,
        device.to_tensor(edge_starts + np.arange(len(edge_starts))),
        mode="sum",
        per_sample_weights=device.to_tensor(weights.astype(np.float32)),
    )
