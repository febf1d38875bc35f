"""Vectorized tokenization, shared by terms and text so that the two cannot disagree.

A token is a word or a single punctuation mark. Whitespace, hyphens, apostrophes and a possessive "'s" only
separate tokens. Tokens are dictionary-encoded, so that later steps process each distinct token once.
"""

import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.linking.normalization import normalize_word

END_OF_TEXT = "\x01"  # the last token of each text; no term contains it, so no match crosses it
NORMALIZATION_BATCH_SIZE = 200_000  # texts

# Character classes.
_SEPARATOR, _PUNCTUATION, _ALPHANUMERIC, _COMBINING, _APOSTROPHE = range(5)
_SEPARATOR_CHARACTERS = "-_\u2010\u2011\u2012\u2013\u2212\u200b\ufeff"
_APOSTROPHE_CHARACTERS = "'’‘ʼ′`´"
_ASCII_LOWERCASE_BIT = 0x20


@cache
def _classify_character(character: str) -> int:
    category = unicodedata.category(character)
    if character in _APOSTROPHE_CHARACTERS:
        return _APOSTROPHE
    if character.isspace() or character in _SEPARATOR_CHARACTERS or category == "Cc":
        return _SEPARATOR
    if category in ("Mn", "Cf"):  # combining accents and soft hyphens
        return _COMBINING
    return _ALPHANUMERIC if character.isalnum() else _PUNCTUATION


# `bytes.translate` needs 256 entries, of which only the first 128 are read.
_ASCII_CLASSES = bytes(_classify_character(chr(code_point)) for code_point in range(128)) * 2


@dataclass(frozen=True)
class Tokens:
    """The tokens of a batch of texts."""

    source: str  # the texts, each followed by END_OF_TEXT
    text_offsets: np.ndarray  # the start of each text in `source`
    starts: np.ndarray  # the character span of each token in `source`
    ends: np.ndarray
    text_indices: np.ndarray  # the text of each token
    form_indices: np.ndarray  # the index of each token in `forms`
    forms: list[str]  # the distinct tokens, as written

    def __len__(self) -> int:
        return len(self.starts)

    def get_surface_forms(self, first: np.ndarray, last: np.ndarray) -> list[str]:
        """Return the source text of each span, from token `first` to token `last` inclusive."""
        spans = zip(self.starts[first].tolist(), self.ends[last].tolist(), strict=True)
        return [self.source[start:end] for start, end in spans]


def tokenize_texts(texts: Sequence[str]) -> Tokens:
    """Tokenize `texts` in one pass. Each text ends with an `END_OF_TEXT` token."""
    source = END_OF_TEXT.join(texts) + END_OF_TEXT
    text_bounds = np.cumsum([0, *(len(text) + 1 for text in texts)])
    # One byte per character: each non-ASCII character becomes "?", and is read from `source` where needed.
    ascii_codes = np.frombuffer(source.encode("ascii", "replace"), np.uint8)
    question_marks = np.flatnonzero(ascii_codes == ord("?")).tolist()
    non_ascii_offsets = [offset for offset in question_marks if source[offset] != "?"]
    classes = _classify_characters(source, ascii_codes, non_ascii_offsets)
    classes[text_bounds[1:] - 1] = _PUNCTUATION
    starts, ends = _find_token_bounds(classes)

    value_offsets = pa.py_buffer(np.concatenate([[0], np.cumsum(ends - starts)]))
    token_bytes = pa.py_buffer(ascii_codes[classes != _SEPARATOR])
    encoded = pa.LargeStringArray.from_buffers(len(starts), value_offsets, token_bytes).dictionary_encode()
    form_indices = encoded.indices.to_numpy().copy()
    ascii_forms = encoded.dictionary.to_pylist()

    non_ascii_forms: dict[str, int] = {}
    offsets_in_tokens = [offset for offset in non_ascii_offsets if classes[offset] != _SEPARATOR]
    for token in np.unique(np.searchsorted(ends, offsets_in_tokens, "right")).tolist():
        form = source[starts[token] : ends[token]]
        form_indices[token] = non_ascii_forms.setdefault(form, len(ascii_forms) + len(non_ascii_forms))

    token_counts = np.diff(np.searchsorted(starts, text_bounds))
    return Tokens(
        source=source,
        text_offsets=text_bounds[:-1],
        starts=starts,
        ends=ends,
        text_indices=np.repeat(np.arange(len(token_counts), dtype=np.int32), token_counts),
        form_indices=form_indices,
        forms=[*ascii_forms, *non_ascii_forms],
    )


def _classify_characters(source: str, ascii_codes: np.ndarray, non_ascii_offsets: list[int]) -> np.ndarray:
    """Return `_SEPARATOR`, `_PUNCTUATION` or `_ALPHANUMERIC` for each character of `source`."""
    classes = np.frombuffer(bytearray(ascii_codes.data).translate(_ASCII_CLASSES), np.uint8)
    for offset in non_ascii_offsets:
        character_class = _classify_character(source[offset])
        if character_class == _COMBINING:  # It belongs to the preceding word, if there is one.
            character_class = _ALPHANUMERIC if classes[offset - 1] == _ALPHANUMERIC else _SEPARATOR
        classes[offset] = character_class

    apostrophes = np.flatnonzero(classes == _APOSTROPHE)
    classes[apostrophes] = _SEPARATOR
    follows_word = classes[apostrophes - 1] == _ALPHANUMERIC
    precedes_s = (ascii_codes[apostrophes + 1] | _ASCII_LOWERCASE_BIT) == ord("s")
    s_offsets = apostrophes[follows_word & precedes_s] + 1
    is_possessive = classes[s_offsets + 1] != _ALPHANUMERIC
    classes[s_offsets[is_possessive]] = _SEPARATOR
    return classes


def _find_token_bounds(classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the start and the exclusive end of each token."""
    is_alphanumeric = classes == _ALPHANUMERIC
    is_first = classes == _PUNCTUATION
    is_last = is_first.copy()
    is_first[0] |= is_alphanumeric[0]
    is_first[1:] |= is_alphanumeric[1:] > is_alphanumeric[:-1]
    is_last[:-1] |= is_alphanumeric[:-1] > is_alphanumeric[1:]
    return np.flatnonzero(is_first), np.flatnonzero(is_last) + 1


def normalize_texts(texts: Sequence[str], normalize: Callable[[str], str] = normalize_word) -> list[str]:
    """Return the key of each text: its tokens, mapped through `normalize` and joined by single spaces."""
    keys: list[str] = []
    for start in range(0, len(texts), NORMALIZATION_BATCH_SIZE):
        batch = texts[start : start + NORMALIZATION_BATCH_SIZE]
        tokens = tokenize_texts(batch)
        normal_forms = pa.array(map(normalize, tokens.forms), pa.string())
        is_content = np.diff(tokens.text_indices, append=len(batch)) == 0  # false for END_OF_TEXT
        bounds = np.searchsorted(tokens.text_indices[is_content], np.arange(len(batch) + 1))
        words = normal_forms.take(tokens.form_indices[is_content])
        keys += pc.binary_join(pa.ListArray.from_arrays(bounds.astype(np.int32), words), " ").to_pylist()
    return keys
