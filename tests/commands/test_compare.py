import json

import pytest

import remapcli
from remapcli import Project, RemapError
from remapcli.comparison.experiments import index_experiments


def test_compare_lists_every_experiment_and_preserves_project_artifacts(example_directory, run_cli):
    manifest_path = example_directory / "artifacts/bags/manifest.json"
    original_manifest = manifest_path.read_bytes()
    result = run_cli("compare", "-C", example_directory, "--seeds", "1")
    assert result.status == 0
    model_table, ablation_table = result.out.split("Ablations")
    for experiment in index_experiments(Project(example_directory).settings).values():
        assert experiment.title in (ablation_table if experiment.is_ablation else model_table)
    assert "On annotated.tsv" in model_table
    assert manifest_path.read_bytes() == original_manifest
    assert not (example_directory / "comparisons/checkpoints").exists()
    assert not list(example_directory.glob("models/*"))


def test_compare_evaluates_grid_on_validation_pairs_only(example_directory, run_cli):
    command = ["compare", "-C", example_directory, "--models", "boosted", "--seeds", "1"]
    command += ["--grid", "trees.rounds=1,20", "--grid", "negatives.rule=lift,count"]
    comparison = json.loads(run_cli(*command, "--json").out)
    assert comparison["judged_on"] == "validation"
    assert len({row["settings"] for row in comparison["rows"]}) == 4

    gold_path = example_directory / "annotated.tsv"
    gold_path.write_text(gold_path.read_text().replace("\tNA\t", "\tddx\t"))
    assert json.loads(run_cli(*command, "--json").out) == comparison
    assert "trees.rounds=20 negatives.rule=count" in run_cli(*command).out


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"models": ["rgnc"]}, "Did you mean 'rgcn'"),
        ({"grid": {"trees.round": [1]}}, "^unknown key 'trees.round'. Did you mean 'rounds'"),
        ({"grid": {"trees.rounds": [1, "many"]}}, "trees.rounds: Expected `int`"),
        ({"grid": {"splits.seed": [1, 2]}}, "would change the split"),
        ({"grid": {"trees.rounds": [1]}, "gold": "annotated.tsv"}, "validation pairs only"),
        ({"gold": "triplets.tsv"}, "not under inputs.gold"),
    ],
)
def test_compare_rejects_invalid_options_before_training(example_directory, options, expected_message):
    with pytest.raises(RemapError, match=expected_message):
        remapcli.compare(Project(example_directory), **options)
    assert not (example_directory / "comparisons").exists()
