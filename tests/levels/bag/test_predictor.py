import numpy as np
import pytest
from scipy.special import expit

import remapcli
from remapcli import Project
from remapcli.levels.bag.saved_model import BagSavedModel
from tests.helpers.bag_models import load_pair_scorer
from tests.helpers.predictions import (
    MODEL_PATH,
    get_triplet,
    list_probabilities,
    predict_edges,
    read_pair_bags,
    read_split_pairs,
    update_metadata,
)
from tests.helpers.projects import append_text, format_tsv, update_config


def test_edge_probability_is_model_probability_in_edge_direction(trained_directory):
    edges = [edge for edge in predict_edges(trained_directory) if edge["relation"] == "may_cause"]
    pairs = [(edge["head"], edge["tail"]) for edge in edges]
    saved_model = BagSavedModel(trained_directory / MODEL_PATH)
    _, scores = saved_model.score_pairs(pairs, read_pair_bags(trained_directory, pairs))
    expected = scores.probabilities["fused"][:, saved_model.schema.get_index("may_cause")]
    assert list_probabilities(edges) == pytest.approx(expected, abs=1e-5)


def test_pruning_marks_pruned_edges_and_preserves_other_scores(trained_directory):
    original_scores = {get_triplet(edge): edge["probability"] for edge in predict_edges(trained_directory)}
    prune_threshold = np.quantile(list(original_scores.values()), 0.8)
    update_metadata(trained_directory, "calibration", prune_below=prune_threshold)
    edges = predict_edges(trained_directory)
    assert {edge["pruned"] for edge in edges} == {True, False}

    training_pairs = read_split_pairs(trained_directory, "train")
    for edge in edges:
        is_training_negative = frozenset((edge["head"], edge["tail"])) in training_pairs
        assert (edge["evidence"][0]["effect"] is None) == (edge["pruned"] or is_training_negative)
        if not edge["pruned"]:
            assert edge["probability"] == pytest.approx(original_scores[get_triplet(edge)], abs=1e-5)

    pruned = next(edge for edge in edges if edge["pruned"])
    explanation = remapcli.explain(Project(trained_directory), pruned["head"], pruned["tail"], full=True)
    assert not explanation.edges[0]["pruned"]


@pytest.mark.parametrize(("member", "has_encoder"), [("trees", False), ("remap", True)])
def test_single_member_model_predicts_without_pruning(example_directory, caplog, member, has_encoder):
    remapcli.train(update_config(example_directory, model={"members": [member]}))
    edges = predict_edges(example_directory)
    assert {edge["pruned"] for edge in edges} == {False}
    assert {edge["evidence"][0]["effect"] is not None for edge in edges} == {has_encoder}
    assert ("rank too low" in caplog.text) == has_encoder


def test_concept_unseen_in_training_is_scored_by_text_encoder_only(example_directory):
    append_text(example_directory / "lexicon.tsv", format_tsv("EX:yaws yaws T047 1"))
    saved_model = BagSavedModel(remapcli.train(Project(example_directory)))
    (example_directory / "corpus/new.txt").write_text("Yaws is one cause of fever in children.")
    pairs = [("EX:fever", "EX:yaws")]
    inputs, scores = saved_model.score_pairs(pairs, read_pair_bags(example_directory, pairs), prune=True)
    logits = saved_model.ensemble.networks["remap"].compute_logits(inputs, np.arange(1))["text"]
    blend = saved_model.calibration.blends["text"]
    expected = expit(logits * sum(blend.weights.values()) + blend.biases)
    assert scores.probabilities["fused"] == pytest.approx(expected)


def test_fused_score_equals_only_available_view(trained_directory):
    with_both, graph_only, one_sided, with_neither = range(4)
    pairs = [
        ("EX:migraine", "EX:nausea"),
        ("EX:obesity", "EX:pneumonia"),
        ("EX:kidney_disease", "EX:anemia"),  # shares a sentence, and only anemia has edges
        ("x", "y"),
    ]
    project = Project(trained_directory)
    score_pairs = load_pair_scorer(project, trained_directory / MODEL_PATH)
    text, graph, fused = score_pairs(pairs).probabilities.values()
    assert text.all(axis=1).tolist() == [True, False, True, False]
    assert graph.all(axis=1).tolist() == [True, True, True, False]
    assert np.array_equal(fused[[graph_only, with_neither]], graph[[graph_only, with_neither]])
    assert np.array_equal(fused[one_sided], text[one_sided])
    assert not np.allclose(fused[with_both], [text[with_both], graph[with_both]])

    remap_directory = remapcli.train(update_config(trained_directory, model={"members": ["remap"]}))
    text, graph, fused = load_pair_scorer(project, remap_directory)(pairs).probabilities.values()
    assert not graph[one_sided].any()
    assert np.array_equal(fused[one_sided], text[one_sided])


def test_relation_with_mismatched_types_scores_zero(example_directory):
    relations = {
        "ddx": {"symmetric": True},
        "may_cause": {"inverse": "may_be_caused_by", "head_types": ["T047"]},
    }
    project = update_config(example_directory, relations=relations)
    score_pairs = load_pair_scorer(project, remapcli.train(project))
    probabilities = score_pairs([("EX:migraine", "EX:nausea")]).probabilities["fused"]
    assert (probabilities > 0).tolist() == [[True, True, False]]
