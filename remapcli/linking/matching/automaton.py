"""Aho-Corasick search for phrases, where a phrase and a text are both sequences of word ids."""

import math
from collections.abc import Iterator
from itertools import chain, pairwise

import ahocorasick
import numpy as np

from remapcli.linking.matching.spans import NO_VALUE, TokenSpans

UNKNOWN_WORD = 0  # the id of every word that is not in the vocabulary; other ids start at 1
# pyahocorasick scans a node's children linearly, so one symbol per word would make the root a list of the
# whole vocabulary. Each further symbol costs a node per word, and memory grows accordingly.
SYMBOLS_PER_WORD = 3
ENCODING_BATCH_SIZE = 100_000  # phrases


class PhraseAutomaton:
    """A set of phrases, each identified by its index. A repeated phrase has the index of its last copy.

    A word id is written as `SYMBOLS_PER_WORD` digits, in the smallest base that covers the vocabulary. Each
    digit position has a separate range of code points, so a match cannot start inside a word.

    Args:
        word_ids: The words of all phrases, concatenated.
        lengths: The word count of each phrase.
        vocabulary_size: The largest word id that a phrase or a text may hold.
    """

    def __init__(self, word_ids: np.ndarray, lengths: np.ndarray, vocabulary_size: int) -> None:
        self._lengths = lengths
        self._symbols = _build_symbol_table(vocabulary_size)
        self._is_phrase_word = np.bincount(word_ids, minlength=vocabulary_size + 1) > 0
        self._automaton = ahocorasick.Automaton(ahocorasick.STORE_INTS)
        for index, phrase in enumerate(self._encode_phrases(word_ids, lengths)):
            self._automaton.add_word(phrase, index)
        self._automaton.make_automaton()

    def find_matches(self, word_ids: np.ndarray) -> TokenSpans:
        """Return all occurrences of phrases in `word_ids`, overlapping or not. Values are phrase indices."""
        is_candidate = self._is_phrase_word[word_ids]
        # Each run of words that are in no phrase collapses into one unknown word, which no match can cross.
        is_searched = is_candidate.copy()
        is_searched[1:] |= is_candidate[:-1]
        token_indices = np.flatnonzero(is_searched)
        text = self._encode_words(
            np.where(is_candidate[token_indices], word_ids[token_indices], UNKNOWN_WORD)
        )
        # `iter_long` loses matches, and `iter` raises on an automaton without phrases.
        matches = self._automaton.iter(text) if text else ()
        end_offsets, phrase_indices = np.fromiter(chain.from_iterable(matches), np.int64).reshape(-1, 2).T
        last = token_indices[end_offsets // SYMBOLS_PER_WORD]
        return TokenSpans(last - self._lengths[phrase_indices] + 1, last, phrase_indices)

    def look_up_phrases(self, word_ids: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """Return the index of each phrase, or `NO_VALUE`. The arguments are laid out as the constructor's."""
        phrases = self._encode_phrases(word_ids, lengths)
        return np.array([self._automaton.get(phrase, NO_VALUE) for phrase in phrases], np.int64)

    def _encode_words(self, word_ids: np.ndarray) -> str:
        return self._symbols.take(word_ids, axis=0).tobytes().decode("utf-32-le")

    def _encode_phrases(self, word_ids: np.ndarray, lengths: np.ndarray) -> Iterator[str]:
        word_offset = 0
        for batch_start in range(0, len(lengths), ENCODING_BATCH_SIZE):
            ends = np.cumsum(lengths[batch_start : batch_start + ENCODING_BATCH_SIZE])
            text = self._encode_words(word_ids[word_offset : word_offset + ends[-1]])
            yield from [text[start:end] for start, end in pairwise([0, *(ends * SYMBOLS_PER_WORD).tolist()])]
            word_offset += ends[-1]


def _build_symbol_table(vocabulary_size: int) -> np.ndarray:
    """Return the code points of each word id, with shape (vocabulary_size + 1, SYMBOLS_PER_WORD)."""
    base = math.ceil((vocabulary_size + 1) ** (1 / SYMBOLS_PER_WORD))
    positions = np.arange(SYMBOLS_PER_WORD)
    digits = np.arange(vocabulary_size + 1)[:, None] // base ** positions[::-1] % base
    return (digits + positions * base).astype("<u4")
