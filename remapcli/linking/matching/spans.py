"""Spans of tokens, stored as parallel arrays."""

from dataclasses import dataclass

import numpy as np

from remapcli.core.arrays import concatenate_ranges

NO_VALUE = -1


@dataclass(frozen=True)
class TokenSpans:
    """Spans from token `first` to token `last` inclusive, each with an integer `value`."""

    first: np.ndarray
    last: np.ndarray
    value: np.ndarray

    @classmethod
    def concatenate(cls, *parts: TokenSpans) -> TokenSpans:
        """Return the spans of all `parts`, in the order of the arguments."""
        return cls(
            np.concatenate([part.first for part in parts]),
            np.concatenate([part.last for part in parts]),
            np.concatenate([part.value for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, index: np.ndarray | slice) -> TokenSpans:
        return TokenSpans(self.first[index], self.last[index], self.value[index])

    @property
    def lengths(self) -> np.ndarray:
        """The token count of each span."""
        return self.last - self.first + 1

    def with_values(self, values: np.ndarray) -> TokenSpans:
        """Return the same spans with other values."""
        return TokenSpans(self.first, self.last, values)

    def select_longest(self) -> TokenSpans:
        """Return the longest span at each first token, sorted by it. Ties go to the lowest index."""
        order = np.lexsort((-self.last, self.first))
        return self[order[np.diff(self.first[order], prepend=-1) > 0]]

    def compute_nested_mask(self) -> np.ndarray:
        """Return whether each span lies within an earlier one. The spans must be sorted by `first`."""
        return np.diff(np.maximum.accumulate(self.last), prepend=-1) == 0

    def list_token_indices(self) -> np.ndarray:
        """Return the token indices of all spans, concatenated."""
        return concatenate_ranges(self.first, self.lengths)

    def compute_outside_mask(self, token_count: int) -> np.ndarray:
        """Return whether each of `token_count` tokens lies outside every span."""
        is_outside = np.ones(token_count, bool)
        is_outside[self.list_token_indices()] = False
        return is_outside
