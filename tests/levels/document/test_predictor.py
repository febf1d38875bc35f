import json
import re
import shutil
import subprocess
import sys

import pytest

import remapcli
from remapcli import Project
from remapcli.commands.predictors import create_predictor, open_project_model
from tests.helpers.abstracts import (
    CHEMICAL,
    DEV_ABSTRACTS,
    DISEASE,
    TEST_ABSTRACTS,
    TRAIN_ABSTRACTS,
    format_abstract,
    format_corpus,
    format_graph,
    write_annotated_project,
)
from tests.helpers.predictions import get_triplet, list_probabilities
from tests.helpers.projects import format_tsv, read_table_rows

# Mentions of concepts that are absent from the training data, as (text, type, id).
ZOL = ("zol", "Chemical", "Z1")
YOL = ("yol", "Chemical", "Y1")
ZITIS = ("zitis", "Disease", "Z2")
MARKUP_MENTION = ("<b>=x\x1b", "Chemical", "E1")
UNLABELLED_CORPUS = (
    format_abstract(50001, ["The", ZOL, "induces", ZITIS, "in adults.", "The", ZOL, "is common."])
    + format_abstract(50002, ["The", ZOL, "induces", ZITIS, "in adults."], title="")
    + format_abstract(50003, ["The", YOL, "induces no", ZITIS, "in adults."])
    + format_abstract(50004, ["The", MARKUP_MENTION, "prevents", ZITIS, "in adults."])
    + format_corpus(TEST_ABSTRACTS, include_relations=False)
)


@pytest.fixture(scope="module")
def shared_project_directory(tmp_path_factory, encoder_directory):
    root = write_annotated_project(
        tmp_path_factory.mktemp("predictor"),
        encoder_directory,
        corpus={"train.txt": format_corpus(TRAIN_ABSTRACTS), "new.txt": UNLABELLED_CORPUS},
        triplets=format_graph(TRAIN_ABSTRACTS),
    )
    remapcli.train(Project(root))
    return root


@pytest.fixture
def project(shared_project_directory, tmp_path):
    return Project(shutil.copytree(shared_project_directory, tmp_path / "project"))


def list_triplets(edge_table):
    return [get_triplet(edge) for edge in edge_table.to_pylist()]


def test_predict_returns_new_edges_with_documents_and_spans(project):
    edges = {get_triplet(edge): edge for edge in remapcli.predict(project).to_pylist()}
    assert edges.keys() == {("Z1", "causes", "Z2"), ("E1", "treats", "Z2")}
    edge = edges["Z1", "causes", "Z2"]
    assert edge["head_name"] == "zol"
    assert edge["documents"] == 2
    assert edge["sides"] == ["text"]
    assert edge["graph_score"] is None
    assert {passage["doc_id"] for passage in edge["evidence"]} == {"50001", "50002"}
    texts = dict(read_table_rows(project, "documents", "doc_id", "text"))
    for passage in edge["evidence"]:
        text = passage["text"]
        assert texts[passage["doc_id"]][passage["start"] :].startswith(text)
        assert text[passage["head_start"] : passage["head_end"]] == "zol"
        assert text[passage["tail_start"] : passage["tail_end"]] == "zitis"


def test_negated_passage_does_not_support_edge(project):
    assert "Y1" not in remapcli.predict(project, min_probability=0)["head"].to_pylist()
    explanation = remapcli.explain(project, "yol", "zitis")
    assert [passage["negated"] for passage in explanation.sentences] == [True]
    assert explanation.edges[0]["documents"] == 0


def test_predict_scores_only_new_shards_and_preserves_training_artifacts(project, caplog):
    remapcli.predict(project)
    assert all(status.state != "out of date" for status in remapcli.status(Project(project.root)))
    abstract = format_abstract(50009, ["The", YOL, "prevents", DISEASE, "in adults."])
    (project.root / "more.txt").write_text(abstract)
    extended_project = project.with_overrides({"inputs.corpus": ["train.txt", "new.txt", "more.txt"]})
    assert ("Y1", "treats", DISEASE) in list_triplets(remapcli.predict(extended_project))
    assert "1 of 3 shards need scoring" in caplog.text


def test_concept_and_pair_queries_score_equally_with_and_without_cache(project):
    (project.root / "pairs.tsv").write_text(format_tsv("head tail", "zitis Z1"))

    def query_best_edges():
        concept_edges = remapcli.predict(project, concept="zol", relation="causes").to_pylist()
        pair_edges = remapcli.predict(project, pairs="pairs.tsv").to_pylist()
        return [concept_edges[0], pair_edges[0]]

    uncached_edges = query_best_edges()
    remapcli.predict(project)
    edges = uncached_edges + query_best_edges()
    assert {(edge["head"], edge["relation"], edge["documents"]) for edge in edges} == {("Z1", "causes", 2)}
    assert list_probabilities(edges) == pytest.approx([edges[0]["probability"]] * 4, abs=1e-5)


