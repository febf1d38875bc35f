"""A faster forward pass over the weights of a transformers BertModel.

All chunks share each dense product, and the last layer is computed only at the output positions.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from remapcli.modeling.dropout import apply_dropout


def is_plain_bert(transformer: Any) -> bool:
    """Return whether `transformer` is a BERT encoder with absolute position embeddings."""
    config = transformer.config
    has_absolute_positions = getattr(config, "position_embedding_type", "absolute") == "absolute"
    return config.model_type == "bert" and has_absolute_positions and not config.is_decoder


def run_packed_bert(
    bert: Any,
    embeddings: Tensor,
    masks: list[Tensor],
    output_positions: Tensor | None,
    position_ids: Tensor | None = None,
) -> Tensor:
    """Compute what `run_transformer` does, for a model that satisfies `is_plain_bert`."""
    device = embeddings.device
    if position_ids is None:
        position_ids = torch.cat(
            [torch.arange(mask.shape[1], device=device).repeat(len(mask)) for mask in masks]
        )
    states = _embed_tokens(bert, embeddings, position_ids)
    return _run_layers_over_chunks(bert, states, masks, output_positions)


def _embed_tokens(bert: Any, embeddings: Tensor, position_ids: Tensor) -> Tensor:
    """Apply BERT's embedding layer to word embeddings, and cast the result to the autocast dtype."""
    device_type = embeddings.device.type
    is_autocast = torch.is_autocast_enabled(device_type)
    dtype = torch.get_autocast_dtype(device_type) if is_autocast else embeddings.dtype
    layer = bert.embeddings
    states = embeddings + layer.position_embeddings(position_ids) + layer.token_type_embeddings.weight[0]
    return apply_dropout(layer.LayerNorm(states).to(dtype), bert.config.hidden_dropout_prob * bert.training)


def _run_layers_over_chunks(
    bert: Any, states: Tensor, masks: list[Tensor], output_positions: Tensor | None
) -> Tensor:
    config = bert.config
    dtype = states.dtype
    hidden_dropout = config.hidden_dropout_prob * bert.training
    attention_dropout = config.attention_probs_dropout_prob * bert.training
    head_shape = (config.num_attention_heads, config.hidden_size // config.num_attention_heads)
    biases = [torch.where(mask, 0, -torch.inf).to(dtype)[:, None, None] for mask in masks]

    def split_heads(projected: Tensor, sequence_length: int | None = None) -> list[Tensor]:
        """Return [sequences, heads, length, head size] for each chunk."""
        chunks = projected.split([len(mask) * (sequence_length or mask.shape[1]) for mask in masks])
        return [
            chunk.view(len(mask), -1, *head_shape).transpose(1, 2)
            for chunk, mask in zip(chunks, masks, strict=True)
        ]

    def add_and_normalize(block: Any, inputs: Tensor, residual: Tensor) -> Tensor:
        return block.LayerNorm(apply_dropout(block.dense(inputs), hidden_dropout) + residual).to(dtype)

    for layer in bert.encoder.layer:
        attention = layer.attention.self
        keys = split_heads(attention.key(states))
        values = split_heads(attention.value(states))
        query_length = None
        if output_positions is not None and layer is bert.encoder.layer[-1]:
            states = states.index_select(0, _get_token_indices(masks, output_positions))
            query_length = output_positions.shape[1]
        queries = split_heads(attention.query(states), query_length)
        contexts = [
            _compute_attention(query, key, value, bias, attention_dropout)
            for query, key, value, bias in zip(queries, keys, values, biases, strict=True)
        ]
        states = add_and_normalize(layer.attention.output, torch.cat(contexts), states)
        states = add_and_normalize(layer.output, layer.intermediate(states), states)
    return states if output_positions is None else states.unflatten(0, output_positions.shape)


def _get_token_indices(masks: list[Tensor], positions: Tensor) -> Tensor:
    """Convert positions within each sequence to flat indices into the concatenated chunks."""
    lengths = torch.cat([positions.new_full((len(mask),), mask.shape[1]) for mask in masks])
    offsets = lengths.cumsum(0) - lengths
    return (offsets[:, None] + positions).flatten()


def _compute_attention(
    query: Tensor, key: Tensor, value: Tensor, bias: Tensor, dropout_rate: float
) -> Tensor:
    """Compute one chunk's attention output, [tokens, hidden]."""
    if query.is_cpu and query.requires_grad:  # The fused kernel's backward pass is slow on a CPU.
        scores = (query * query.shape[3] ** -0.5) @ key.transpose(2, 3) + bias
        context = apply_dropout(scores.softmax(3), dropout_rate) @ value
    else:
        context = F.scaled_dot_product_attention(query, key, value, bias, dropout_rate)
    return context.transpose(1, 2).flatten(2).flatten(0, 1)
