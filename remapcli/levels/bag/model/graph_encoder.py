"""The graph encoder: one HAN layer (equations 1 to 4), computed only for the nodes of a batch.

Meta-paths are weighted for each node, as in the authors' code. So a node's vector depends only on its
neighbours, and equals the result of a pass over the whole graph.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from remapcli.core.settings import GraphSettings
from remapcli.levels.bag.model.metapaths import Graph, MetaPath
from remapcli.modeling.device import Device
from remapcli.modeling.dropout import apply_dropout
from remapcli.modeling.segments import compute_segment_softmax

SEMANTIC_ATTENTION_SIZE = 128
LEAKY_RELU_SLOPE = 0.2
DENSE_SPEEDUP = 8  # the approximate cost of a multiplication in a sparse product, relative to a dense one


@dataclass(frozen=True)
class GraphBatch:
    """A `SampledSubgraph` on the device. A segment is the set of one target's edges along one meta-path."""

    nodes: Tensor  # every node reached; `targets` and `neighbours` index this tensor
    degrees: Tensor  # [nodes, directed relations]
    targets: Tensor  # the distinct requested nodes
    neighbours: Tensor  # [edges]
    segment_ids: Tensor  # [edges]: path index * target count + target index
    segment_offsets: Tensor  # [paths * targets]: the index of each segment's first edge
    output_indices: Tensor  # into `targets`, in the shape and order of the requested nodes

    @classmethod
    def from_graph(
        cls, graph: Graph, requested_nodes: np.ndarray, paths: list[MetaPath], device: Device
    ) -> Self:
        """Build the batch that encodes `requested_nodes`, an array of any shape."""
        targets, output_indices = np.unique(requested_nodes, return_inverse=True)
        subgraph = graph.extract_subgraph(targets, paths)
        segment_sizes = np.diff(subgraph.offsets)
        return cls(
            nodes=device.to_tensor(subgraph.nodes),
            degrees=device.to_tensor(graph.degrees[subgraph.nodes].astype(np.float32)),
            targets=device.to_tensor(subgraph.targets),
            neighbours=device.to_tensor(subgraph.neighbours),
            segment_ids=device.to_tensor(np.repeat(np.arange(len(segment_sizes)), segment_sizes)),
            segment_offsets=device.to_tensor(subgraph.offsets[:-1]),
            output_indices=device.to_tensor(output_indices.reshape(requested_nodes.shape)),
        )


