"""Text baselines that classify each sentence of a bag, and combine the results by voting or attention."""

from dataclasses import replace
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from remapcli.levels.bag.baselines.base import BaselineContext
from remapcli.levels.bag.baselines.voting import aggregate_votes
from remapcli.levels.bag.baselines.word2vec import WORD_EMBEDDING_SIZE, ensure_word_vectors
from remapcli.levels.bag.losses import compute_bag_loss, compute_cross_entropy
from remapcli.levels.bag.model.entity_markers import MARKER_ROLE_COUNT
from remapcli.levels.bag.model.inputs import ModelContext, PairBatch
from remapcli.levels.bag.model.network import BagNetwork
from remapcli.levels.bag.model.text_encoder import TextBatch, TextEncoder
from remapcli.modeling.dropout import apply_dropout
from remapcli.modeling.segments import compute_segment_softmax

MAX_DISTANCE = 30  # in tokens from a concept; larger distances share an embedding
POSITION_EMBEDDING_SIZE = 8
TOKEN_EMBEDDING_SIZE = WORD_EMBEDDING_SIZE + 2 * POSITION_EMBEDDING_SIZE


class TokenEmbedding(nn.Module):
    """Concatenates each token's word vector with embeddings of its distances from the two concepts."""

    def __init__(self, word_vectors: Tensor) -> None:
        super().__init__()
        marker_vectors = torch.randn(MARKER_ROLE_COUNT, WORD_EMBEDDING_SIZE) * word_vectors.std()
        self.words = nn.Parameter(torch.cat([marker_vectors, word_vectors]))
        self.places = nn.Embedding(2 * MAX_DISTANCE + 1, POSITION_EMBEDDING_SIZE)  # relative positions

    def forward(self, batch: TextBatch) -> list[Tensor]:
        """Return [sentences, tokens, TOKEN_EMBEDDING_SIZE] for each chunk, with zeros at the padding."""
        # Markers keep their role and lose their semantic type.
        word_indices = torch.where(
            batch.token_ids < 0,
            (-1 - batch.token_ids) % MARKER_ROLE_COUNT,
            batch.token_ids + MARKER_ROLE_COUNT,
        )
        embeddings = F.embedding(word_indices, self.words, sparse=True)
        word_chunks = embeddings.split([mask.numel() for mask in batch.masks])
        marker_chunks = batch.marker_positions.sort(1).values.split([len(mask) for mask in batch.masks])
        chunks = []
        for words, marker_positions, mask in zip(word_chunks, marker_chunks, batch.masks, strict=True):
            distances = torch.arange(mask.shape[1], device=mask.device)[:, None] - marker_positions[:, None]
            positions = self.places(distances.clamp(-MAX_DISTANCE, MAX_DISTANCE) + MAX_DISTANCE).flatten(2)
            chunks.append(torch.cat([words.view(*mask.shape, -1), positions], 2) * mask[..., None])
        return chunks


def _concatenate_chunks(chunks: list[Tensor]) -> Tensor:
    """Pad [sentences, tokens, size] chunks to the length of the first, the longest, and concatenate them."""
    max_length = chunks[0].shape[1]
    return torch.cat([F.pad(chunk, (0, 0, 0, max_length - chunk.shape[1])) for chunk in chunks])


def _build_token_mask(batch: TextBatch) -> Tensor:
    """Return [sentences, tokens, 1], false at the padding."""
    return _concatenate_chunks([mask[..., None] for mask in batch.masks])


class TextCNN(nn.Module):
    """A sentence encoder with convolutions of several widths and max pooling."""

    KERNEL_SIZES = (2, 3, 4, 5, 6, 7, 8, 10)
    FILTERS_PER_KERNEL_SIZE = 64
    DROPOUT_RATE = 0.25
    output_size = FILTERS_PER_KERNEL_SIZE * len(KERNEL_SIZES)

    def __init__(self, word_vectors: Tensor) -> None:
        super().__init__()
        self.tokens = TokenEmbedding(word_vectors)
        self.filters = nn.ModuleList(
            nn.Conv1d(TOKEN_EMBEDDING_SIZE, self.FILTERS_PER_KERNEL_SIZE, kernel_size)
            for kernel_size in self.KERNEL_SIZES
        )

    def forward(self, batch: TextBatch) -> Tensor:
        """Return sentence vectors [sentences, output_size]."""
        tokens = _concatenate_chunks(self.tokens(batch)).mT
        mask = _build_token_mask(batch).mT
        pooled = [
            (convolution(F.pad(tokens, (0, kernel_size - 1))).relu() * mask).amax(2)
            for convolution, kernel_size in zip(self.filters, self.KERNEL_SIZES, strict=True)
        ]
        return apply_dropout(torch.cat(pooled, 1), self.DROPOUT_RATE * self.training)


