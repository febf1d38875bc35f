"""Scorers, which map the encoder's states to the logits of each candidate pair.

A scorer's `forward` computes an output for each mention pair, and its `pool_outputs` reduces those of a
candidate pair to logits. A passage's effect on a score is therefore measured by pooling again without the
passage's mention pairs.

All scorers take the same sizes: `token_size` of an encoder state, `mention_size` of a mention's embedding,
and `hidden_size` of their own layers.
"""

from functools import partial

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from remapcli.core.arrays import concatenate_ranges
from remapcli.levels.document.model.features import (
    BUCKET_BOUNDARIES,
    BUCKET_COUNT,
    FEATURE_COUNT,
    ZERO_BUCKET,
    bucketize_values,
)
from remapcli.levels.document.model.inputs import DocumentBatch
from remapcli.modeling.dropout import apply_dropout
from remapcli.modeling.segments import compute_segment_logsumexp, compute_segment_max

ATTENTION_HEAD_COUNT = 4
ATTENTION_HEAD_SIZE = 16
MAX_ATTENTION_ELEMENTS = 2**22  # mention pairs times tokens, in one chunk
MAX_RELATIVE_POSITION = int(BUCKET_BOUNDARIES[-1])  # All greater distances share its bucket.
DROPOUT_RATE = 0.2
INITIAL_BIAS = -4.0  # Few candidate pairs are related.


class LinearScorer(nn.Module):
    """The paper's scorer: one linear layer over the max-pooled mentions of the head and of the tail."""

    def __init__(self, token_size: int, mention_size: int, hidden_size: int, relation_count: int) -> None:
        super().__init__()
        self.out = nn.Linear(2 * mention_size, relation_count)
        nn.init.constant_(self.out.bias, INITIAL_BIAS)

    def forward(self, batch: DocumentBatch, token_states: Tensor, graph_token_states: Tensor) -> Tensor:
        """Return [mention pairs, 2 * mention_size]: the embeddings of the two mentions."""
        mention_embeddings = _embed_mentions(batch, token_states, graph_token_states)
        return torch.cat(_gather_mention_pairs(batch, mention_embeddings, mention_embeddings), 1)

    def pool_outputs(self, outputs: Tensor, pair_indices: Tensor, pair_count: int) -> Tensor:
        """Return logits [pair_count, relations] from the element-wise maximum over each pair's outputs."""
        return self.out(compute_segment_max(outputs, pair_indices, pair_count))


class BiaffineScorer(nn.Module):
    """BRAN's scorer: a biaffine score for each mention pair, pooled by log-sum-exp."""

    def __init__(self, token_size: int, mention_size: int, hidden_size: int, relation_count: int) -> None:
        super().__init__()
        self.head = _create_mlp(mention_size, hidden_size)
        self.tail = _create_mlp(mention_size, hidden_size)
        self.relations = nn.Parameter(torch.randn(hidden_size, relation_count * hidden_size) / hidden_size)
        self.bias = nn.Parameter(torch.full((relation_count,), INITIAL_BIAS))

    def forward(self, batch: DocumentBatch, token_states: Tensor, graph_token_states: Tensor) -> Tensor:
        """Return scores [mention pairs, relations]."""
        mention_embeddings = _embed_mentions(batch, token_states, graph_token_states)
        heads = self.head(mention_embeddings) @ self.relations
        tails = self.tail(mention_embeddings)
        scores = []
        for document, start in zip(batch.documents, batch.mention_offsets[:-1], strict=True):
            mention_count = len(document.mentions)
            end = start + mention_count
            # [head mentions, relations, tail mentions]
            all_scores = heads[start:end].view(mention_count, len(self.bias), -1) @ tails[start:end].T
            mention_pairs = document.mention_pairs
            flat_indices = (
                mention_pairs.head_mentions.astype(int) * mention_count + mention_pairs.tail_mentions
            )
            flat_scores = all_scores.transpose(1, 2).flatten(0, 1)
            scores.append(flat_scores.index_select(0, batch.inputs.device.to_tensor(flat_indices)))
        return torch.cat(scores).float() + self.bias

    def pool_outputs(self, outputs: Tensor, pair_indices: Tensor, pair_count: int) -> Tensor:
        """Return logits [pair_count, relations]: the log-sum-exp of each pair's scores."""
        return compute_segment_logsumexp(outputs, pair_indices, pair_count)


