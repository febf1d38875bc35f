import pytest

import remapcli
from remapcli import Project, RemapError
from tests.helpers.predictions import (
    list_probabilities,
    predict_edges,
    record_scored_pairs,
    select_pair_edges,
    update_metadata,
)
from tests.helpers.projects import append_text, collect_pairs, read_table_rows


def test_predict_returns_new_edges_by_descending_probability(trained_directory):
    project = Project(trained_directory)
    edges = predict_edges(trained_directory)
    cooccurring_pairs = collect_pairs(read_table_rows(project, "associations"))
    known_pairs = collect_pairs(read_table_rows(project, "triplets"))
    hierarchy_pairs = set(map(frozenset, read_table_rows(project, "hierarchy", "child", "parent")))
    assert collect_pairs(edges) <= cooccurring_pairs - known_pairs - hierarchy_pairs
    assert len(collect_pairs(edges)) > 50
    assert list_probabilities(edges) == sorted(list_probabilities(edges), reverse=True)
    assert {edge["relation"] for edge in edges} == {"ddx", "may_cause"}


def test_predict_evidence_spans_are_mentions_of_head_and_tail(trained_directory):
    project = Project(trained_directory)
    mentions = set(read_table_rows(project, "mentions", "doc_id", "start", "end", "concept_id"))
    texts = dict(read_table_rows(project, "documents", "doc_id", "text"))
    edges = predict_edges(trained_directory)
    assert edges
    for edge in edges:
        assert edge["documents"] >= len({sentence["doc_id"] for sentence in edge["evidence"]}) > 0
        for sentence in edge["evidence"]:
            offset = sentence["start"]
            assert texts[sentence["doc_id"]][offset:].startswith(sentence["text"])
            for side in ("head", "tail"):
                start = offset + sentence[f"{side}_start"]
                end = offset + sentence[f"{side}_end"]
                assert (sentence["doc_id"], start, end, edge[side]) in mentions


def test_predict_defaults_to_decision_threshold_and_ignores_view_thresholds(trained_directory):
    threshold = predict_edges(trained_directory)[20]["probability"] - 1e-7
    update_metadata(trained_directory, "thresholds", fused=[2, 2, 2])
    update_metadata(trained_directory, "calibration", accept=threshold)
    assert len(predict_edges(trained_directory, min_probability=None)) == 21


def test_unreachable_threshold_gives_no_edges_empty_report_and_export_error(trained_directory, run_cli):
    options = ["-C", trained_directory, "--min-probability", "1"]
    assert run_cli("predict", *options).out == "no edges\n"
    assert run_cli("report", *options).status == 0
    assert "nothing to export" in run_cli("export", *options).err


def test_predict_filters_by_concept_and_directed_relation(trained_directory):
    expected = [
        edge
        for edge in predict_edges(trained_directory)
        if edge["relation"] == "may_cause" and edge["tail"] == "EX:fever"
    ]
    assert expected
    assert predict_edges(trained_directory, concept="Fevers", relation="may be caused by") == expected


def test_predict_scores_pair_file_with_and_without_sentences(trained_directory):
    (trained_directory / "pairs.csv").write_text("Tail,Head\nnausea,migraine\nEX:obesity,pneumonia\n")
    edges = predict_edges(trained_directory, pairs="pairs.csv")
    edges_with_text = select_pair_edges(edges, "migraine", "nausea")
    assert [edge["sides"] for edge in edges_with_text] == [["text", "graph"]] * 3
    edges_without_text = select_pair_edges(edges, "obesity", "pneumonia")
    assert [edge["sides"] for edge in edges_without_text] == [["graph"]] * 3
    assert all(edge["text_score"] is None and edge["evidence"] == [] for edge in edges_without_text)

    append_text(trained_directory / "pairs.csv", "migrane,gout\n")
    with pytest.raises(RemapError, match=r"'migrane'\. Did you mean 'migraine'"):
        predict_edges(trained_directory, pairs="pairs.csv")


def test_predict_on_other_corpus_preserves_project_artifacts_and_scores(trained_directory, monkeypatch):
    original_edges = predict_edges(trained_directory)
    (trained_directory / "other.txt").write_text("Tremor and gout were seen in many adults.")
    other_edges = predict_edges(trained_directory, corpus=["other.txt"])
    assert collect_pairs(other_edges) == {frozenset(("EX:gout", "EX:tremor"))}
    states = {status.state for status in remapcli.status(Project(trained_directory))}
    assert states == {"up to date", "no input"}
    scored_pairs = record_scored_pairs(monkeypatch)
    assert predict_edges(trained_directory) == original_edges
    assert scored_pairs == []
