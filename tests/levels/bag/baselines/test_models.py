import numpy as np
import pytest
import torch

import remapcli
from remapcli import Project
from remapcli.levels.bag.baselines import graph, text
from remapcli.levels.bag.baselines.word2vec import WORD_EMBEDDING_SIZE
from remapcli.levels.bag.model.inputs import PairInputs
from tests.helpers.bag_models import build_untrained_remap
from tests.helpers.comparisons import collect_f1_scores
from tests.helpers.projects import update_config


def build_network(name, context):
    if name == "complex":
        return graph.NodeEmbeddingNetwork(context, graph.ComplEx)
    if name == "rgcn":
        return graph.RGCN(context)
    encoder_class = {"cnn": text.TextCNN, "gru": text.BiGRU}[name]
    word_embeddings = torch.randn(len(context.tokenizer), WORD_EMBEDDING_SIZE)
    return text.SentenceClassifier(context, encoder_class(word_embeddings), use_voting=False)


def test_baselines_learn_synthetic_relations(synthetic_directory):
    names = ["forest", "textcnn", "bigru-attention", "cls", "transe", "complex", "tucker", "rgcn", "boosted"]
    phases = {"text_baseline": {"epochs": 3, "batch_size": 16}, "graph_baseline": {"epochs": 15}}
    project = update_config(synthetic_directory, train=phases)
    f1_scores = collect_f1_scores(remapcli.compare(project, names, seeds=1))
    # The forest removes stop words, which are all the words of "may be due to".
    assert f1_scores.pop(("forest", "text")) > 0.7
    # The text features of the boosted trees are counts, which do not depend on the words.
    del f1_scores["boosted", "text"]
    # The DistMult decoder of RGCN is symmetric.
    assert f1_scores.pop(("rgcn", "graph")) > 0.7
    # TransE cannot represent a symmetric relation within one group and exclude it within another.
    assert f1_scores.pop(("transe", "graph")) > 0.45
    assert {key: f1 for key, f1 in f1_scores.items() if f1 < 0.85} == {}


@pytest.mark.parametrize("name", ["cnn", "gru", "complex", "rgcn"])
def test_baseline_logits_are_invariant_to_batch_and_pair_order(example_directory, name):
    _, dataset = build_untrained_remap(Project(example_directory))
    inputs = dataset.inputs
    network = build_network(name, inputs.context)
    schema = inputs.context.schema

    def compute_logits(pairs):
        pair_inputs = PairInputs(inputs.context, pairs, inputs.bags, inputs.device)
        return network.compute_logits(pair_inputs, np.arange(len(pairs)))[network.views[0]]

    batch_logits = compute_logits(inputs.pairs)
    reversed_logits = np.concatenate([compute_logits([(tail, head)]) for head, tail in inputs.pairs[:8]])
    assert reversed_logits[:, schema.inverse_indices] == pytest.approx(
        batch_logits[:8], abs=1e-5, nan_ok=True
    )

    forward_logits = batch_logits[:, schema.get_index("may_cause")]
    inverse_logits = batch_logits[:, schema.get_index("may_be_caused_by")]
    is_directional = np.nanmax(abs(forward_logits - inverse_logits)) > 1e-4
    assert is_directional == (name != "rgcn")  # The DistMult decoder of RGCN is symmetric.
