"""The text encoder: a transformer over marked sentences, and attention over each bag (equations 5 and 6)."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from remapcli.levels.bag.model.entity_markers import MARKER_ROLE_COUNT, MarkedSentences
from remapcli.modeling.bert import is_plain_bert, run_packed_bert
from remapcli.modeling.device import Device
from remapcli.modeling.encoding import MAX_CPU_TOKENS, MAX_GPU_TOKENS, run_transformer, split_into_chunks
from remapcli.modeling.segments import compute_segment_softmax


@dataclass(frozen=True)
class TextBatch:
    """Sentences in descending order of length, in chunks that are each padded to their longest sentence."""

    token_ids: Tensor  # the token ids of the flattened, concatenated chunks; entity markers are negative
    masks: list[Tensor]  # [sentences, length] for each chunk
    marker_positions: Tensor  # [sentences, 2]: of the head's and the tail's opening marker
    pair_indices: Tensor  # [sentences]: the index of each sentence's pair
    pair_count: int  # the number of pairs, including those without a sentence
    original_indices: np.ndarray  # [sentences]: each sentence's index before sorting

    @classmethod
    def from_sentences(
        cls,
        sentences: MarkedSentences,
        sentence_indices: np.ndarray,
        marker_positions: np.ndarray,
        pair_indices: np.ndarray,
        pair_count: int,
        device: Device,
    ) -> Self:
        """Build a batch of `sentence_indices`. `marker_positions` and `pair_indices` are parallel to it."""
        lengths = sentences.offsets[sentence_indices + 1] - sentences.offsets[sentence_indices]
        order = np.argsort(-lengths, kind="stable")
        lengths = lengths[order]
        offsets = sentences.offsets[sentence_indices[order]]
        chunk_ids = [np.zeros(0, np.int64)]
        masks = []
        for chunk in split_into_chunks(lengths, device):
            token_positions = np.arange(lengths[chunk.start])
            mask = token_positions < lengths[chunk, None]
            # Multiplying by the mask gives padding a valid index, and then the id 0.
            token_indices = (offsets[chunk, None] + token_positions) * mask
            chunk_ids.append((sentences.ids[token_indices] * mask).ravel())
            masks.append(device.to_tensor(mask))
        return cls(
            device.to_tensor(np.concatenate(chunk_ids)),
            masks,
            device.to_tensor(marker_positions[order]),
            device.to_tensor(pair_indices[order]),
            pair_count,
            order,
        )


class TextEncoder(nn.Module):
    """A transformer with typed entity markers, and attention over the sentences of each bag."""

    def __init__(self, transformer: Any, type_count: int, output_size: int, *, dropout: bool) -> None:
        super().__init__()
        self.transformer = transformer
        self.uses_dropout = dropout
        hidden_size = transformer.config.hidden_size
        word_embeddings = transformer.get_input_embeddings().weight
        # All markers of a role have the same initial value, so a rare semantic type starts like a common one.
        role_embeddings = (
            torch.randn(MARKER_ROLE_COUNT, word_embeddings.shape[1]) * word_embeddings.detach().std().cpu()
        )
        self.markers = nn.Parameter(role_embeddings.repeat(type_count, 1))
        self.attention = nn.Parameter(torch.zeros(2, hidden_size))  # ω for heads and for tails
        self.project = nn.Linear(hidden_size, output_size)

    def train(self, mode: bool = True) -> Self:
        """Set the training mode. Without dropout, the transformer stays in evaluation mode."""
        super().train(mode)
        self.transformer.train(mode and self.uses_dropout)
        return self

    def forward(self, batch: TextBatch, *, by_concept: bool) -> tuple[Tensor, Tensor]:
        """Return each sentence's two concept vectors, and its attention weight within its bag.

        The vectors are [sentences, 2, output size]. The weights are [sentences, 1] or, with `by_concept`,
        [sentences, 2 concepts, 2 roles, 1] as in equation 5.
        """
        states = self.encode_markers(batch)
        with torch.autocast(states.device.type, enabled=False):
            scores = states.tanh() @ self.attention.T
            if by_concept:
                weights = compute_segment_softmax(
                    scores.flatten(1), batch.pair_indices, batch.pair_count
                ).view(-1, 2, 2, 1)
            else:
                weights = compute_segment_softmax(
                    scores[..., 0].sum(1, keepdim=True), batch.pair_indices, batch.pair_count
                )
            return self.project(states), weights

    def encode_markers(self, batch: TextBatch) -> Tensor:
        """Return the transformer's outputs at the marker positions, [sentences, 2, hidden]."""
        embeddings = self._embed_tokens(batch.token_ids)
        mask_groups = _group_chunks(batch.masks, MAX_CPU_TOKENS if embeddings.is_cpu else MAX_GPU_TOKENS)
        embedding_groups = embeddings.split([sum(mask.numel() for mask in masks) for masks in mask_groups])
        position_groups = batch.marker_positions.split([sum(map(len, masks)) for masks in mask_groups])
        run_encoder = run_packed_bert if is_plain_bert(self.transformer) else run_transformer
        outputs = [embeddings.new_zeros(0, 2, self.attention.shape[1])]  # A batch may have no sentences.
        for inputs, masks, positions in zip(embedding_groups, mask_groups, position_groups, strict=True):
            outputs.append(run_encoder(self.transformer, inputs, masks, positions).float())
        return torch.cat(outputs)

    def _embed_tokens(self, token_ids: Tensor) -> Tensor:
        table = self.transformer.get_input_embeddings()
        # On a GPU a dense gradient is cheap, and a sparse one makes the host wait for its size.
        words = F.embedding(token_ids.clamp(min=0), table.weight, table.padding_idx, sparse=token_ids.is_cpu)
        markers = self.markers.index_select(0, (-1 - token_ids).clamp(min=0))
        return torch.where(token_ids[:, None] < 0, markers, words)


def _group_chunks(masks: list[Tensor], max_tokens: int) -> list[list[Tensor]]:
    """Group the masks of consecutive chunks into forward passes of at most `max_tokens` tokens."""
    groups: list[list[Tensor]] = []
    token_count = 0
    for mask in masks:
        if not groups or token_count + mask.numel() > max_tokens:
            groups.append([])
            token_count = 0
        groups[-1].append(mask)
        token_count += mask.numel()
    return groups
