import json
import shutil

import pytest

import remapcli
from remapcli import Project
from remapcli.training import trainer
from tests.helpers.abstracts import (
    DEV_ABSTRACTS,
    DOCUMENT_PHASE,
    TEST_ABSTRACTS,
    TRAIN_ABSTRACTS,
    format_corpus,
    format_labels,
    write_annotated_project,
    write_document_project,
)

SINGLE_EPOCH_PHASE = DOCUMENT_PHASE | {"epochs": 1}


def test_train_treats_label_files_as_partial_and_reaches_high_f1(tmp_path, encoder_directory, caplog):
    root = write_document_project(
        tmp_path,
        encoder_directory,
        corpus=format_corpus(TRAIN_ABSTRACTS + DEV_ABSTRACTS + TEST_ABSTRACTS, include_relations=False),
        labels=format_labels(TRAIN_ABSTRACTS),
        validation=format_labels(DEV_ABSTRACTS),
        gold=format_labels(TEST_ABSTRACTS),
    )
    assert remapcli.run(Project(root))[0].metrics["document"]["micro"]["f1"] > 0.85
    assert "assumed to list 33%" in caplog.text


def test_train_resumes_to_identical_weights_without_input_files(tmp_path, encoder_directory, monkeypatch):
    settings = {"checkpoint_seconds": 0, "document": SINGLE_EPOCH_PHASE}
    root = write_annotated_project(tmp_path / "uninterrupted", encoder_directory, train=settings)
    remapcli.build_bags(Project(root))
    interrupted_root = shutil.copytree(root, tmp_path / "interrupted", ignore=shutil.ignore_patterns("*.txt"))
    expected_weights = (remapcli.train(Project(root)) / "weights.safetensors").read_bytes()
    remaining_steps = iter(range(5))
    original_take_step = trainer.take_step

    def take_limited_step(*arguments):
        next(remaining_steps)
        return original_take_step(*arguments)

    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(trainer, "take_step", take_limited_step)
        remapcli.train(Project(interrupted_root, frozen=True))
    resumed_directory = remapcli.train(Project(interrupted_root, frozen=True))
    assert (resumed_directory / "weights.safetensors").read_bytes() == expected_weights


def test_compare_runs_paper_models_and_graph_ablations(tmp_path, encoder_directory, run_cli):
    root = write_annotated_project(
        tmp_path / "project", encoder_directory, train={"document": SINGLE_EPOCH_PHASE}
    )
    rows = json.loads(run_cli("compare", "-C", root, "--seeds", 1, "--json").out)["rows"]
    names = ["paper-text", "paper-text-bran", "paper", "paper-bran", "default", "no-graph", "direct-edges"]
    assert [row["model"] for row in rows] == names
    expected_f1 = remapcli.run(Project(root))[0].metrics["document"]["micro"]["f1"]
    assert rows[names.index("default")]["metrics"]["micro"]["f1"]["value"] == pytest.approx(expected_f1)
    assert "over the documents" in run_cli("compare", "-C", root, "--seeds", 1).out


def test_paper_preset_trains_and_predicts(tmp_path, encoder_directory, run_cli):
    root = write_annotated_project(tmp_path / "project", encoder_directory, train={"document": {"epochs": 1}})
    assert run_cli("train", "-C", root, "--preset", "paper").status == 0
    edge = remapcli.predict(Project(root), text="The baol induces gaitis in adults.").to_pylist()[0]
    assert edge["text_score"] is None
    assert edge["graph_score"] is None
    assert edge["sides"] == ["text", "graph"]


def test_example_project_trains_at_document_level_from_lexicon_and_graph(example_directory, caplog):
    config_path = example_directory / "remap.toml"
    config = config_path.read_text().replace("[model]", '[model]\nlevel = "document"')
    config_path.write_text("\n".join(line for line in config.splitlines() if not line.startswith("gold")))
    project = Project(example_directory).with_overrides({"train.document.epochs": 1})
    remapcli.train(project)
    assert {row["relation"] for row in remapcli.show(project, "schema")} == {"ddx", "may_cause"}
    edges = remapcli.predict(project, min_probability=0).to_pylist()
    assert "changed since" not in caplog.text
    assert all(edge["head"] < edge["tail"] for edge in edges if edge["relation"] == "ddx")
    assert {edge["relation"] for edge in edges} == {"ddx", "may_cause"}