class GraphEncoder(nn.Module):
    """Node-level attention along each meta-path, followed by semantic attention over the meta-paths."""

    features: Tensor

    def __init__(
        self,
        features: Tensor,
        relation_count: int,
        path_count: int,
        output_size: int,
        settings: GraphSettings,
    ) -> None:
        super().__init__()
        self.settings = settings
        self.register_buffer("features", features)
        input_size = features.shape[1] + (relation_count if "degrees" in settings.features else 0)
        head_shape = (settings.heads, settings.head_size)
        hidden_size = settings.heads * settings.head_size
        # One parameter per meta-path: as a single tensor, the paper's 80 MB gradient is slow to allocate.
        scale = (2 / (input_size + hidden_size)) ** 0.5
        self.weights = nn.ParameterList(
            torch.randn(*head_shape, input_size) * scale for _ in range(path_count)
        )
        # The attention vectors for neighbours, and those for targets.
        self.attention = nn.Parameter(torch.randn(2, path_count, *head_shape) * hidden_size**-0.5)
        self.bias = nn.Parameter(torch.zeros(path_count, *head_shape))
        self.semantic = nn.Sequential(
            nn.Linear(hidden_size, SEMANTIC_ATTENTION_SIZE),
            nn.Tanh(),
            nn.Linear(SEMANTIC_ATTENTION_SIZE, 1, bias=False),
        )
        self.skip = nn.Linear(input_size, hidden_size) if settings.skip else None
        self.project = nn.Linear(hidden_size, output_size)

    def forward(self, batch: GraphBatch) -> Tensor:
        """Return the requested nodes' vectors, [*batch.output_indices.shape, output size]."""
        inputs = self.get_node_inputs(batch)
        path_vectors = self.compute_path_vectors(inputs, batch)
        with torch.autocast(inputs.device.type, enabled=False):
            vectors = (self.semantic(path_vectors).softmax(0) * path_vectors).sum(0)  # equations 3 and 4
            if self.skip:
                vectors = vectors + F.elu(self.skip(inputs.index_select(0, batch.targets)))
            return F.embedding(batch.output_indices, self.project(vectors))

    def get_node_inputs(self, batch: GraphBatch) -> Tensor:
        """Return the input features of the batch's nodes, [nodes, input size]."""
        features = self._apply_dropout(self.features.index_select(0, batch.nodes))
        if "degrees" in self.settings.features:
            return torch.cat([features, batch.degrees.log1p()], 1)
        return features

    def compute_path_vectors(self, inputs: Tensor, batch: GraphBatch) -> Tensor:
        """Compute equations 1 and 2 for all meta-paths, [paths, targets, heads * head size]."""
        path_count, _, head_size = self.bias.shape
        node_count, input_size = inputs.shape
        edge_count = len(batch.neighbours)
        # Each edge's row in a table of [nodes * paths] rows.
        source_rows = batch.neighbours * path_count + batch.segment_ids // len(batch.targets)
        edge_weights = self._compute_edge_weights(inputs, batch, source_rows)

        # Aggregation and projection commute. A few targets with many neighbours are cheaper aggregated first.
        projection_cost = node_count * path_count * head_size * input_size / DENSE_SPEEDUP
        if projection_cost + edge_count * head_size < edge_count * input_size:
            messages = self._project_then_aggregate(inputs, batch, edge_weights, source_rows)
        else:
            messages = self._aggregate_then_project(inputs, batch, edge_weights)
        return F.elu(messages + self.bias[:, :, None]).transpose(1, 2).flatten(2)

    def _compute_edge_weights(self, inputs: Tensor, batch: GraphBatch, source_rows: Tensor) -> Tensor:
        """Compute the attention weights, [edges, heads]."""
        path_count, head_count, _ = self.bias.shape
        with torch.autocast(inputs.device.type, enabled=False):
            # a·(Wx) = (aW)·x, so attention needs no projected nodes.
            path_attention = self.attention.permute(1, 2, 0, 3)  # [paths, heads, 2, head size]
            products = [
                vectors @ weight for vectors, weight in zip(path_attention, self.weights, strict=True)
            ]
            neighbour_attention, target_attention = torch.cat(products).unbind(1)
            neighbour_scores = (
                (inputs @ neighbour_attention.T).view(-1, head_count).index_select(0, source_rows)
            )
            target_scores = inputs.index_select(0, batch.targets) @ target_attention.T
            segment_scores = target_scores.view(-1, path_count, head_count).transpose(0, 1).flatten(0, 1)
            scores = neighbour_scores + segment_scores.index_select(0, batch.segment_ids)
            scores = F.leaky_relu(scores, LEAKY_RELU_SLOPE)
            return self._apply_dropout(
                compute_segment_softmax(scores, batch.segment_ids, len(segment_scores))
            )

    def _project_then_aggregate(
        self, inputs: Tensor, batch: GraphBatch, edge_weights: Tensor, source_rows: Tensor
    ) -> Tensor:
        _, head_count, head_size = self.bias.shape
        projected = (inputs @ torch.cat(list(self.weights)).flatten(0, 1).T).float()
        head_indices = torch.arange(head_count, device=inputs.device)[:, None]
        rows = source_rows * head_count + head_indices
        return _sum_neighbours(projected.view(-1, head_size), rows, edge_weights, batch)

    def _aggregate_then_project(self, inputs: Tensor, batch: GraphBatch, edge_weights: Tensor) -> Tensor:
        sums = _sum_neighbours(inputs, batch.neighbours.expand(self.settings.heads, -1), edge_weights, batch)
        with torch.autocast(inputs.device.type, enabled=False):
            messages = [weight @ path_sums.mT for weight, path_sums in zip(self.weights, sums, strict=True)]
            return torch.stack(messages).mT

    def _apply_dropout(self, values: Tensor) -> Tensor:
        return apply_dropout(values, self.settings.dropout * self.training)


def _sum_neighbours(table: Tensor, rows: Tensor, edge_weights: Tensor, batch: GraphBatch) -> Tensor:
    """Sum each segment's weighted `rows` [heads, edges] of `table`: [paths, heads, targets, columns]."""
    head_count, edge_count = rows.shape
    head_indices = torch.arange(head_count, device=table.device)[:, None]
    offsets = (batch.segment_offsets + head_indices * edge_count).flatten()
    sums = F.embedding_bag(
        rows.flatten(), table, offsets, mode="sum", per_sample_weights=edge_weights.T.flatten()
    )
    return sums.view(head_count, -1, len(batch.targets), table.shape[1]).transpose(0, 1)
