"""Conversion of tokens to the word ids of the lexicon's vocabulary."""

from itertools import repeat
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.linking.matching.automaton import UNKNOWN_WORD
from remapcli.linking.matching.coordination import classify_token
from remapcli.linking.normalization import normalize_exact_word, normalize_word
from remapcli.linking.tokenization import Tokens

MAX_CACHED_FORMS = 1_000_000

# A cache entry is one integer: normalized id << 32 | exact id << 4 | token class.
_NORMALIZED_ID_SHIFT = 32
_EXACT_ID_SHIFT = 4
_TOKEN_CLASS_MASK = 0b1111
_NOT_CACHED = -1


class EncodedTokens(NamedTuple):
    """Arrays with an element for each token."""

    word_ids: np.ndarray  # of the normalized form
    exact_word_ids: np.ndarray  # of the case-sensitive form
    classes: np.ndarray  # as `classify_token` returns them


class TokenEncoder:
    """Looks tokens up in a vocabulary, and caches the result for each form."""

    def __init__(self, vocabulary: pa.Array) -> None:
        self._vocabulary = vocabulary
        self._cache: dict[str, int] = {}

    def encode_tokens(self, tokens: Tokens) -> EncodedTokens:
        """Return the word ids and the class of each token."""
        if len(self._cache) > MAX_CACHED_FORMS:
            self._cache.clear()
        cached_entries = map(self._cache.get, tokens.forms, repeat(_NOT_CACHED))
        entries = np.fromiter(cached_entries, np.int64, len(tokens.forms))
        missing_indices = np.flatnonzero(entries == _NOT_CACHED)
        if len(missing_indices):
            new_forms = [tokens.forms[index] for index in missing_indices.tolist()]
            new_entries = self._compute_entries(new_forms)
            self._cache.update(zip(new_forms, new_entries.tolist(), strict=True))
            entries[missing_indices] = new_entries
        return EncodedTokens(
            word_ids=(entries >> _NORMALIZED_ID_SHIFT).astype(np.int32).take(tokens.form_indices),
            exact_word_ids=(entries.astype(np.int32) >> _EXACT_ID_SHIFT).take(tokens.form_indices),
            classes=(entries & _TOKEN_CLASS_MASK).astype(np.int8).take(tokens.form_indices),
        )

    def _compute_entries(self, forms: list[str]) -> np.ndarray:
        normal_forms = [*map(normalize_word, forms), *map(normalize_exact_word, forms)]
        queries = pa.array(normal_forms, pa.string()).dictionary_encode()
        # The vocabulary is looked up among the queries, so that no worker needs a hash table of it.
        query_indices = pc.index_in(self._vocabulary, queries.dictionary).fill_null(-1).to_numpy()
        vocabulary_indices = np.flatnonzero(query_indices >= 0)
        query_ids = np.full(len(queries.dictionary), UNKNOWN_WORD, np.int64)
        query_ids[query_indices[vocabulary_indices]] = vocabulary_indices + 1
        word_ids, exact_word_ids = query_ids[queries.indices.to_numpy()].reshape(2, -1)
        classes = np.fromiter(map(classify_token, forms), np.int64)
        return word_ids << _NORMALIZED_ID_SHIFT | exact_word_ids << _EXACT_ID_SHIFT | classes
