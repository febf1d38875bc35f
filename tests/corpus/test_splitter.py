import pytest
from hypothesis import given
from hypothesis import strategies as st

from remapcli import RemapError
from remapcli.corpus.splitter import load_splitter, split_by_rules

WRAPPED_SENTENCE = (
    "The patient, who had been well until the spring, developed\nCrohn disease and then anemia."
)


@pytest.mark.parametrize(
    "sentences",
    [
        ["E. coli sepsis followed hepatitis B.", "Jaundice appeared."],
        ["Doe et al. (2001) gave 2.5 mg, i.e. Group A's dose.", "It helped."],
        ["See Fig. 2 and Dr. Doe vs. Dr. Roe.", "Is it gout?", "No!"],
        ["It binds DNA.", "p53 rises.", "mRNA falls.", "β-blockers help."],
        ["Gout is common.[1][2]", "It hurts. [3]", "It recurs."],
        ['He said "it hurts."', "(It did.)", "Then it stopped."],
        ["There were ten.", "12 more came (no. 4 left)."],
        ["Aims: 1. To treat gout.", "2. To prevent it."],
        ["It was named by J. R. Doe in the U.S. Army."],
        [WRAPPED_SENTENCE],
    ],
)
@pytest.mark.parametrize("space", [" ", "\u00a0"])
def test_split_by_rules_recovers_space_joined_sentences(sentences, space):
    sentences = [sentence.replace(" ", space) for sentence in sentences]
    text = space.join(sentences)
    assert [text[start:end] for start, end in split_by_rules(text)] == sentences


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_split_by_rules_separates_headings_paragraphs_and_list_items(newline):
    text = "  Key points \nGout hurts\n\nit recurs\n - fever\n • chills\n1. Rest.\n2. Ice\n".replace(
        "\n", newline
    )
    expected = ["Key points", "Gout hurts", "it recurs", "- fever", "• chills", "1. Rest.", "2. Ice"]
    assert [text[start:end] for start, end in split_by_rules(text)] == expected


@given(st.text('aB1 .?\n\r-[])"\u00a0', max_size=40))
def test_split_by_rules_returns_sorted_trimmed_spans_that_cover_the_text(text):
    spans = split_by_rules(text)
    sentences = [text[start:end] for start, end in spans]
    assert all(sentence and sentence == sentence.strip() for sentence in sentences)
    assert "".join("".join(sentences).split()) == "".join(text.split())
    assert spans == sorted(spans)


def test_spacy_splitter_returns_trimmed_spans():
    assert list(load_splitter("spacy:sentencizer")([" One here.\n\nTwo there. "])) == [[(1, 10), (12, 22)]]


def test_load_splitter_gives_download_command_for_missing_spacy_model():
    with pytest.raises(RemapError, match="spacy download no_such_model"):
        load_splitter("spacy:no_such_model")
