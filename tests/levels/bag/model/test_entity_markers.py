import pytest
from hypothesis import given
from hypothesis import strategies as st
from transformers import AutoTokenizer

from remapcli.levels.bag.model.entity_markers import crop_tokens
from tests.helpers.encoders import mark_example_sentences

# The markers of semantic type 0 and then of type 1, for the first and the second concept.
MARKER_NAMES = ["<1>", "</1>", "<2>", "</2>", "<1t>", "</1t>", "<2t>", "</2t>"]


@pytest.fixture(scope="module")
def tokenizer(encoder_directory):
    return AutoTokenizer.from_pretrained(encoder_directory)


def decode_tokens(tokenizer, sentences):
    return " ".join(
        MARKER_NAMES[-1 - token_id] if token_id < 0 else tokenizer.convert_ids_to_tokens(token_id)
        for token_id in sentences.ids.tolist()
    )


@pytest.mark.parametrize(
    ("text", "title", "expected_tokens", "expected_positions"),
    [
        (
            "gout from obesity.",
            "",
            "[CLS] [SEP] causes [SEP] <1t> gout </1t> from <2> obesity </2> . [SEP]",
            [4, 8],
        ),
        ("obesity gout", "a", "[CLS] a [SEP] causes [SEP] <1> obesity </1> <2t> gout </2t> [SEP]", [8, 5]),
        (
            "due to obesity",
            "Gout",
            "[CLS] <1t> gout </1t> [SEP] causes [SEP] due to <2> obesity </2> [SEP]",
            [1, 9],
        ),
    ],
)
def test_markers_encode_order_and_semantic_type(tokenizer, text, title, expected_tokens, expected_positions):
    sentences = mark_example_sentences(tokenizer, [text], title, "Causes")
    assert decode_tokens(tokenizer, sentences) == expected_tokens
    assert sentences.positions.tolist() == [expected_positions]


def test_mark_sentences_treats_special_token_strings_as_text(tokenizer):
    sentences = mark_example_sentences(tokenizer, ["gout [SEP] obesity"])
    assert decode_tokens(tokenizer, sentences).count("[SEP]") == 3


def test_mark_sentences_crops_long_sentence_around_markers(tokenizer):
    text = "a " * 300 + "gout is " + "b " * 300 + "to obesity" + " c" * 300
    sentences = mark_example_sentences(tokenizer, [text], "of " * 99, "in " * 99, max_tokens=32)
    assert len(sentences.ids) == 32
    assert "a <1t> gout </1t> is b" in decode_tokens(tokenizer, sentences)
    assert "b to <2> obesity </2> c" in decode_tokens(tokenizer, sentences)


@given(st.sets(st.integers(0, 59), min_size=2, max_size=4), st.integers(4, 70))
def test_crop_preserves_markers_and_order(marker_indices, max_length):
    token_ids = [-1 - index if index in marker_indices else index for index in range(60)]
    cropped_ids = crop_tokens(token_ids, max_length)
    assert len(cropped_ids) == min(max_length, 60)
    assert cropped_ids == [token_id for token_id in token_ids if token_id in cropped_ids or token_id < 0]
