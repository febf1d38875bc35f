"""Running the transformer over a batch's windows. Each document is encoded once for all its pairs.

The input embeddings of a batch form one table: its tokens, [CLS], [SEP], and then any graph tokens.
"""

from itertools import pairwise
from typing import Any, NamedTuple, Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from remapcli.levels.document.model.inputs import SPECIAL_TOKEN_COUNT, DocumentBatch
from remapcli.levels.document.model.tokenization import NO_TYPE_ID, RESERVED_TYPE_COUNT
from remapcli.modeling.bert import is_plain_bert, run_packed_bert
from remapcli.modeling.encoding import run_transformer, split_into_chunks


class WindowLayout(NamedTuple):
    """A batch's windows, padded within chunks of similar length and flattened."""

    embedding_indices: np.ndarray  # [positions], into the table of input embeddings
    position_ids: np.ndarray  # [positions]
    attention_masks: list[np.ndarray]  # [windows, length] for each chunk


class _Window(NamedTuple):
    embedding_indices: np.ndarray
    position_ids: np.ndarray


class DocumentEncoder(nn.Module):
    """A transformer whose inputs may include mention type embeddings and graph tokens."""

    def __init__(
        self, transformer: Any, type_count: int, *, use_type_embeddings: bool, use_dropout: bool
    ) -> None:
        super().__init__()
        self.transformer = transformer
        self.use_dropout = use_dropout
        word_embeddings = transformer.get_input_embeddings().weight
        # Sampled even if unused, so that the initialisation of later modules does not depend on the setting.
        type_embeddings = torch.randn(RESERVED_TYPE_COUNT + type_count, word_embeddings.shape[1])
        type_embeddings = type_embeddings * word_embeddings.detach().std().cpu()
        self.marks = nn.Parameter(type_embeddings) if use_type_embeddings else None

    def train(self, mode: bool = True) -> Self:
        """Set the training mode. Without `use_dropout`, the transformer stays in evaluation mode."""
        super().train(mode)
        self.transformer.train(mode and self.use_dropout)
        return self

    def forward(self, batch: DocumentBatch, concept_embeddings: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the states of the tokens and of the graph tokens.

        Args:
            concept_embeddings: [concepts, embedding size]. If given, each mention adds its concept's row
                to its window as a graph token, with the position id of the mention's first token.
        """
        device = batch.inputs.device
        has_graph_tokens = concept_embeddings is not None
        embeddings = self._embed_tokens(batch)
        if concept_embeddings is not None:
            graph_tokens = concept_embeddings.index_select(
                0, device.to_tensor(batch.mentions.concept_indices)
            )
            embeddings = torch.cat([embeddings, graph_tokens])

        layout = build_window_layout(batch, has_graph_tokens)
        run_encoder = run_packed_bert if is_plain_bert(self.transformer) else run_transformer
        states = run_encoder(
            self.transformer,
            embeddings.index_select(0, device.to_tensor(layout.embedding_indices)),
            [device.to_tensor(mask) for mask in layout.attention_masks],
            None,
            device.to_tensor(layout.position_ids) if has_graph_tokens else None,
        )
        state_indices = np.zeros(len(embeddings), int)
        state_indices[layout.embedding_indices] = np.arange(len(layout.embedding_indices))
        states = states.index_select(0, device.to_tensor(state_indices))
        return states[: batch.token_count], states[batch.token_count + SPECIAL_TOKEN_COUNT :]

    def _embed_tokens(self, batch: DocumentBatch) -> Tensor:
        """Embed each token as the mean of its word pieces plus its type's embedding, then [CLS] and [SEP]."""
        device = batch.inputs.device
        tokenizer = batch.inputs.context.tokenizer
        token_widths = np.append(batch.token_widths, [1, 1])
        piece_ids = np.append(batch.piece_ids, [tokenizer.cls_token_id, tokenizer.sep_token_id])
        embeddings = F.embedding_bag(
            device.to_tensor(piece_ids),
            self.transformer.get_input_embeddings().weight,
            device.to_tensor(np.cumsum(token_widths) - token_widths),
            sparse=device.is_cpu,
        )
        if self.marks is None:
            return embeddings
        token_types = device.to_tensor(np.append(batch.token_types, [NO_TYPE_ID, NO_TYPE_ID]).astype(int))
        return embeddings + self.marks.index_select(0, token_types) * (token_types != NO_TYPE_ID)[:, None]


def build_window_layout(batch: DocumentBatch, has_graph_tokens: bool) -> WindowLayout:
    """Sort the windows of `batch` from longest to shortest, and pad them in chunks."""
    windows = _list_windows(batch, has_graph_tokens)
    windows.sort(key=lambda window: -len(window.position_ids))
    lengths = np.array([len(window.position_ids) for window in windows])
    attention_masks = [
        np.arange(lengths[chunk.start]) < lengths[chunk, None]
        for chunk in split_into_chunks(lengths, batch.inputs.device)
    ]
    is_token = np.concatenate([mask.ravel() for mask in attention_masks])
    sep_index = batch.token_count + 1
    embedding_indices = np.full(len(is_token), sep_index)  # Padding is masked, so any embedding will do.
    embedding_indices[is_token] = np.concatenate([window.embedding_indices for window in windows])
    position_ids = np.zeros(len(is_token), int)
    position_ids[is_token] = np.concatenate([window.position_ids for window in windows])
    return WindowLayout(embedding_indices, position_ids, attention_masks)


def _list_windows(batch: DocumentBatch, has_graph_tokens: bool) -> list[_Window]:
    """Return each window as [CLS], its tokens, [SEP], and the graph tokens of its mentions."""
    cls_index = batch.token_count
    sep_index = batch.token_count + 1
    first_graph_index = batch.token_count + SPECIAL_TOKEN_COUNT
    mention_starts = batch.mentions.first_tokens if has_graph_tokens else np.zeros(0, int)
    windows = []
    for document, token_offset in zip(batch.documents, batch.token_offsets[:-1], strict=True):
        for start, end in pairwise(document.window_offsets + token_offset):
            mention_indices = np.flatnonzero((mention_starts >= start) & (mention_starts < end))
            embedding_indices = np.concatenate(
                [[cls_index], np.arange(start, end), [sep_index], first_graph_index + mention_indices]
            )
            text_positions = np.arange(end - start + SPECIAL_TOKEN_COUNT)
            graph_positions = mention_starts[mention_indices] - start + 1
            windows.append(_Window(embedding_indices, np.append(text_positions, graph_positions)))
    return windows
