"""The paper's implementation of a joint step: whole-graph attention, padding to 256 tokens, and fp32.

Whatever can be precomputed is excluded from its time: its meta-path graphs and its padded token ids.
"""

from functools import reduce
from operator import matmul
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor, nn

from remapcli.levels.bag.losses import compute_total_loss
from remapcli.levels.bag.model.scorers import TuckER
from remapcli.modeling.segments import compute_segment_softmax


class PaddedBatch(NamedTuple):
    """The input of one forward pass of `PaperBaseline`."""

    token_ids: Tensor
    mask: Tensor
    marker_positions: Tensor
    pair_indices: Tensor
    nodes: Tensor
    evidence_masks: dict[str, Tensor]
    labels: Tensor


def pad_text_batch(text_batch, length):
    """Return the token ids and the attention mask of a `TextBatch`, padded to [sentences, length]."""
    chunks = text_batch.token_ids.split([mask.numel() for mask in text_batch.masks])
    token_ids = [
        F.pad(chunk.view(mask.shape), (0, length - mask.shape[1]))
        for chunk, mask in zip(chunks, text_batch.masks, strict=True)
    ]
    masks = [F.pad(mask, (0, length - mask.shape[1])) for mask in text_batch.masks]
    return torch.cat(token_ids), torch.cat(masks)


class GraphAttention(nn.Module):
    """The authors' layer, DGL's GATConv, which has no build for a current Python or CUDA.

    As in DGL, one kernel sums the messages. A node's neighbours are the columns in its row of `adjacency`.
    """

    def __init__(self, adjacency, input_size, settings):
        super().__init__()
        self.dropout_rate = settings.dropout
        edges = adjacency.tocoo()
        self.register_buffer("targets", torch.from_numpy(edges.row).long())
        self.register_buffer("sources", torch.from_numpy(edges.col).long())
        self.register_buffer("offsets", torch.from_numpy(adjacency.indptr[:-1]).long())
        self.project = nn.Linear(input_size, settings.heads * settings.head_size)
        self.attention = nn.Parameter(
            torch.randn(2, 1, settings.heads, settings.head_size) / settings.head_size
        )

    def forward(self, features):
        """Return every node's output, [nodes, heads * head size]."""
        values = self.project(F.dropout(features, self.dropout_rate)).unflatten(1, self.attention.shape[2:])
        source_scores, target_scores = (values * self.attention).sum(3)
        scores = source_scores.index_select(0, self.sources) + target_scores.index_select(0, self.targets)
        weights = compute_segment_softmax(F.leaky_relu(scores, 0.2), self.targets, len(values))
        weights = F.dropout(weights, self.dropout_rate)
        values_by_head = values.transpose(0, 1).contiguous()
        sums = [
            F.embedding_bag(
                self.sources, head_values, self.offsets, mode="sum", per_sample_weights=head_weights
            )
            for head_values, head_weights in zip(values_by_head, weights.T.contiguous(), strict=True)
        ]
        return F.elu(torch.cat(sums, 1))


class PaperBaseline(nn.Module):
    """The architecture and the sizes of `model`, over the same graph."""

    def __init__(self, model, context, transformer):
        super().__init__()
        settings = context.settings
        self.settings = settings
        self.features = model.graph.features
        node_count = len(context.resources.nodes)
        adjacency = [matrix[:node_count, :node_count] for matrix in context.graph.adjacency]
        self_loops = sparse.eye_array(node_count, dtype=bool, format="csr")
        self.layers = nn.ModuleList()
        for path in context.meta_paths:
            path_adjacency = reduce(matmul, (adjacency[index] for index in path)) + self_loops
            self.layers.append(GraphAttention(path_adjacency, self.features.shape[1], settings.graph))
        graph_size = settings.graph.heads * settings.graph.head_size
        size = settings.model.size
        self.semantic = nn.Sequential(nn.Linear(graph_size, 128), nn.Tanh(), nn.Linear(128, 1, bias=False))
        self.graph_projection = nn.Linear(graph_size, size)

        self.transformer = transformer
        self.vocabulary_size = transformer.config.vocab_size
        transformer.resize_token_embeddings(
            self.vocabulary_size + len(model.text.markers), mean_resizing=False
        )
        self.omega = nn.Parameter(torch.zeros(2, transformer.config.hidden_size))
        self.text_projection = nn.Linear(transformer.config.hidden_size, size)

        self.text_scorer = TuckER(len(context.schema), size)
        self.graph_scorer = TuckER(len(context.schema), size)
        self.graph_scorer.relations = self.text_scorer.relations
        self.to(self.features.device)
        self.optimizer = torch.optim.Adam(self.parameters(), lr=1e-5, weight_decay=5e-5)

    def convert_batch(self, batch, labels):
        """Convert a `PairBatch` to a `PaddedBatch`."""
        token_ids, mask = pad_text_batch(batch.text, self.settings.text.max_tokens)
        return PaddedBatch(
            token_ids=torch.where(token_ids < 0, self.vocabulary_size - 1 - token_ids, token_ids),
            mask=mask,
            marker_positions=batch.text.marker_positions,
            pair_indices=batch.text.pair_indices,
            nodes=batch.graph.nodes[batch.graph.targets[batch.graph.output_indices]],
            evidence_masks={view: batch.has_evidence(view) for view in batch.views},
            labels=labels,
        )

    def take_step(self, batches):
        """Update the parameters once, from the accumulated gradients of several `PaddedBatch`es."""
        for batch in batches:
            self._compute_loss(batch).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def _compute_loss(self, batch):
        states = self.transformer(input_ids=batch.token_ids, attention_mask=batch.mask)[0]
        marker_states = states[np.arange(len(states))[:, None], batch.marker_positions]
        pooled = []
        for pair_index in range(len(batch.labels)):
            bag_states = marker_states[batch.pair_indices == pair_index]
            weights = (bag_states.tanh() * self.omega).sum(-1, keepdim=True).softmax(0)
            pooled.append((weights * bag_states).sum(0))
        text_vectors = self.text_projection(torch.stack(pooled))

        path_vectors = torch.stack([layer(self.features) for layer in self.layers], 1)
        node_vectors = self.graph_projection((self.semantic(path_vectors).softmax(1) * path_vectors).sum(1))
        logits = {
            "text": self.text_scorer(*text_vectors.unbind(1)),
            "graph": self.graph_scorer(*node_vectors[batch.nodes].unbind(1)),
        }
        return compute_total_loss(logits, batch.evidence_masks, batch.labels, self.settings.train)
