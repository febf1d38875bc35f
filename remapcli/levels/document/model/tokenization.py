"""Converting a document to arrays: its tokens and windows, its candidate pairs, and their mention pairs."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from remapcli.core.relations import Schema
from remapcli.core.settings import DocumentSettings
from remapcli.levels.document.model.features import compute_mention_pair_features
from remapcli.levels.document.model.mentions import MentionPairs, Mentions

NO_TYPE_ID = 0  # a token outside every mention
UNKNOWN_TYPE_ID = 1  # a type that the training documents lack
RESERVED_TYPE_COUNT = 2


@dataclass(frozen=True)
class TokenizedDocument:
    """One document as arrays.

    A *token* takes one position in the encoder. It is a word piece or, with `documents.collapse`, all the
    word pieces of a mention.
    """

    piece_ids: np.ndarray  # [word pieces]
    token_widths: np.ndarray  # [tokens], in word pieces
    token_types: np.ndarray  # [tokens]: the type id of the enclosing mention
    window_offsets: np.ndarray  # [windows + 1], in tokens
    concepts: list[str]
    mentions: Mentions
    mention_rows: np.ndarray  # [mentions], into the document's `mentions` column, which has unlinked ones too
    pairs: np.ndarray  # [pairs, 2]: the indices in `concepts` of each candidate pair's head and tail
    type_mask: np.ndarray  # [pairs, relations]: whether the relation accepts the types of the pair
    mention_pairs: MentionPairs
    mention_pair_features: np.ndarray  # [mention pairs, FEATURE_COUNT]

    @property
    def token_count(self) -> int:
        """The number of tokens, excluding special tokens."""
        return len(self.token_widths)


class DocumentTokenizer:
    """Converts rows of the `examples` table to `TokenizedDocument`s."""

    def __init__(
        self,
        tokenizer: Any,
        schema: Schema,
        semantic_types: Sequence[str],
        settings: DocumentSettings,
        max_window_tokens: int,
    ) -> None:
        self._tokenizer = tokenizer
        self._settings = settings
        self._max_window_tokens = max_window_tokens
        self._type_ids = {name: type_id for type_id, name in enumerate(semantic_types, RESERVED_TYPE_COUNT)}
        self._relation_count = len(schema)

        @cache
        def match_relations(head_types: frozenset[str], tail_types: frozenset[str]) -> list[bool]:
            return [relation.accepts_types(head_types, tail_types) for relation in schema.directed_relations]

        self._match_relations = match_relations

    def tokenize_documents(self, documents: Sequence[Mapping[str, Any]]) -> list[TokenizedDocument]:
        """Tokenize `documents`, each of which has `text`, `sentences` and `mentions`."""
        if not documents:
            return []
        encodings = self._tokenizer(
            [document["text"] for document in documents],
            add_special_tokens=False,
            split_special_tokens=True,
            return_offsets_mapping=True,
            verbose=False,
        )
        # A text that yields no word piece still needs one token.
        piece_ids = (ids or [self._tokenizer.sep_token_id] for ids in encodings["input_ids"])
        piece_spans = (np.array(spans or [(0, 0)]) for spans in encodings["offset_mapping"])
        return list(map(self._build_document, documents, piece_ids, piece_spans, strict=True))

    def _build_document(
        self, document: Mapping[str, Any], piece_ids: list[int], piece_spans: np.ndarray
    ) -> TokenizedDocument:
        annotations = document["mentions"]
        starts = np.array([annotation["start"] for annotation in annotations], int)
        ends = np.array([annotation["end"] for annotation in annotations], int)
        piece_starts, piece_ends = piece_spans.T
        first_pieces = _locate_pieces(piece_ends, starts)
        last_pieces = np.maximum(first_pieces, np.searchsorted(piece_starts, ends) - 1)
        piece_types, is_token_start = self._mark_mentions(
            annotations, first_pieces, last_pieces, len(piece_ids)
        )
        piece_tokens = np.cumsum(is_token_start) - 1
        token_widths = np.bincount(piece_tokens).astype(np.int32)
        sentence_starts = np.array([sentence["start"] for sentence in document["sentences"]], int)
        sentence_first_tokens = piece_tokens[_locate_pieces(piece_ends, sentence_starts)]

        linked_rows = np.flatnonzero([annotation["key"] is not None for annotation in annotations])
        linked_annotations = [annotations[row] for row in linked_rows]
        concept_types = _collect_concept_types(linked_annotations)
        concept_indices = {key: index for index, key in enumerate(concept_types)}
        mentions = Mentions(
            first_tokens=piece_tokens[first_pieces[linked_rows]],
            last_tokens=piece_tokens[last_pieces[linked_rows]],
            concept_indices=np.array(
                [concept_indices[mention["key"]] for mention in linked_annotations], int
            ),
            sentence_indices=(np.searchsorted(sentence_starts, starts[linked_rows], "right") - 1).clip(min=0),
        )
        type_mask = self._compute_type_mask(list(concept_types.values()))
        is_candidate = np.triu(type_mask.any(axis=2), 1)
        pairs, mention_pairs = self._pair_mentions(
            mentions, starts[linked_rows], ends[linked_rows], is_candidate
        )
        head_concepts, tail_concepts = pairs.T
        mention_types = piece_types[first_pieces[linked_rows]]
        mention_texts = [
            document["text"][mention["start"] : mention["end"]].lower() for mention in linked_annotations
        ]
        return TokenizedDocument(
            piece_ids=np.array(piece_ids, np.int32),
            token_widths=token_widths,
            token_types=piece_types[is_token_start],
            window_offsets=_split_into_windows(
                sentence_first_tokens, len(token_widths), self._max_window_tokens
            ),
            concepts=list(concept_types),
            mentions=mentions,
            mention_rows=linked_rows,
            pairs=pairs,
            type_mask=type_mask[head_concepts, tail_concepts],
            mention_pairs=mention_pairs,
            mention_pair_features=compute_mention_pair_features(
                mentions, mention_pairs, mention_types, mention_texts, len(sentence_starts)
            ),
        )

    def _mark_mentions(
        self,
        annotations: Sequence[Mapping[str, Any]],
        first_pieces: np.ndarray,
        last_pieces: np.ndarray,
        piece_count: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the type id of each word piece, and whether it starts a token."""
        piece_types = np.full(piece_count, NO_TYPE_ID, np.int16)
        is_token_start = np.ones(piece_count, bool)
        # In reverse, so that where mentions overlap, the type of the earlier or longer one remains.
        for annotation, start, end in reversed(
            list(zip(annotations, first_pieces, last_pieces + 1, strict=True))
        ):
            piece_types[start:end] = self._type_ids.get(get_primary_type(annotation["type"]), UNKNOWN_TYPE_ID)
            if self._settings.collapse:
                is_token_start[start + 1 : end] = False
        return piece_types, is_token_start

    def _compute_type_mask(self, concept_types: Sequence[frozenset[str]]) -> np.ndarray:
        """Return [concepts, concepts, relations]: whether each relation accepts each head and tail."""
        type_mask = [[self._match_relations(head, tail) for tail in concept_types] for head in concept_types]
        return np.array(type_mask, bool).reshape(len(concept_types), len(concept_types), self._relation_count)

    def _pair_mentions(
        self, mentions: Mentions, starts: np.ndarray, ends: np.ndarray, is_candidate: np.ndarray
    ) -> tuple[np.ndarray, MentionPairs]:
        """Return the candidate pairs, and the `documents.mention_pairs` nearest mention pairs of each.

        Mentions whose character spans overlap never form a pair.

        Args:
            is_candidate: [concepts, concepts], true for the heads and tails that may form a pair.
        """
        concepts = mentions.concept_indices
        concept_count = len(is_candidate)
        is_overlapping = (starts[:, None] < ends) & (starts < ends[:, None])
        heads, tails = np.nonzero(is_candidate[concepts[:, None], concepts] & ~is_overlapping)
        pair_codes = concepts[heads] * concept_count + concepts[tails]
        distances = abs(mentions.first_tokens[heads] - mentions.first_tokens[tails])
        order = np.lexsort((distances, pair_codes))
        unique_codes, pair_indices = np.unique(pair_codes[order], return_inverse=True)
        pairs = np.stack(np.divmod(unique_codes, max(1, concept_count)), axis=1)
        mention_pairs = MentionPairs(
            pair_indices.astype(np.int32), heads[order].astype(np.int32), tails[order].astype(np.int32)
        )
        is_nearest = mention_pairs.compute_distance_ranks() < self._settings.mention_pairs
        return pairs, mention_pairs.select_rows(is_nearest)


