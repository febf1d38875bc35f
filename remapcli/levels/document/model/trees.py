"""Gradient-boosted trees over the positions of a pair's mentions and the words around them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from scipy.sparse import csr_matrix, hstack

from remapcli.core.arrays import concatenate_ranges
from remapcli.levels.document.model.inputs import DocumentBatch
from remapcli.levels.document.model.mentions import MentionPairs
from remapcli.levels.document.model.tokenization import NO_TYPE_ID

if TYPE_CHECKING:
    from lightgbm import Booster

NARROW_CONTEXT_TOKENS = 3
WIDE_CONTEXT_TOKENS = 10
MAX_MENTION_PAIRS = 16  # Only a pair's nearest mention pairs supply word features.
UNTRAINED_LOGIT = -8.0  # for a relation with no true training label


class _Region(NamedTuple):
    """One slice of `word_ids` for each mention pair."""

    word_ids: np.ndarray
    starts: np.ndarray
    ends: np.ndarray
    is_enabled: np.ndarray | bool = True


@dataclass(frozen=True)
class DocumentTrees:
    """One booster for each directed relation that has a true training label."""

    word_columns: np.ndarray  # the columns of `extract_word_features` that training selected
    boosters: dict[str, Booster]  # by relation index

    def compute_logits(self, batch: DocumentBatch) -> np.ndarray:
        """Return logits [pairs, relations], with NaN where the relation does not accept the pair's types."""
        features = combine_features(
            extract_position_features(batch), extract_word_features(batch), self.word_columns
        )
        type_mask = batch.type_mask
        logits = np.where(type_mask, UNTRAINED_LOGIT, np.nan)
        for name, booster in self.boosters.items():
            relation_index = int(name)
            pair_indices = np.flatnonzero(type_mask[:, relation_index])
            if len(pair_indices):
                logits[pair_indices, relation_index] = booster.predict(features[pair_indices], raw_score=True)
        return logits


def extract_position_features(batch: DocumentBatch) -> csr_matrix:
    """Return the features of each pair's nearest mention pair, and their minimum and maximum over all."""
    features = batch.mention_pair_features
    pair_starts = np.searchsorted(batch.mention_pairs.pair_indices, np.arange(len(batch.pairs)))
    minima = np.minimum.reduceat(features, pair_starts)
    maxima = np.maximum.reduceat(features, pair_starts)
    return csr_matrix(np.hstack([features[pair_starts], minima, maxima]))


def extract_word_features(batch: DocumentBatch) -> csr_matrix:
    """Return [pairs, regions * vocabulary]: whether each word occurs in each region around the mentions."""
    vocabulary_size = len(batch.inputs.context.tokenizer)
    is_nearest = batch.mention_pairs.compute_distance_ranks() < MAX_MENTION_PAIRS
    mention_pairs = batch.mention_pairs.select_rows(is_nearest)
    regions = _list_regions(batch, mention_pairs, vocabulary_size)
    row_parts = []
    column_parts = []
    for region_index, region in enumerate(regions):
        lengths = (region.ends - region.starts).clip(min=0) * region.is_enabled
        word_ids = region.word_ids[concatenate_ranges(region.starts, lengths)]
        row_parts.append(np.repeat(mention_pairs.pair_indices, lengths))
        column_parts.append(word_ids + region_index * vocabulary_size)
    rows = np.concatenate(row_parts)
    columns = np.concatenate(column_parts)
    shape = (len(batch.pairs), len(regions) * vocabulary_size)
    return csr_matrix((np.ones(len(rows), bool), (rows, columns)), shape)


def combine_features(
    position_features: csr_matrix, word_features: csr_matrix, word_columns: np.ndarray
) -> csr_matrix:
    """Return the boosters' input: `position_features`, and the `word_columns` of `word_features`."""
    return hstack([position_features, word_features[:, word_columns]], "csr", np.float32)


def _list_regions(batch: DocumentBatch, mention_pairs: MentionPairs, vocabulary_size: int) -> list[_Region]:
    """Return each mention, its narrow context and, within one sentence, its wide context and the gap."""
    piece_ids = batch.piece_ids
    piece_offsets = np.append(0, np.cumsum(batch.token_widths))
    token_types = batch.token_types.astype(int)
    # As context, a mention is represented by its type, which takes an id from the end of the vocabulary.
    token_ids = np.where(
        token_types == NO_TYPE_ID, piece_ids[piece_offsets[:-1]], vocabulary_size - token_types
    )

    mentions = batch.mentions
    heads = mention_pairs.head_mentions
    tails = mention_pairs.tail_mentions
    head_starts = mentions.first_tokens[heads]
    head_ends = mentions.last_tokens[heads] + 1
    tail_starts = mentions.first_tokens[tails]
    tail_ends = mentions.last_tokens[tails] + 1
    shares_sentence = mentions.sentence_indices[heads] == mentions.sentence_indices[tails]
    document_indices = np.searchsorted(batch.pair_offsets, mention_pairs.pair_indices, "right") - 1
    document_starts = batch.token_offsets[document_indices]
    document_ends = batch.token_offsets[document_indices + 1]

    def pad_span(starts: np.ndarray, ends: np.ndarray, padding: int) -> tuple[np.ndarray, np.ndarray]:
        return np.maximum(starts - padding, document_starts), np.minimum(ends + padding, document_ends)

    return [
        _Region(piece_ids, piece_offsets[head_starts], piece_offsets[head_ends]),
        _Region(piece_ids, piece_offsets[tail_starts], piece_offsets[tail_ends]),
        _Region(token_ids, *pad_span(head_starts, head_ends, NARROW_CONTEXT_TOKENS)),
        _Region(token_ids, *pad_span(tail_starts, tail_ends, NARROW_CONTEXT_TOKENS)),
        _Region(token_ids, *pad_span(head_starts, head_ends, WIDE_CONTEXT_TOKENS), shares_sentence),
        _Region(token_ids, *pad_span(tail_starts, tail_ends, WIDE_CONTEXT_TOKENS), shares_sentence),
        _Region(token_ids, head_ends, tail_starts, shares_sentence),
        _Region(token_ids, tail_ends, head_starts, shares_sentence),
    ]
