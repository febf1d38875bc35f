import json
import shutil

import pytest

import remapcli
from tests.helpers.predictions import MODEL_PATH, list_probabilities


def test_model_directory_scores_corpus_text_and_pairs_without_project(trained_directory, tmp_path, run_cli):
    model_directory = shutil.move(trained_directory / MODEL_PATH, tmp_path / "model")
    shutil.rmtree(trained_directory)
    text = "Kidney disease often leads to a tremor of the hands."
    (tmp_path / "new.txt").write_text(text)
    result = run_cli("predict", "--model", "model", "--corpus", "new.txt", "--min-probability", "0", "--json")
    edges = [json.loads(line) for line in result.out.splitlines()]
    # Kidney disease is not a node of the graph.
    assert [(edge["sides"], edge["graph_score"]) for edge in edges] == [(["text"], None)] * 3
    assert edges[0]["probability"] == edges[0]["text_score"]

    model = remapcli.load_model(model_directory)
    for table in (model.score_text(text), model.score_pairs([("tremor", "kidney disease")], text)):
        assert table["probability"].to_pylist() == pytest.approx(list_probabilities(edges))
    assert model.score_pairs([("gout", "obesity")])["sides"].to_pylist() == [["graph"]] * 3
    assert len(model.score_text("Nothing to see here at all.")) == 0
    output = run_cli("predict", "--model", "model", "--text", text).out
    assert "[[Kidney disease]] often leads to a [[tremor]]" in output