class ContextScorer(nn.Module):
    """Scores two mentions with the tokens that both attend to and the tokens between them.

    Each relation's score is relative to a learned threshold score, as in ATLOP's adaptive thresholding.
    """

    def __init__(self, token_size: int, mention_size: int, hidden_size: int, relation_count: int) -> None:
        super().__init__()
        # Four projections: the mention as head and as tail, then its concept as head and as tail.
        self.mention = nn.Linear(mention_size, 4 * hidden_size)
        self.query = nn.Linear(mention_size, ATTENTION_HEAD_COUNT * ATTENTION_HEAD_SIZE)
        self.key = nn.Linear(token_size, ATTENTION_HEAD_COUNT * ATTENTION_HEAD_SIZE)
        # Two projections: the token as attended context, and as part of the gap between two mentions.
        self.value = nn.Linear(token_size, 2 * hidden_size)
        position_buckets = bucketize_values(np.arange(-MAX_RELATIVE_POSITION, MAX_RELATIVE_POSITION + 1))
        self.register_buffer("position_buckets", torch.from_numpy(position_buckets), persistent=False)
        # The attention bias [heads, buckets] of relative positions, which initially decays with distance.
        bucket_distances = (torch.arange(BUCKET_COUNT) - ZERO_BUCKET).abs().float()
        self.nearness = nn.Parameter(
            -bucket_distances * torch.linspace(0.2, 0.8, ATTENTION_HEAD_COUNT)[:, None]
        )
        # An embedding for each bucket of each mention pair feature.
        self.traits = nn.Parameter(torch.randn(FEATURE_COUNT * BUCKET_COUNT, hidden_size) * 0.05)
        self.gates = nn.Linear(hidden_size, 2 * hidden_size)
        self.out = nn.Linear(2 * hidden_size, 1 + relation_count)
        nn.init.constant_(self.out.bias[1:], INITIAL_BIAS)

    def forward(self, batch: DocumentBatch, token_states: Tensor, graph_token_states: Tensor) -> Tensor:
        """Return [mention pairs, 1 + relations]: the threshold score, then the score of each relation."""
        device = batch.inputs.device
        dropout_rate = DROPOUT_RATE if self.training else 0.0
        mention_embeddings = apply_dropout(
            _embed_mentions(batch, token_states, graph_token_states), dropout_rate
        )
        mention_states, concept_inputs = self.mention(mention_embeddings).chunk(2, 1)
        concept_indices = device.to_tensor(batch.mentions.concept_indices)
        concept_states = compute_segment_max(concept_inputs, concept_indices, batch.concept_count)
        mention_states = mention_states + concept_states.index_select(0, concept_indices)
        heads, tails = _gather_mention_pairs(batch, *mention_states.chunk(2, 1))

        context_values, gap_values = self.value(token_states).chunk(2, 1)
        feature_buckets = device.to_tensor(batch.mention_pair_features.astype(int))
        feature_embeddings = F.one_hot(feature_buckets, BUCKET_COUNT).flatten(1).to(heads.dtype) @ self.traits
        attended_context = self._pool_context(batch, mention_embeddings, token_states, context_values)
        context = attended_context + _average_gaps(batch, gap_values) + feature_embeddings

        head_gates, tail_gates = self.gates(F.gelu(context)).chunk(2, 1)
        additive_states = F.gelu(heads + tails + context)
        multiplicative_states = (heads + head_gates).tanh() * (tails + tail_gates).tanh()
        hidden = torch.cat([additive_states, multiplicative_states], 1)
        return self.out(apply_dropout(hidden, dropout_rate)).float()

    def pool_outputs(self, outputs: Tensor, pair_indices: Tensor, pair_count: int) -> Tensor:
        """Return logits [pair_count, relations]: the log-sum-exp of the margins over the threshold."""
        relation_scores = outputs[:, 1:]
        threshold_scores = outputs[:, :1]
        return compute_segment_logsumexp(relation_scores - threshold_scores, pair_indices, pair_count)

    def _pool_context(
        self, batch: DocumentBatch, mention_embeddings: Tensor, token_states: Tensor, values: Tensor
    ) -> Tensor:
        """Apply ATLOP's local context pooling, with separate attention heads that span all windows."""
        device = batch.inputs.device
        queries = _split_attention_heads(self.query(mention_embeddings))
        keys = _split_attention_heads(self.key(token_states))
        position_bias = self.nearness.index_select(1, self.get_buffer("position_buckets"))
        contexts = []
        for index, document in enumerate(batch.documents):
            tokens = slice(batch.token_offsets[index], batch.token_offsets[index + 1])
            mention_pairs = document.mention_pairs
            chunk_count = 1 + len(mention_pairs) * document.token_count // MAX_ATTENTION_ELEMENTS
            # Gradient checkpointing bounds the memory that a long document's chunks need.
            attend = (
                partial(checkpoint, _attend_jointly, use_reentrant=False)
                if chunk_count > 1
                else _attend_jointly
            )
            heads_and_tails = np.stack([mention_pairs.head_mentions, mention_pairs.tail_mentions])
            for chunk in np.array_split(heads_and_tails, chunk_count, axis=1):
                mention_indices, query_indices = np.unique(chunk.ravel(), return_inverse=True)
                contexts.append(
                    attend(
                        queries.index_select(
                            1, device.to_tensor(mention_indices + batch.mention_offsets[index])
                        ),
                        keys[:, tokens],
                        values[tokens],
                        position_bias,
                        device.to_tensor(document.mentions.first_tokens[mention_indices, None]),
                        device.to_tensor(query_indices),
                    )
                )
        return torch.cat(contexts)


