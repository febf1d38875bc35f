import json

import pytest

import remapcli
from remapcli import Project, RemapError
from tests.helpers.abstracts import (
    CHEMICAL,
    DEV_ABSTRACTS,
    DISEASE,
    TEST_ABSTRACTS,
    TRAIN_ABSTRACTS,
    format_corpus,
    write_annotated_project,
)


@pytest.fixture(scope="module")
def document_project_directory(tmp_path_factory, encoder_directory):
    root = write_annotated_project(tmp_path_factory.mktemp("trained"), encoder_directory)
    remapcli.train(Project(root))
    return root


def test_evaluate_reports_micro_macro_and_relation_metrics(document_project_directory, run_cli):
    output = json.loads(run_cli("evaluate", "-C", document_project_directory, "--json").out)
    assert list(output) == ["document"]
    metrics = output["document"]
    micro = metrics["micro"]
    gold_relations = [relation for abstract in TEST_ABSTRACTS for relation in abstract.relations]
    assert list(metrics) == ["micro", "macro", "causes", "treats"]
    assert micro["f1"] > 0.9
    assert micro["support"] == len(gold_relations)
    mean_recall = (metrics["causes"]["recall"] + metrics["treats"]["recall"]) / 2
    assert metrics["macro"]["recall"] == pytest.approx(mean_recall)

    graph_abstracts = TRAIN_ABSTRACTS + DEV_ABSTRACTS + TEST_ABSTRACTS[:10]
    graph_relations = {relation for abstract in graph_abstracts for relation in abstract.relations}
    new_count = sum(relation not in graph_relations for relation in gold_relations)
    false_negative_count = micro["support"] - micro["correct"]
    assert 0 < new_count - false_negative_count <= micro["correct_not_in_graph"] <= new_count
    assert "macro" in run_cli("run", "-C", document_project_directory).out
    assert "document validation F1" in run_cli("status", "-C", document_project_directory).out


def test_evaluate_counts_unmentioned_label_as_miss_and_skips_other_relations(
    document_project_directory, tmp_path
):
    project = Project(document_project_directory)
    first_abstract, *other_abstracts = TEST_ABSTRACTS
    relations = [*first_abstract.relations, ("causes", "D999999", DISEASE), ("binds", CHEMICAL, DISEASE)]
    gold_path = tmp_path / "extended.txt"
    gold_path.write_text(format_corpus([first_abstract._replace(relations=relations), *other_abstracts]))
    original = remapcli.evaluate(project)
    extended = remapcli.evaluate(project, gold_path)
    original_micro = original.metrics["document"]["micro"]
    extended_micro = extended.metrics["document"]["micro"]
    assert extended_micro["support"] == original_micro["support"] + 1
    assert extended_micro["precision"] == original_micro["precision"]
    assert extended_micro["recall"] == original_micro["correct"] / extended_micro["support"]
    assert extended.counts["left out: rows labelled binds"] == 1
    treats_metrics = remapcli.evaluate(project, relations=["treats"]).metrics["document"]
    assert treats_metrics["micro"]["f1"] == original.metrics["document"]["treats"]["f1"]


def test_evaluate_excludes_training_documents(document_project_directory, tmp_path):
    project = Project(document_project_directory)
    gold_path = tmp_path / "mixed.txt"
    gold_path.write_text(format_corpus([*TEST_ABSTRACTS, TRAIN_ABSTRACTS[0]._replace(doc_id=5)]))
    assert remapcli.evaluate(project, gold_path).counts["documents scored"] == len(TEST_ABSTRACTS)
    with pytest.raises(RemapError, match="saw 60 of the 60 documents"):
        remapcli.evaluate(project, "corpus.txt")
