import re
from itertools import pairwise

import numpy as np
import pytest

import remapcli
from remapcli import Project
from remapcli.levels.bag.saved_model import BagSavedModel
from tests.helpers.predictions import predict_edges, read_pair_bags
from tests.helpers.projects import list_imported_modules, read_table_rows, update_config


@pytest.mark.parametrize("pooling", ["sentences", "concepts"])
def test_explain_effect_is_text_logit_change_on_removing_sentence(example_directory, pooling):
    project = update_config(example_directory, text={"pooling": pooling})
    saved_model = BagSavedModel(remapcli.train(project))
    (example_directory / "corpus/a.txt").write_text(
        "Gout is a cause of tremor in adults. Tremor and gout are two words. A tremor may come with old gout."
    )
    explanation = remapcli.explain(project, "gout", "tremor")
    best_edge = explanation.edges[0]
    is_inverse = best_edge["head"] == "EX:tremor"
    relation_index = 0 if best_edge["relation"] == "ddx" else 1 + is_inverse
    pairs = [("EX:gout", "EX:tremor")]
    bags = read_pair_bags(example_directory, pairs)

    def compute_text_logit(excluded_text=""):
        inputs, _ = saved_model.score_pairs(pairs, bags.filter(bags["text"] != excluded_text))
        logits = saved_model.ensemble.networks["remap"].compute_logits(inputs, np.arange(1))
        return logits["text"][0, relation_index]

    effects = [sentence["effect"] for sentence in explanation.sentences]
    expected = [
        compute_text_logit() - compute_text_logit(sentence["text"]) for sentence in explanation.sentences
    ]
    assert effects == pytest.approx(expected, abs=1e-5)
    assert effects == sorted(effects, reverse=True)
    assert len(set(effects)) == 3


def test_explain_uses_cached_scores_without_importing_torch(trained_directory):
    edge = next(edge for edge in predict_edges(trained_directory) if "graph" in edge["sides"])
    concepts = [edge["head_name"], edge["tail"]]
    assert "torch" not in list_imported_modules(["explain", "-C", trained_directory, *concepts])
    explanation = remapcli.explain(Project(trained_directory), *concepts)
    assert explanation.edges[0]["probability"] == edge["probability"]


def test_explain_paths_consist_of_graph_triplets(trained_directory):
    project = Project(trained_directory)
    triplets = read_table_rows(project, "triplets", "head", "relation", "tail")
    edges = [edge for edge in predict_edges(trained_directory) if "graph" in edge["sides"]][:5]
    path_count = 0
    for edge in edges:
        for path in remapcli.explain(project, edge["head_name"], edge["tail"]).paths:
            path_count += 1
            assert path["concepts"][0] == edge["head"]
            assert path["concepts"][-1] == edge["tail"]
            for endpoints, step in zip(pairwise(path["concepts"]), path["steps"], strict=True):
                expected = {
                    (head, relation, tail)
                    for head, relation, tail in triplets
                    if {head, tail} == set(endpoints)
                }
                assert expected
                assert set(step) == expected
    assert path_count > 0


def test_explain_prints_known_edges_marked_sentences_and_directed_paths(trained_directory, run_cli):
    def run_explain(*concepts):
        return run_cli("explain", "-C", trained_directory, *concepts).out

    output = run_explain("migraine", "nausea")
    assert "In the graph already" in output
    assert "[[Migraine]] causes" in output
    gout_output = run_explain("gout", "fever") + run_explain("gout", "osteoarthritis")
    assert re.search(r"gout <-may_cause- \w+", gout_output)


def test_explain_rejects_two_names_of_one_concept(trained_directory, run_cli):
    assert "the same concept" in run_cli("explain", "-C", trained_directory, "gout", "EX:gout").err
