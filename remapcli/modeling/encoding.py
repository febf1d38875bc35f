"""Running a transformer over chunks: groups of sequences of similar length, each padded to its longest."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from remapcli.modeling.device import Device

# The maximum number of tokens in one forward pass, and of padding tokens in one chunk.
MAX_CPU_TOKENS = 4096
MAX_CPU_PADDING = 96
MAX_GPU_TOKENS = 32768
MAX_GPU_PADDING = 8192


def split_into_chunks(lengths: np.ndarray, device: Device) -> list[slice]:
    """Split sequences, whose `lengths` are in descending order, into chunks that need little padding."""
    max_tokens = MAX_CPU_TOKENS if device.is_cpu else MAX_GPU_TOKENS
    max_padding = MAX_CPU_PADDING if device.is_cpu else MAX_GPU_PADDING
    chunks = []
    start = 0
    while start < len(lengths):
        padded_length = lengths[start]
        max_size = max(1, max_tokens // padded_length)
        cumulative_padding = np.cumsum(padded_length - lengths[start : start + max_size])
        size = int(np.searchsorted(cumulative_padding, max_padding, "right"))
        chunks.append(slice(start, start + size))
        start += size
    return chunks


def run_transformer(
    transformer: Any,
    embeddings: Tensor,
    masks: list[Tensor],
    output_positions: Tensor | None,
    position_ids: Tensor | None = None,
) -> Tensor:
    """Run the transformer's own forward pass over each chunk.

    Args:
        transformer: A transformers encoder.
        embeddings: Word embeddings [tokens, hidden] of the flattened, concatenated chunks, with padding.
        masks: The attention mask [sequences, length] of each chunk.
        output_positions: The two positions of each sequence whose outputs are returned, [sequences, 2].
        position_ids: [tokens], if they are not 0, 1, 2, ... in each sequence.

    Returns:
        [sequences, 2, hidden], or [tokens, hidden] if `output_positions` is None.
    """
    if position_ids is not None:  # RoBERTa's position ids start after its padding index.
        position_ids = position_ids + getattr(transformer.embeddings, "padding_idx", -1) + 1
    outputs = []
    token_offset = 0
    sequence_offset = 0
    for mask in masks:
        tokens = slice(token_offset, token_offset + mask.numel())
        arguments = {"inputs_embeds": embeddings[tokens].view(*mask.shape, -1), "attention_mask": mask}
        if position_ids is not None:
            arguments["position_ids"] = position_ids[tokens].view(mask.shape)
        states = transformer(**arguments)[0]
        if output_positions is None:
            outputs.append(states.flatten(0, 1))
        else:
            positions = output_positions[sequence_offset : sequence_offset + len(mask)]
            outputs.append(states.gather(1, positions[..., None].expand(-1, -1, states.shape[2])))
        token_offset += mask.numel()
        sequence_offset += len(mask)
    return torch.cat(outputs)
