"""Link prediction baselines that use only the graph, with a learned embedding for each node."""

from functools import partial
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

from remapcli.levels.bag.baselines.base import BaselineContext
from remapcli.levels.bag.losses import compute_bag_loss
from remapcli.levels.bag.model.inputs import ModelContext, PairBatch
from remapcli.levels.bag.model.network import BagNetwork
from remapcli.levels.bag.model.scorers import Scorer, TransE, TuckER
from remapcli.modeling.dropout import apply_dropout

DROPOUT_RATE = 0.3
EDGES_PER_PAIR = 2  # edges sampled from the whole graph for each pair in a batch
RGCN_LAYER_COUNT = 2


class DistMult(Scorer):
    """A bilinear scorer with a diagonal matrix for each relation."""

    def forward(self, head: Tensor, tail: Tensor) -> Tensor:
        """Return Σ head · relation · tail."""
        return (head * tail) @ self.relations.T


class ComplEx(Scorer):
    """DistMult over complex numbers. A vector holds its real parts, then its imaginary parts."""

    def forward(self, head: Tensor, tail: Tensor) -> Tensor:
        """Return the real part of Σ head · relation · conjugate(tail)."""
        head_real, head_imaginary = head.chunk(2, 1)
        tail_real, tail_imaginary = tail.chunk(2, 1)
        real = head_real * tail_real + head_imaginary * tail_imaginary
        imaginary = head_real * tail_imaginary - head_imaginary * tail_real
        return torch.cat([real, imaginary], 1) @ self.relations.T


class NodeEmbeddingNetwork(BagNetwork):
    """A table of node embeddings and a scorer."""

    views = ("graph",)

    def __init__(self, context: ModelContext, scorer_class: type[Scorer]) -> None:
        super().__init__(context)
        model_size = context.settings.model.size
        self.size = model_size + model_size % 2  # ComplEx needs an even size.
        self.vectors = nn.Parameter(torch.randn(len(context.resources.nodes), self.size) * 0.1)
        self.scorer = scorer_class(len(context.schema), self.size)
        self.bias = nn.Parameter(torch.zeros(len(context.schema)))

    def encode_nodes(self, batch: PairBatch) -> Tensor:
        """Return the vectors [nodes, size] of all nodes."""
        return self.vectors

    def score_links(self, node_vectors: Tensor, node_pairs: Tensor) -> Tensor:
        """Return logits [pairs, relations] for `node_pairs`, [pairs, 2] indices into `node_vectors`."""
        vectors = apply_dropout(F.embedding(node_pairs, node_vectors), DROPOUT_RATE * self.training)
        logits = self.score_pairs(self.scorer, vectors, vectors)
        return logits + (self.bias + self.bias[self.inverse_indices]) / 2

    def forward(self, batch: PairBatch) -> dict[str, Tensor]:
        """Return the graph view's logits [pairs, relations]."""
        node_pairs = batch.inputs.device.to_tensor(batch.nodes)
        return {"graph": self.score_links(self.encode_nodes(batch), node_pairs)}


class RGCN(NodeEmbeddingNetwork):
    """A relational graph convolutional network with mean aggregation, self-loops and a DistMult decoder."""

    def __init__(self, context: ModelContext) -> None:
        super().__init__(context, DistMult)
        input_size = (len(context.schema) + 1) * self.size
        self.layers = nn.ModuleList(nn.Linear(input_size, self.size) for _ in range(RGCN_LAYER_COUNT))

    def encode_nodes(self, batch: PairBatch) -> Tensor:
        """Return the vectors [nodes, size] after message passing over the graph that `batch` may see."""
        node_count = len(self.vectors)
        device = batch.inputs.device
        # One row for each relation and node.
        adjacency = sparse.vstack(
            [matrix[:node_count] for matrix in batch.visible_graph.adjacency], format="csr"
        )
        neighbours = device.to_tensor(adjacency.indices.astype(np.int64))
        offsets = device.to_tensor(adjacency.indptr[:-1].astype(np.int64))
        states: Tensor = self.vectors
        for layer_index, layer in enumerate(self.layers):
            if layer_index > 0:
                states = states.relu()
            states = apply_dropout(states, DROPOUT_RATE * self.training)
            means = F.embedding_bag(neighbours, states, offsets, mode="mean").view(-1, node_count, self.size)
            states = layer(torch.cat([states, *means], 1)).float()
        return states


class _EdgeList(NamedTuple):
    node_pairs: np.ndarray  # [edges, 2]: head and tail
    relation_indices: np.ndarray  # [edges]


def _list_edges(context: ModelContext) -> _EdgeList:
    node_pairs = [np.stack(matrix.nonzero(), axis=1, dtype=np.int64) for matrix in context.graph.adjacency]
    relation_indices = np.repeat(np.arange(len(node_pairs)), [len(pairs) for pairs in node_pairs])
    return _EdgeList(np.concatenate(node_pairs), relation_indices)


def _compute_negative_sampling_loss(
    edges: _EdgeList, network: NodeEmbeddingNetwork, batch: PairBatch, labels: Tensor
) -> Tensor:
    """Return the bag loss plus a logistic loss on sampled edges and copies with a corrupted tail.

    Without message passing, this term is the only way in which unaligned triplets affect the embeddings.
    """
    assert batch.rng
    sample_size = EDGES_PER_PAIR * len(labels)
    positive_indices, corruption_indices = batch.rng.integers(len(edges.node_pairs), size=(2, sample_size))
    positive_pairs = edges.node_pairs[positive_indices]
    heads, _ = positive_pairs.T
    # A corrupted tail is a random endpoint of a random edge.
    corrupted_tails = edges.node_pairs[corruption_indices, batch.rng.integers(2, size=sample_size)]
    node_pairs = np.concatenate([positive_pairs, np.stack([heads, corrupted_tails], axis=1)])
    relation_indices = np.tile(edges.relation_indices[positive_indices], 2)[:, None]

    device = batch.inputs.device
    logits = network.score_links(network.vectors, device.to_tensor(node_pairs))
    positive_logits, negative_logits = logits.gather(1, device.to_tensor(relation_indices)).view(2, -1)
    bag_loss = compute_bag_loss(network, batch, labels)
    return bag_loss + (F.softplus(-positive_logits) + F.softplus(negative_logits)).mean()


def _train_embeddings(context: BaselineContext, scorer_class: type[Scorer]) -> BagNetwork:
    model_context = context.dataset.inputs.context
    loss_function = partial(_compute_negative_sampling_loss, _list_edges(model_context))
    return context.train_network(
        NodeEmbeddingNetwork(model_context, scorer_class), "graph_baseline", loss_function
    )


def train_transe(context: BaselineContext) -> BagNetwork:
    """Train node embeddings with the TransE scorer."""
    return _train_embeddings(context, TransE)


def train_distmult(context: BaselineContext) -> BagNetwork:
    """Train node embeddings with the DistMult scorer."""
    return _train_embeddings(context, DistMult)


def train_complex(context: BaselineContext) -> BagNetwork:
    """Train node embeddings with the ComplEx scorer."""
    return _train_embeddings(context, ComplEx)


def train_tucker(context: BaselineContext) -> BagNetwork:
    """Train node embeddings with the TuckER scorer."""
    return _train_embeddings(context, TuckER)


def train_rgcn(context: BaselineContext) -> BagNetwork:
    """Train the RGCN baseline."""
    return context.train_network(RGCN(context.dataset.inputs.context), "graph_baseline", compute_bag_loss)