def get_primary_type(semantic_types: str | None) -> str:
    """Return the first of a mention's `semantic_types`, which are separated by "|"."""
    return str(semantic_types).partition("|")[0]


def _locate_pieces(piece_ends: np.ndarray, character_offsets: np.ndarray) -> np.ndarray:
    """Return the index of the first word piece that ends after each offset, or else of the last piece."""
    return np.searchsorted(piece_ends, character_offsets, "right").clip(max=len(piece_ends) - 1)


def _collect_concept_types(mentions: Sequence[Mapping[str, Any]]) -> dict[str, frozenset[str]]:
    """Return the semantic types of each concept, sorted by those types and then by first mention.

    That order decides which concept of a pair is its head, so the model cannot depend on the order of ids.
    """
    concept_types: dict[str, set[str]] = {}
    for mention in mentions:
        concept_types.setdefault(mention["key"], set()).update(filter(None, mention["type"].split("|")))
    sorted_keys = sorted(concept_types, key=lambda key: sorted(concept_types[key]))
    return {key: frozenset(concept_types[key]) for key in sorted_keys}


def _split_into_windows(sentence_starts: np.ndarray, token_count: int, max_tokens: int) -> np.ndarray:
    """Return the token offsets of windows of similar length, which end between sentences where possible."""
    offsets = [0]
    while token_count - offsets[-1] > max_tokens:
        start = offsets[-1]
        boundaries = sentence_starts[(sentence_starts > start) & (sentence_starts <= start + max_tokens)]
        if len(boundaries):
            remaining_tokens = token_count - start
            balanced_end = start + remaining_tokens / math.ceil(remaining_tokens / max_tokens)
            offsets.append(
                boundaries[min(int(np.searchsorted(boundaries, balanced_end)), len(boundaries) - 1)]
            )
        else:
            offsets.append(start + max_tokens)
    return np.array([*offsets, token_count])
