import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from remapcli.linking.matching import matcher
from tests.linking.helpers import build_matcher, list_mentions

FUZZ_MATCHER = build_matcher(["gout", "hepatitis B", "gout of gout"])


@pytest.mark.parametrize(
    ("terms", "text", "expected"),
    [
        (["heart failure", "acute heart failure syndrome"], "acute heart failure", [(6, 19, False)]),
        (
            ["chronic kidney disease", "kidney disease", "chronic"],
            "chronic kidney disease",
            [(0, 22, False), (8, 22, True)],
        ),
        (["liver cell", "cell cancer"], "liver cell cancer", [(0, 10, False), (6, 17, False)]),
        (["ALL"], "Not all children with ALL relapse.", [(22, 25, False)]),
        (["all", "gout"], "all gout", [(4, 8, False)]),
        (["ASTHMA"], "asthma", [(0, 6, False)]),
        (["gout"], "gouty ragout, gout2 (gout)", [(21, 25, False)]),
        (
            ["iron deficiency"],
            "IRON DEFICIENCY; iron-deficiency; Iron\n deficiency",
            [(0, 15, False), (17, 32, False), (34, 50, False)],
        ),
        (["iron deficiency"], "iron, deficiency", []),
        (["Crohn's disease"], "Crohn’s\u00a0disease", [(0, 15, False)]),
        (
            ["Meniere", "café"],
            "Me\u0301nie\u0300re cafe\u0301 MÉNIÈRE",
            [(0, 9, False), (10, 15, False), (16, 23, False)],
        ),
        (["gout"], "", []),
    ],
)
def test_matcher_finds_longest_term_at_each_token(terms, text, expected):
    assert list_mentions(terms, [text], "start", "end", "nested") == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("A stroke.", "apoplexy"),
        ("Sunstroke, or stroke.", "sunstroke"),
        ("Cramp.", "cramp"),
        ("Cramps.", "cramps"),
    ],
)
def test_ambiguous_term_is_resolved_by_spelling_then_document_then_lexicon(text, expected):
    terms = ["sunstroke|stroke", "apoplexy|stroke", "cramp", "cramps"]
    assert list_mentions(terms, [text], "concept_id")[-1] == (expected,)


def test_match_does_not_cross_sentences(monkeypatch):
    monkeypatch.setattr(matcher, "TEXT_BATCH_SIZE", 2)
    assert list_mentions(["chest pain"], ["chest", "pain", "x", "", "chest pain"], "sentence", "start") == [
        (4, 0)
    ]


def match_by_brute_force(terms, text):
    def tokenize_text(string):
        return list(re.finditer(r"[^\W_]+|[^\w\s-]", string))

    def compute_key(tokens):
        return [token[0].replace("İ", "i").lower().replace("é", "e") for token in tokens]

    tokens = tokenize_text(text)
    mentions = []
    for first in range(len(tokens)):
        for last in reversed(range(first, len(tokens))):
            if any(
                compute_key(tokenize_text(term)) == compute_key(tokens[first : last + 1]) for term in terms
            ):
                end = tokens[last].end()
                is_nested = any(end <= earlier_end for _, earlier_end, _ in mentions)
                mentions.append((tokens[first].start(), end, is_nested))
                break
    return mentions


def generate_phrases(max_words):
    words = st.sampled_from(["ab", "Ab", "abab", "éb", "eb", "İb", "b2"])
    separators = st.sampled_from([" ", " ", " ", "-", "  ", "; ", "(", "\n", "😀", "?"])
    return st.tuples(
        words, st.lists(st.tuples(separators, words).map("".join), max_size=max_words - 1).map("".join)
    ).map("".join)


@settings(max_examples=60)
@given(
    st.lists(generate_phrases(3), min_size=1, max_size=10),
    st.lists(generate_phrases(10), min_size=1, max_size=3),
)
def test_matcher_agrees_with_brute_force(terms, texts):
    expected = [
        (index, *mention) for index, text in enumerate(texts) for mention in match_by_brute_force(terms, text)
    ]
    assert list_mentions(terms, texts, "sentence", "start", "end", "nested") == expected


@given(
    st.lists(
        st.lists(
            st.sampled_from(
                [*"(),'sé\u0301 /B\x01", " and ", " of ", "gout", "hepatitis B", " (G)", " (GT)"]
            ),
            max_size=8,
        ).map("".join),
        max_size=3,
    )
)
def test_mention_offsets_match_mention_text_for_any_input(texts):
    mentions = FUZZ_MATCHER.find_mentions(texts).to_pylist()
    assert all(texts[row["sentence"]][row["start"] : row["end"]] == row["text"] for row in mentions)
