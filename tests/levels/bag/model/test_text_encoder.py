from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import AutoTokenizer

import remapcli
from remapcli.levels.bag.model import text_encoder
from remapcli.levels.bag.model.text_encoder import TextBatch, TextEncoder
from remapcli.modeling import encoding
from remapcli.modeling.pretrained import load_pretrained
from tests.helpers.bag_models import CPU
from tests.helpers.encoders import build_small_transformer, mark_example_sentences
from tests.helpers.projects import update_config


@pytest.fixture(scope="module")
def tokenizer(encoder_directory):
    return AutoTokenizer.from_pretrained(encoder_directory)


@pytest.mark.parametrize(("max_tokens", "max_padding"), [(4096, 256), (4096, 0), (20, 0)])
def test_bag_attention_matches_equation_6_for_any_chunking(
    encoder_directory, monkeypatch, max_tokens, max_padding
):
    monkeypatch.setattr(text_encoder, "MAX_CPU_TOKENS", max_tokens)
    monkeypatch.setattr(encoding, "MAX_CPU_TOKENS", max_tokens)
    monkeypatch.setattr(encoding, "MAX_CPU_PADDING", max_padding)
    transformer, tokenizer = load_pretrained(encoder_directory, Path(), CPU)
    torch.manual_seed(0)
    encoder = TextEncoder(transformer, 2, 4, dropout=True).eval()
    torch.nn.init.normal_(encoder.attention)
    texts = ["gout and obesity", "obesity is the usual cause of gout in adults", "gout or obesity."]
    sentences = mark_example_sentences(tokenizer, texts)
    pair_indices = np.array([0, 0, 2])
    batch = TextBatch.from_sentences(sentences, np.arange(3), sentences.positions, pair_indices, 3, CPU)
    vectors, weights = encoder(batch, by_concept=True)
    pooled = torch.zeros(3, 2, 2, 4).index_add(0, batch.pair_indices, weights * vectors[:, :, None])

    # Negative ids index the markers from the end of the table.
    table = torch.cat([transformer.get_input_embeddings().weight, encoder.markers.flip(0)])
    sentence_ids = np.split(sentences.ids, sentences.offsets[1:-1])
    unbatched_states = torch.stack(
        [
            transformer(inputs_embeds=table[token_ids][None])[0][0, positions]
            for token_ids, positions in zip(sentence_ids, sentences.positions, strict=True)
        ]
    )
    for pair_index in (0, 2):
        for concept in (0, 1):
            states = unbatched_states[np.flatnonzero(pair_indices == pair_index), concept]
            for role in (0, 1):
                expected = (states.tanh() @ encoder.attention[role]).softmax(0) @ states
                torch.testing.assert_close(pooled[pair_index, concept, role], encoder.project(expected))


def test_text_encoder_matches_transformers_outputs_and_gradients(tokenizer, monkeypatch):
    monkeypatch.setattr(encoding, "MAX_CPU_PADDING", 2)
    encoder = TextEncoder(build_small_transformer("bert", len(tokenizer)), 2, 4, dropout=False)
    texts = ["gout and obesity", "obesity is the usual cause of gout", "gout or obesity."]
    sentences = mark_example_sentences(tokenizer, texts)
    batch = TextBatch.from_sentences(sentences, np.arange(3), sentences.positions, np.arange(3), 3, CPU)
    assert [len(mask) for mask in batch.masks] == [1, 2]

    def compute_outputs_and_gradients():
        training_vectors, _ = encoder.train()(batch, by_concept=True)
        loss = training_vectors.square().sum()
        gradients = torch.autograd.grad(loss, list(encoder.parameters()), materialize_grads=True)
        with torch.no_grad():
            scoring_vectors, _ = encoder.eval()(batch, by_concept=True)
        return [training_vectors, scoring_vectors, *(gradient.to_dense() for gradient in gradients)]

    actual = compute_outputs_and_gradients()
    monkeypatch.setattr(text_encoder, "is_plain_bert", lambda _: False)
    torch.testing.assert_close(actual, compute_outputs_and_gradients(), atol=1e-4, rtol=1e-4)


def test_text_encoder_trains_and_reloads_non_bert_architecture(example_directory, tokenizer):
    build_small_transformer("electra", len(tokenizer)).save_pretrained(example_directory / "electra")
    tokenizer.save_pretrained(example_directory / "electra")
    project = update_config(example_directory, model={"encoder": "electra"})
    remapcli.train(project)
    assert remapcli.evaluate(project).metrics["text"]["micro"]["recall"] > 0