def test_explain_uses_cached_scores_without_importing_torch(project):
    remapcli.predict(project)
    script = (
        "import sys, remapcli\n"
        "explanation = remapcli.explain(remapcli.Project('.'), 'zol', 'Z2')\n"
        "print(explanation.edges[0]['relation'], 'torch' in sys.modules)"
    )
    process = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True)
    assert process.stdout.split() == ["causes", "False"], process.stderr


def test_explain_ranks_passages_by_effect(project):
    remapcli.predict(project)
    passages = remapcli.explain(project, "zitis", "zol").sentences
    best, second_best, *_ = (passage for passage in passages if passage["doc_id"] == "50001")
    assert best["text"] == "The zol induces zitis in adults."
    assert best["effect"] > second_best["effect"] >= 0


def test_explain_lists_known_edges_and_paths(project):
    relation, head, tail = TRAIN_ABSTRACTS[0].relations[0]
    explanation = remapcli.explain(project, head, tail)
    assert (head, relation, tail) in explanation.known
    assert explanation.paths


def test_model_directory_links_and_scores_text_and_corpus_without_project(project, tmp_path, run_cli):
    model_directory = shutil.move(project.root / "models/001-document", tmp_path / "model")
    shutil.rmtree(project.root)
    model = remapcli.load_model(model_directory)
    edges = model.score_text("The baol prevents gaitis in adults.")
    assert list_triplets(edges)[0] == (CHEMICAL, "treats", DISEASE)
    assert len(model.score_text("Nothing.")) == 0
    assert len(model.score_pairs([(CHEMICAL, DISEASE)])) == 0

    (tmp_path / "new.jsonl").write_text(json.dumps({"id": "n", "text": "The baol induces zitis in adults."}))
    result = run_cli("predict", "--model", "model", "--corpus", "new.jsonl", "--json")
    assert json.loads(result.out)["evidence"][0]["doc_id"] == "n"


def test_rejected_edge_is_omitted_from_predictions_and_pubtator(project):
    (project.root / "reviews.tsv").write_text(format_tsv("head relation tail verdict", "Z1 causes Z2 reject"))
    reviewed_project = project.with_overrides({"inputs.reviews": "reviews.tsv"})
    assert list_triplets(remapcli.predict(reviewed_project)) == [("E1", "treats", "Z2")]
    metrics = remapcli.evaluate(reviewed_project, "reviews.tsv").metrics
    assert metrics["reviews"]["micro"] == {"precision": 0, "reviewed": 1}
    assert "causes\tZ1" not in remapcli.export(reviewed_project, format="pubtator").read_text()


def test_pubtator_export_round_trips_mentions_and_predicted_relations(project):
    path = remapcli.export(project, format="pubtator")
    assert "\x1b" not in path.read_text()
    exported_project = Project(path.parent, overrides={"inputs": {"corpus": path.name}}, bare=True)
    columns = ("doc_id", "start", "end", "concept_ids")
    expected_annotations = read_table_rows(project, "annotations", *columns)
    assert read_table_rows(exported_project, "annotations", *columns) == expected_annotations
    relations = read_table_rows(exported_project, "relations", "doc_id", "relation", "head", "tail")
    assert ("50002", "causes", "Z1", "Z2") in relations
    assert ("10000", *TRAIN_ABSTRACTS[0].relations[0]) in relations


@pytest.mark.parametrize("format_name", ["tsv", "parquet", "jsonl", "graphml", "kgx", "neo4j"])
def test_export_contains_predicted_and_known_edges(project, format_name):
    path = remapcli.export(project, format=format_name, with_graph=True)
    file_paths = [path] if path.is_file() else path.iterdir()
    content = b"".join(file_path.read_bytes() for file_path in file_paths)
    assert b"Z1" in content
    assert CHEMICAL.encode() in content


def test_report_contains_edges_metrics_and_stage_counts(project):
    remapcli.evaluate(project)
    page = remapcli.report(project).read_text()
    content = json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])
    assert len(content["edges"]) == 2
    assert "<b>" not in page
    assert [list(views) for _, views in content["metrics"]] == [["document"]] * 2
    assert "examples" in dict(content["stages"])

    shutil.rmtree(project.root / "artifacts/examples")
    assert '"misses":[]' in remapcli.report(Project(project.root)).read_text()


def test_worst_errors_have_concept_names_and_passages(tmp_path, encoder_directory):
    # The verb "with" implies no relation, so the label is a false negative.
    mislabelled_abstract = format_abstract(
        9, ["The", ("wol", "Chemical", "W1"), "with", DISEASE, "in adults."], [("causes", "W1", DISEASE)]
    )
    validation_corpus = format_corpus(DEV_ABSTRACTS) + mislabelled_abstract
    project = Project(write_annotated_project(tmp_path, encoder_directory, validation=validation_corpus))
    remapcli.train(project)
    errors = create_predictor(project, open_project_model(project)).find_worst_errors()
    false_negative = errors["misses"].row(0, named=True)
    assert false_negative["head_name"] == "wol"
    assert false_negative["evidence"][0]["text"] == "The wol with gaitis in adults."
