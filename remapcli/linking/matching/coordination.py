"""Resolution of coordination ellipsis: "breast and ovarian cancer", "hepatitis B or C".

An elliptical conjunct is completed with words of a neighbouring mention, the *anchor*. Its mention spans only
the conjunct: here "breast" and "C".
"""

from collections.abc import Iterator

import numpy as np

from remapcli.core.arrays import concatenate_ranges
from remapcli.linking.matching.automaton import UNKNOWN_WORD, PhraseAutomaton
from remapcli.linking.matching.spans import NO_VALUE, TokenSpans

# Token classes. A label is a number, a Roman numeral or a capital letter.
OTHER, WORD, CONJUNCTION, COMMA, LABEL, OF = range(6)
MAX_CONJUNCT_LENGTH = 2  # words that a conjunct does not share with the others
MAX_CONJUNCTS = 6  # on each side of an anchor


def classify_token(token: str) -> int:
    """Return the class of `token`, which determines its possible role in a coordination."""
    if token in ("and", "or", "nor", "/", "&"):
        return CONJUNCTION
    if token == ",":
        return COMMA
    if token == "of":
        return OF
    if token.isdigit() or (token.isupper() and (len(token) == 1 or not token.strip("IVX"))):
        return LABEL
    return WORD if token[0].isalnum() else OTHER


def find_conjuncts(
    mentions: TokenSpans, word_ids: np.ndarray, token_classes: np.ndarray, automaton: PhraseAutomaton
) -> TokenSpans:
    """Return the conjuncts that a neighbouring mention completes to a phrase of `automaton`.

    Args:
        mentions: Sorted spans, none of them nested.
    """
    # A word inside a mention needs no completion: "pain and muscle disorder".
    free_word_ids = np.where(mentions.compute_outside_mask(len(word_ids)), word_ids, UNKNOWN_WORD)
    finder = _ConjunctFinder(word_ids, free_word_ids, token_classes, automaton)
    anchors = mentions[mentions.last > mentions.first]
    return TokenSpans.concatenate(
        anchors[:0], *finder.find_preceding(anchors), *finder.find_following(anchors)
    )


class _ConjunctFinder:
    """Walks outwards from all anchors together, one conjunct per iteration."""

    def __init__(
        self,
        word_ids: np.ndarray,
        free_word_ids: np.ndarray,
        token_classes: np.ndarray,
        automaton: PhraseAutomaton,
    ) -> None:
        self._word_ids = word_ids
        self._free_word_ids = free_word_ids
        self._classes = token_classes
        self._automaton = automaton

    def find_preceding(self, anchors: TokenSpans) -> Iterator[TokenSpans]:
        """Yield the conjuncts that share the suffix of the anchor that ends their list."""
        classes = self._classes
        anchors = anchors[classes[anchors.first - 1] == CONJUNCTION]
        last = anchors.first - 2
        for separator in (CONJUNCTION, CONJUNCTION, COMMA):  # as in ", and/or"
            last -= classes[last] == separator
        for _ in range(MAX_CONJUNCTS):
            if not len(anchors):
                return
            conjuncts = self._complete_with_suffix(last, anchors)
            yield conjuncts[conjuncts.value != NO_VALUE]
            first = conjuncts.first
            list_continues = (classes[first - 1] == COMMA) & (classes[first] == WORD) & (first > 1)
            anchors = anchors[list_continues]
            last = first[list_continues] - 2

    def _complete_with_suffix(self, last: np.ndarray, anchors: TokenSpans) -> TokenSpans:
        """Return the conjunct that ends at each token of `last`, or that one token with `NO_VALUE`."""
        conjuncts = TokenSpans(last.copy(), last, np.full(len(last), NO_VALUE))
        is_free = np.ones(len(last), bool)
        # A later match overwrites an earlier one, so the longest conjunct and then the longest suffix wins.
        for length in range(1, MAX_CONJUNCT_LENGTH + 1):
            first = last - length + 1
            is_free &= (first >= 0) & (self._free_word_ids[first] != UNKNOWN_WORD)
            for skipped_count in range(MAX_CONJUNCT_LENGTH, 0, -1):
                suffix_first = anchors.first + skipped_count
                rows = np.flatnonzero(is_free & (suffix_first <= anchors.last))
                values = self._look_up_joined(first[rows], last[rows], suffix_first[rows], anchors.last[rows])
                matched_rows = rows[values != NO_VALUE]
                conjuncts.first[matched_rows] = first[matched_rows]
                conjuncts.value[matched_rows] = values[values != NO_VALUE]
        return conjuncts

    def find_following(self, anchors: TokenSpans) -> Iterator[TokenSpans]:
        """Yield the one-word conjuncts that replace an anchor's final label, or its word after "of (the)"."""
        classes = self._classes
        follows_of = (classes[anchors.last - 1] == OF) | (
            (classes[anchors.last - 2] == OF) & (anchors.last - 2 > anchors.first)
        )
        anchors = anchors[(classes[anchors.last] == LABEL) | follows_of]
        previous = anchors.last
        for _ in range(MAX_CONJUNCTS):
            if not len(anchors):
                return
            current = previous + 1
            for separator in (COMMA, CONJUNCTION):
                current += classes[current] == separator
            is_candidate = (current > previous + 1) & (classes[current] == classes[previous])
            is_candidate &= self._free_word_ids[current] != UNKNOWN_WORD
            anchors = anchors[is_candidate]
            current = current[is_candidate]
            values = self._look_up_joined(anchors.first, anchors.last - 1, current, current)
            is_match = values != NO_VALUE
            yield TokenSpans(current, current, values)[is_match]
            anchors = anchors[is_match]
            previous = current[is_match]

    def _look_up_joined(
        self, left_first: np.ndarray, left_last: np.ndarray, right_first: np.ndarray, right_last: np.ndarray
    ) -> np.ndarray:
        """Look up the words of each left span followed by those of its right span."""
        starts = np.column_stack([left_first, right_first])
        lengths = np.column_stack([left_last, right_last]) - starts + 1
        token_indices = concatenate_ranges(starts.ravel(), lengths.ravel())
        return self._automaton.look_up_phrases(self._word_ids[token_indices], lengths.sum(axis=1))