SCORERS: dict[str, type[LinearScorer | BiaffineScorer | ContextScorer]] = {
    "linear": LinearScorer,
    "biaffine": BiaffineScorer,
    "context": ContextScorer,
}


def _create_mlp(input_size: int, hidden_size: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(input_size, hidden_size), nn.ReLU(), nn.Linear(hidden_size, hidden_size))


def _embed_mentions(batch: DocumentBatch, token_states: Tensor, graph_token_states: Tensor) -> Tensor:
    """Max-pool the token states of each mention, and append the state of its graph token if it has one."""
    device = batch.inputs.device
    mentions = batch.mentions
    lengths = mentions.last_tokens - mentions.first_tokens + 1
    token_indices = device.to_tensor(concatenate_ranges(mentions.first_tokens, lengths))
    mention_indices = device.to_tensor(np.repeat(np.arange(len(mentions)), lengths))
    embeddings = compute_segment_max(
        token_states.index_select(0, token_indices), mention_indices, len(mentions)
    )
    return torch.cat([embeddings, graph_token_states], 1) if len(graph_token_states) else embeddings


def _gather_mention_pairs(
    batch: DocumentBatch, head_states: Tensor, tail_states: Tensor
) -> tuple[Tensor, Tensor]:
    """Select each mention pair's head and tail from tensors with one row for each mention."""
    device = batch.inputs.device
    return (
        head_states.index_select(0, device.to_tensor(batch.mention_pairs.head_mentions)),
        tail_states.index_select(0, device.to_tensor(batch.mention_pairs.tail_mentions)),
    )


def _average_gaps(batch: DocumentBatch, values: Tensor) -> Tensor:
    """Average `values` over the tokens between the mentions of each mention pair. An empty gap gives zero."""
    device = batch.inputs.device
    mentions = batch.mentions
    heads = batch.mention_pairs.head_mentions
    tails = batch.mention_pairs.tail_mentions
    starts = np.minimum(mentions.last_tokens[heads], mentions.last_tokens[tails]) + 1
    ends = np.maximum(mentions.first_tokens[heads], mentions.first_tokens[tails]).clip(min=starts)
    lengths = device.to_tensor((ends - starts).clip(min=1).astype(np.float32))[:, None]
    prefix_sums = F.pad(values.float().cumsum(0), (0, 0, 1, 0))
    sums = prefix_sums.index_select(0, device.to_tensor(ends)) - prefix_sums.index_select(
        0, device.to_tensor(starts)
    )
    return (sums / lengths).to(values.dtype)


def _split_attention_heads(states: Tensor) -> Tensor:
    """Reshape [rows, heads * head size] to [heads, rows, head size]."""
    return states.unflatten(1, (ATTENTION_HEAD_COUNT, -1)).transpose(0, 1)


def _attend_jointly(
    queries: Tensor,
    keys: Tensor,
    values: Tensor,
    position_bias: Tensor,
    query_positions: Tensor,
    query_indices: Tensor,
) -> Tensor:
    """Average `values` for each mention pair, weighted by the product of its two mentions' attention.

    Args:
        queries: [heads, mentions, head size].
        keys: [heads, tokens, head size].
        values: [tokens, hidden_size].
        position_bias: [heads, 2 * MAX_RELATIVE_POSITION + 1].
        query_positions: [mentions, 1], the first token of each mention.
        query_indices: [2 * mention pairs], into `queries`: all head mentions, then all tail mentions.
    """
    relative_positions = torch.arange(len(values), device=values.device) - query_positions
    bias_indices = (
        relative_positions.clamp(-MAX_RELATIVE_POSITION, MAX_RELATIVE_POSITION) + MAX_RELATIVE_POSITION
    )
    scores = (queries @ keys.transpose(1, 2)).float() / ATTENTION_HEAD_SIZE**0.5
    scores = scores + position_bias.index_select(1, bias_indices.flatten()).view_as(scores)
    attention = scores.softmax(2).transpose(0, 1).to(values.dtype).contiguous()  # [mentions, heads, tokens]
    head_attention, tail_attention = attention.index_select(0, query_indices).chunk(2)
    joint_attention = (head_attention * tail_attention).sum(1)
    return joint_attention @ values / (joint_attention.sum(1, keepdim=True) + 1e-12)