class BiGRU(nn.Module):
    """A sentence encoder with one bidirectional GRU layer and attention over the tokens."""

    HIDDEN_SIZE = 100
    DROPOUT_RATE = 0.5
    output_size = 2 * HIDDEN_SIZE

    def __init__(self, word_vectors: Tensor) -> None:
        super().__init__()
        self.tokens = TokenEmbedding(word_vectors)
        self.ahead = nn.GRU(TOKEN_EMBEDDING_SIZE, self.HIDDEN_SIZE, batch_first=True)  # left to right
        self.back = nn.GRU(TOKEN_EMBEDDING_SIZE, self.HIDDEN_SIZE, batch_first=True)  # right to left
        self.attention = nn.Linear(self.output_size, 1, bias=False)

    def forward(self, batch: TextBatch) -> Tensor:
        """Return sentence vectors [sentences, output_size]."""
        tokens = _concatenate_chunks(self.tokens(batch))
        mask = _build_token_mask(batch)
        # Each sentence is reversed within its own length, so that padding never comes first.
        lengths = mask.sum(1, keepdim=True)
        reversed_indices = (lengths - mask.new_ones(mask.shape).cumsum(1)).clamp(min=0)
        with torch.autocast(tokens.device.type, enabled=False):
            backward_states, _ = self.back(tokens.take_along_dim(reversed_indices, 1))
            backward_states = backward_states.take_along_dim(reversed_indices, 1)
            forward_states, _ = self.ahead(tokens)
            states = torch.cat([forward_states, backward_states], 2)
            weights = self.attention(states.tanh()).masked_fill(~mask, -torch.inf).softmax(1)
        return apply_dropout((weights * states).sum(1), self.DROPOUT_RATE * self.training)


class ClsEncoder(nn.Module):
    """A sentence encoder that returns the transformer's output at [CLS]."""

    def __init__(self, context: ModelContext, transformer: Any) -> None:
        super().__init__()
        self.output_size = transformer.config.hidden_size
        self.text = TextEncoder(
            transformer, context.resources.marker_type_count, 1, dropout=context.settings.text.dropout
        )

    def forward(self, batch: TextBatch) -> Tensor:
        """Return sentence vectors [sentences, output_size]."""
        cls_batch = replace(batch, marker_positions=torch.zeros_like(batch.marker_positions))
        return self.text.encode_markers(cls_batch)[:, 0]


class SentenceClassifier(BagNetwork):
    """A sentence encoder and a linear classifier, pooled over the bag by voting or by attention."""

    views = ("text",)

    def __init__(
        self, context: ModelContext, encoder: TextCNN | BiGRU | ClsEncoder, *, use_voting: bool
    ) -> None:
        super().__init__(context)
        self.encoder = encoder
        self.use_voting = use_voting
        self.classify = nn.Linear(encoder.output_size, len(context.schema))
        self.attention = nn.Parameter(torch.zeros(encoder.output_size, 1))

    def score_sentences(self, batch: TextBatch) -> tuple[Tensor, Tensor]:
        """Return each sentence's logits [sentences, relations] and attention score [sentences, 1]."""
        # The encoders reject an empty batch, so an empty [0, size] slice replaces their output.
        vectors = self.encoder(batch).float() if len(batch.pair_indices) else self.attention.T[:0]
        with torch.autocast(vectors.device.type, enabled=False):
            # The classifier predicts from the first mention to the second, whichever is the head.
            logits = self.classify(vectors)
            head_positions, tail_positions = batch.marker_positions.split(1, dim=1)
            logits = torch.where(head_positions < tail_positions, logits, logits[:, self.inverse_indices])
            return logits, vectors.tanh() @ self.attention

    def forward(self, batch: PairBatch) -> dict[str, Tensor]:
        """Return the text view's logits [pairs, relations]."""
        text = batch.text
        logits, attention_scores = self.score_sentences(text)
        if self.use_voting:
            return {"text": aggregate_votes(logits.sigmoid(), text.pair_indices, text.pair_count)}
        weighted_logits = (
            compute_segment_softmax(attention_scores, text.pair_indices, text.pair_count) * logits
        )
        return {
            "text": logits.new_zeros(text.pair_count, logits.shape[1]).index_add(
                0, text.pair_indices, weighted_logits
            )
        }


def _compute_sentence_loss(network: SentenceClassifier, batch: PairBatch, labels: Tensor) -> Tensor:
    """Return the mean cross-entropy of the sentences, each with its pair's labels."""
    logits, _ = network.score_sentences(batch.text)
    return compute_cross_entropy(logits, labels[batch.text.pair_indices]).mean()


def _train_from_word_vectors(
    context: BaselineContext, encoder_class: type[TextCNN | BiGRU], *, use_voting: bool
) -> BagNetwork:
    inputs = context.dataset.inputs
    word_vectors = ensure_word_vectors(inputs, context.checkpoint_paths["words"])
    network = SentenceClassifier(inputs.context, encoder_class(word_vectors), use_voting=use_voting)
    loss_function = _compute_sentence_loss if use_voting else compute_bag_loss
    return context.train_network(network, "text_baseline", loss_function)


def train_textcnn(context: BaselineContext) -> BagNetwork:
    """Train a TextCNN with majority voting."""
    return _train_from_word_vectors(context, TextCNN, use_voting=True)


def train_bigru(context: BaselineContext) -> BagNetwork:
    """Train a BiGRU with majority voting."""
    return _train_from_word_vectors(context, BiGRU, use_voting=True)


def train_bigru_attention(context: BaselineContext) -> BagNetwork:
    """Train a BiGRU with attention over the bag."""
    return _train_from_word_vectors(context, BiGRU, use_voting=False)


def train_cls_attention(context: BaselineContext) -> BagNetwork:
    """Fine-tune the transformer on its [CLS] outputs, with attention over the bag."""
    model_context = context.dataset.inputs.context
    network = SentenceClassifier(
        model_context, ClsEncoder(model_context, context.transformer), use_voting=False
    )
    return context.train_network(network, "text", compute_bag_loss)
