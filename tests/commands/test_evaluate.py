import json
import shutil
from collections import Counter

import pytest

import remapcli
from remapcli import Project, RemapError
from remapcli.modeling.metadata import read_metadata
from tests.helpers.predictions import MODEL_PATH
from tests.helpers.projects import append_text, format_tsv, update_config

GOLD_HEADER = "head relation tail"


def test_evaluate_json_has_every_view_and_relation(trained_directory, run_cli):
    result = run_cli("evaluate", "-C", trained_directory, "--gold", "annotated.tsv", "--json")
    metrics_by_view = json.loads(result.out)
    assert list(metrics_by_view) == ["text", "graph", "fused"]
    for metrics_by_relation in metrics_by_view.values():
        assert list(metrics_by_relation) == ["micro", "ddx", "may_cause", "may_be_caused_by"]
        for metrics in metrics_by_relation.values():
            for name in ("precision", "recall", "f1", "accuracy", "average_precision"):
                assert 0 <= metrics[name] <= 1
            assert metrics["related_only"]["recall"] == metrics["recall"]


def test_evaluate_is_invariant_to_ids_names_and_pair_direction(trained_directory):
    inverse_labels = {"may_cause": "May be caused by", "may_be_caused_by": "may cause"}
    _, *rows = (line.split("\t") for line in (trained_directory / "annotated.tsv").read_text().splitlines())
    reversed_rows = [
        (f"EX:{tail.lower().replace(' ', '_')}", inverse_labels.get(label, label), head.upper())
        for head, label, tail in rows
    ]
    (trained_directory / "reversed.tsv").write_text(format_tsv(GOLD_HEADER, *reversed_rows, *rows))
    expected = remapcli.evaluate(Project(trained_directory), "annotated.tsv")
    actual = remapcli.evaluate(Project(trained_directory), "reversed.tsv")
    assert actual.counts == expected.counts
    for view in expected.metrics:
        assert actual.metrics[view]["micro"]["f1"] == expected.metrics[view]["micro"]["f1"]


def test_evaluate_counts_unlinked_pairs_as_false_negatives(trained_directory, caplog):
    (trained_directory / "other.tsv").write_text(format_tsv(GOLD_HEADER, "measles ddx rubella"))
    evaluation = remapcli.evaluate(Project(trained_directory), "other.tsv")
    assert evaluation.counts["not linked"] == 1
    assert evaluation.metrics["fused"]["micro"]["f1"] == 0
    assert "'measles', 'rubella'" in caplog.text


def test_evaluate_relations_option_limits_metrics_and_counts_ignored_rows(trained_directory, run_cli):
    gold_path = shutil.copy(trained_directory / "annotated.tsv", trained_directory / "more.tsv")
    append_text(gold_path, format_tsv("gout treats fever"))
    command = ["evaluate", "-C", trained_directory]
    result = run_cli(*command, "--gold", "more.tsv", "--relations", "may cause", "--json")
    assert list(json.loads(result.out)["text"]) == ["micro", "may_cause", "may_be_caused_by"]
    assert "7  left out: rows labelled ddx" in result.err
    assert "1  left out: rows labelled treats" in result.err
    assert "not one of ddx" in run_cli(*command, "--relations", "treats").err


@pytest.mark.parametrize("command", ["train", "run", "evaluate"])
def test_unknown_gold_label_is_rejected_before_building(example_directory, run_cli, command):
    shutil.rmtree(example_directory / "artifacts")
    (example_directory / "annotated.tsv").write_text(
        format_tsv(GOLD_HEADER, "gout NA fever", "obesity may_cuase gout")
    )
    result = run_cli(command, "-C", example_directory)
    assert result.status == 1
    assert "annotated.tsv, line 3: unknown relation 'may_cuase'" in result.err
    assert "ddx, may_cause, may_be_caused_by, NA" in result.err
    assert not list(example_directory.glob("artifacts/*/"))


