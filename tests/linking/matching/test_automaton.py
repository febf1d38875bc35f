import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from remapcli.linking.matching import automaton
from remapcli.linking.matching.automaton import UNKNOWN_WORD, PhraseAutomaton
from remapcli.linking.matching.spans import NO_VALUE


def flatten_phrases(phrases):
    word_ids = np.array([word_id for phrase in phrases for word_id in phrase], np.int32)
    return word_ids, np.array([len(phrase) for phrase in phrases], np.int32)


def list_matches(phrase_automaton, word_ids):
    matches = phrase_automaton.find_matches(np.array(word_ids, np.int32))
    return sorted(zip(matches.first.tolist(), matches.last.tolist(), matches.value.tolist(), strict=True))


@given(
    st.lists(st.lists(st.integers(1, 4), min_size=1, max_size=4), max_size=8, unique_by=tuple),
    st.lists(st.integers(UNKNOWN_WORD, 5), max_size=30),
)
def test_find_matches_agrees_with_brute_force(phrases, word_ids):
    expected = sorted(
        (first, first + len(phrase) - 1, index)
        for index, phrase in enumerate(phrases)
        for first in range(len(word_ids))
        if word_ids[first : first + len(phrase)] == phrase
    )
    assert list_matches(PhraseAutomaton(*flatten_phrases(phrases), 5), word_ids) == expected


@pytest.mark.parametrize("vocabulary_size", [1, 7, 8, 26, 27, 28, 32_767, 32_768, 2_000_000])
def test_symbol_table_is_unambiguous_for_any_vocabulary_size(vocabulary_size):
    symbols = automaton._build_symbol_table(vocabulary_size).astype(np.int64)
    packed_symbols = np.ravel_multi_index(symbols.T, symbols.max(axis=0) + 1)
    assert len(packed_symbols) == vocabulary_size + 1
    assert (np.diff(packed_symbols) > 0).all()
    assert (symbols.max(axis=0)[:-1] < symbols.min(axis=0)[1:]).all()


def test_find_matches_distinguishes_word_ids_beyond_the_unicode_range():
    phrase_automaton = PhraseAutomaton(*flatten_phrases([[2_000_000, 1], [1_999_999]]), 2_000_000)
    assert list_matches(phrase_automaton, [1_999_999, 1, 2_000_000, 1]) == [(0, 0, 1), (2, 3, 0)]


def test_look_up_phrases_matches_whole_phrases_across_batches(monkeypatch):
    monkeypatch.setattr(automaton, "ENCODING_BATCH_SIZE", 2)
    phrase_automaton = PhraseAutomaton(*flatten_phrases([[1, 2], [3], [1, 2, 3], [3]]), 3)
    indices = phrase_automaton.look_up_phrases(*flatten_phrases([[1, 2, 3], [1], [3], [2, 3], [1, 2]]))
    assert indices.tolist() == [2, NO_VALUE, 3, NO_VALUE, 0]


def test_empty_automaton_matches_nothing():
    phrase_automaton = PhraseAutomaton(*flatten_phrases([]), 3)
    assert list_matches(phrase_automaton, [1, 2, 3]) == []
    assert phrase_automaton.look_up_phrases(*flatten_phrases([[1]])).tolist() == [NO_VALUE]
