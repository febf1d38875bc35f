"""When a model is retrained, and what a command costs when everything is up to date."""

import shutil

import pytest

import remapcli
from remapcli import Project
from tests.helpers.projects import append_text, list_imported_modules, update_config


def test_run_trains_only_when_model_is_stale(trained_directory):
    (evaluation,) = remapcli.run(Project(trained_directory))
    assert evaluation.model.name == "001-B"
    assert remapcli.run(Project(trained_directory)) == [evaluation]
    assert remapcli.run(update_config(trained_directory, train={"seed": 1}))[0].model.name == "002-B"


def test_changed_encoder_directory_makes_model_stale(example_directory, encoder_directory):
    shutil.copytree(encoder_directory, example_directory / "encoder")
    project = update_config(example_directory, model={"encoder": "encoder"})
    remapcli.train(project)
    assert remapcli.status(project)[-1].state == "up to date"
    append_text(example_directory / "encoder/config.json", " ")
    assert remapcli.status(project)[-1].state == "other data or settings"


@pytest.mark.parametrize("command", ["status", "build-corpus", "link-entities", "build-bags"])
def test_up_to_date_command_imports_no_heavy_module(trained_directory, command):
    heavy_modules = {"torch", "polars", "pyarrow", "spacy"}
    if command == "build-bags":
        heavy_modules.remove("pyarrow")  # It prints the overview table.
    assert list_imported_modules([command, "-C", trained_directory]).isdisjoint(heavy_modules)


@pytest.mark.parametrize("command", ["run", "predict"])
def test_repeated_command_opens_no_corpus_file_and_imports_no_torch(
    trained_level_directory, run_cli, command
):
    arguments = [command, "-C", trained_level_directory]
    expected_output = run_cli(*arguments).out
    assert expected_output
    corpus_paths = Project(trained_level_directory).get_input_paths("corpus")
    assert "torch" not in list_imported_modules(arguments, forbidden_paths=corpus_paths)
    assert run_cli(*arguments).out == expected_output