def test_evaluate_requires_trained_model(example_directory):
    with pytest.raises(RemapError, match="Run `remap train` first"):
        remapcli.evaluate(Project(example_directory))


def test_evaluate_selects_latest_model_or_one_by_number_name_or_path(trained_directory):
    project = update_config(trained_directory, train={"variant": "M"})
    remapcli.train(project)
    assert remapcli.evaluate(project).model.name == "002-M"
    for model in ("1", "001-B", "models/001-B"):
        assert remapcli.evaluate(project, model=model).model.name == "001-B"
    with pytest.raises(RemapError, match="are: 001-B, 002-M"):
        remapcli.evaluate(project, model="3")


def test_evaluate_warns_of_inputs_changed_since_training(trained_directory, caplog):
    remapcli.evaluate(Project(trained_directory))
    assert "changed since" not in caplog.text
    append_text(trained_directory / "triplets.tsv", format_tsv("EX:fever may_cause EX:seizures new"))
    remapcli.evaluate(Project(trained_directory))
    assert "inputs.triplets changed since 001-B was trained" in caplog.text


def test_model_directory_is_independent_of_splits_and_encoder(example_directory, encoder_directory, tmp_path):
    encoder_copy = shutil.copytree(encoder_directory, example_directory / "my-encoder")
    project = update_config(example_directory, model={"encoder": "my-encoder"})
    model_directory = remapcli.train(project)
    expected_metrics = remapcli.evaluate(project).metrics
    moved_directory = model_directory.rename(tmp_path / "elsewhere")
    shutil.rmtree(encoder_copy)
    shutil.rmtree(example_directory / "artifacts/splits")
    assert remapcli.evaluate(project, model=moved_directory).metrics == expected_metrics
    suffixes = {path.suffix for path in moved_directory.glob("**/*.*")}
    assert suffixes <= {".json", ".parquet", ".safetensors", ".txt"}


@pytest.mark.parametrize(
    ("file_name", "content", "expected_message"),
    [
        ("model.json", '{"format": 99}', "format version 99"),
        ("model.json", "{", "corrupt"),
        ("weights.safetensors", "truncated", "incomplete or corrupt"),
        ("edges.parquet", "truncated", "corrupt"),
    ],
)
def test_evaluate_rejects_newer_or_corrupt_model(trained_directory, file_name, content, expected_message):
    (trained_directory / MODEL_PATH / file_name).write_text(content)
    with pytest.raises(RemapError, match=f"001-B.*{expected_message}"):
        remapcli.evaluate(Project(trained_directory))


def test_evaluate_reports_low_degree_pairs_separately(trained_directory):
    project = Project(trained_directory)
    degrees = Counter(edge[side] for edge in remapcli.show(project, "edges") for side in ("head", "tail"))
    expected_support = sum(
        len(row["relations"])
        for row in remapcli.show(project, "examples")
        if row["split"] == "gold" and min(degrees[row["head"]], degrees[row["tail"]]) <= 2
    )
    metrics = remapcli.evaluate(project).metrics["fused"]["micro"]
    assert metrics["few_edges"]["support"] == expected_support
    assert 0 < expected_support < metrics["support"]


def test_evaluate_ranks_gold_pairs_at_calibrated_positive_rate(synthetic_directory, run_cli):
    model_directory = remapcli.train(update_config(synthetic_directory, negatives={"ratio": 0.3}))
    positive_rate = read_metadata(model_directory).calibration.positive_rate
    command = ["evaluate", "-C", synthetic_directory]
    ranking = json.loads(run_cli(*command, "--precision", "0.9", "--json").out)["fused"]["micro"]["ranking"]
    assert ranking["rate"] == pytest.approx(positive_rate, abs=0.01)
    assert ranking["precision_at"]["100"] > 0.9
    assert ranking["precision"] > 0.8
    assert "precision in the top 100" in run_cli(*command).out
    assert "not a fraction" in run_cli(*command, "--precision", "90").err
