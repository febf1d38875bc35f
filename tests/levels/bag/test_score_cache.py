import json
import shutil

import pytest

from remapcli.levels.bag.data import partitions
from remapcli.levels.bag.score_cache import ScoreCache
from tests.helpers.predictions import get_triplet, list_probabilities, predict_edges, record_scored_pairs
from tests.helpers.projects import list_imported_modules

NEW_SENTENCE = "Tremor and gout were seen in many adults."
NEW_PAIR = ("EX:gout", "EX:tremor")


def write_section(root, heading):
    document = {"id": "new", "sections": [{"heading": heading, "text": NEW_SENTENCE}]}
    (root / "corpus/new.jsonl").write_text(json.dumps(document))


def list_document_counts(edges):
    return sorted((get_triplet(edge), edge["documents"]) for edge in edges)


def test_new_corpus_file_rescores_only_changed_pairs(trained_directory, monkeypatch):
    predict_edges(trained_directory)
    scored_pairs = record_scored_pairs(monkeypatch)
    (trained_directory / "corpus/new.txt").write_text(NEW_SENTENCE)
    edges = predict_edges(trained_directory)
    assert scored_pairs == [NEW_PAIR]

    shutil.rmtree(trained_directory / "predictions")
    expected = predict_edges(trained_directory)
    assert list_probabilities(edges) == pytest.approx(list_probabilities(expected), abs=1e-5)
    assert list_imported_modules(["predict", "-C", trained_directory]).isdisjoint({"torch", "lightgbm"})


def test_changed_heading_gives_same_scores_as_clean_project(trained_directory, tmp_path, monkeypatch):
    clean_directory = shutil.copytree(trained_directory, tmp_path / "clean")
    write_section(clean_directory, "Differential diagnosis")
    expected = {get_triplet(edge): edge["probability"] for edge in predict_edges(clean_directory)}
    write_section(trained_directory, "Causes")
    predict_edges(trained_directory)

    scored_pairs = record_scored_pairs(monkeypatch)
    write_section(trained_directory, "Differential diagnosis")
    actual = {get_triplet(edge): edge["probability"] for edge in predict_edges(trained_directory)}
    assert actual == pytest.approx(expected, abs=1e-6)
    # With a tiny encoder, a stale score could be within the tolerance.
    assert scored_pairs == [NEW_PAIR]


def test_interrupted_prediction_resumes_after_finished_partitions(trained_directory, monkeypatch):
    scored_pairs = record_scored_pairs(monkeypatch)
    monkeypatch.setattr(partitions, "PARTITION_SIZE", 60)
    write_rows = ScoreCache._write_rows

    def write_and_interrupt(cache, rows):
        write_rows(cache, rows)
        assert list(trained_directory.glob("predictions/**/.partitions"))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(ScoreCache, "_write_rows", write_and_interrupt)
        predict_edges(trained_directory)
    assert 10 < len(scored_pairs) < 30

    resumed_edges = predict_edges(trained_directory)
    assert len(scored_pairs) == len(set(scored_pairs)) > 30
    assert not list(trained_directory.glob("predictions/**/.partitions"))

    monkeypatch.undo()
    shutil.rmtree(trained_directory / "predictions")
    assert list_document_counts(resumed_edges) == list_document_counts(predict_edges(trained_directory))
