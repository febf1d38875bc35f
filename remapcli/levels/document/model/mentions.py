"""Mentions and mention pairs as parallel arrays.

Their indices count from the start of a document in a `TokenizedDocument`, and from the start of the batch in
a `DocumentBatch`.
"""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, slots=True)
class Mentions:
    """Linked mentions, in text order. Each array is [mentions]."""

    first_tokens: np.ndarray
    last_tokens: np.ndarray  # inclusive
    concept_indices: np.ndarray
    sentence_indices: np.ndarray  # always relative to the document

    def __len__(self) -> int:
        return len(self.first_tokens)


@dataclass(frozen=True, slots=True)
class MentionPairs:
    """A mention of a candidate pair's head with a mention of its tail. Each array is [mention pairs].

    They are sorted by candidate pair, and then by the distance between the two mentions.
    """

    pair_indices: np.ndarray
    head_mentions: np.ndarray
    tail_mentions: np.ndarray

    def __len__(self) -> int:
        return len(self.pair_indices)

    def compute_distance_ranks(self) -> np.ndarray:
        """Return the rank of each mention pair within its candidate pair, where 0 is the nearest."""
        return np.arange(len(self)) - np.searchsorted(self.pair_indices, self.pair_indices)

    def select_rows(self, mask: np.ndarray) -> MentionPairs:
        """Return the mention pairs for which `mask` is true."""
        return MentionPairs(self.pair_indices[mask], self.head_mentions[mask], self.tail_mentions[mask])
