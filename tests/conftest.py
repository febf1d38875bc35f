"""Fixtures for all tests. A `shared_*` directory is built once per session, and must not be modified."""

import json
import logging
import os
import shutil
from typing import NamedTuple

import pytest
from hypothesis import settings

import remapcli
from remapcli.cli import main
from tests.helpers.abstracts import DOCUMENT_PHASE, write_annotated_project
from tests.helpers.projects import FAST_SETTINGS, write_config, write_encoder, write_synthetic_project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=200)
settings.load_profile("seeded")


class CommandResult(NamedTuple):
    """The exit status, stdout and stderr of a command."""

    status: int
    out: str
    err: str


def pytest_configure(config):
    if config.option.markexpr != "gpu":  # The other tests assert bit-identical results, which needs the CPU.
        os.environ["CUDA_VISIBLE_DEVICES"] = ""


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not pytest.importorskip("torch").cuda.is_available():
        pytest.skip("needs a GPU, and `pytest -m gpu`")


@pytest.fixture(scope="session")
def encoder_directory(tmp_path_factory):
    return str(write_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="session")
def shared_example_directory(tmp_path_factory, encoder_directory):
    root = tmp_path_factory.mktemp("example")
    remapcli.init(root, example=True)
    inputs = remapcli.Project(root).settings.inputs
    write_config(root, inputs=inputs, model={"encoder": encoder_directory, "size": 16}, **FAST_SETTINGS)
    remapcli.build_bags(remapcli.Project(root))
    return root


@pytest.fixture(scope="session")
def shared_trained_directory(tmp_path_factory, shared_example_directory):
    root = shutil.copytree(shared_example_directory, tmp_path_factory.mktemp("trained") / "project")
    remapcli.train(remapcli.Project(root))
    return root


@pytest.fixture(scope="session")
def shared_trained_document_directory(tmp_path_factory, encoder_directory):
    root = tmp_path_factory.mktemp("trained_documents")
    write_annotated_project(root, encoder_directory, train={"document": DOCUMENT_PHASE | {"epochs": 1}})
    remapcli.train(remapcli.Project(root))
    return root


@pytest.fixture
def example_directory(tmp_path, shared_example_directory):
    """A copy of the example project with its artifacts built, configured to train in about a second."""
    return shutil.copytree(shared_example_directory, tmp_path / "example")


@pytest.fixture
def trained_directory(tmp_path, shared_trained_directory):
    """A copy of the example project with one trained model."""
    return shutil.copytree(shared_trained_directory, tmp_path / "trained")


@pytest.fixture(
    params=["shared_trained_directory", "shared_trained_document_directory"], ids=["bag", "document"]
)
def trained_level_directory(request, tmp_path):
    """A copy of a project with one trained model, at each level in turn."""
    return shutil.copytree(request.getfixturevalue(request.param), tmp_path / "trained")


@pytest.fixture
def synthetic_directory(tmp_path, encoder_directory):
    return write_synthetic_project(tmp_path / "synthetic", encoder_directory)


@pytest.fixture
def make_project(tmp_path):
    """A project factory. A string argument is an input file's content, and a dict is a section of settings.

    `corpus` may also be a list of texts or of JSON records.
    """

    def create_project(**arguments):
        root = tmp_path / "project"
        root.mkdir(exist_ok=True)
        inputs = {}
        sections = {}
        for key, value in arguments.items():
            if key == "corpus" and isinstance(value, list):
                value = _format_jsonl_corpus(value)
            if isinstance(value, str):
                inputs[key] = key + (".jsonl" if key == "corpus" else ".tsv")
                (root / inputs[key]).write_text(value, encoding="utf-8")
            else:
                sections[key] = value
        inputs |= sections.pop("inputs", {})
        write_config(root, inputs=inputs, **sections)
        return remapcli.Project(root)

    return create_project


def _format_jsonl_corpus(documents):
    records = (
        document if isinstance(document, dict) else {"id": f"d{index}", "text": document}
        for index, document in enumerate(documents)
    )
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def run_cli(capsys, monkeypatch, tmp_path):
    """A function that runs the CLI in this process, with `tmp_path` as the working directory."""
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        captured = capsys.readouterr()
        return CommandResult(exit_info.value.code or 0, captured.out, captured.err)

    return run_command


@pytest.fixture(autouse=True)
def capture_logging(caplog):
    """Route the package's log to `caplog`, undoing the handler that an earlier CLI call installed."""
    logger = logging.getLogger("remap")
    logger.handlers = []
    logger.propagate = True
    caplog.set_level(logging.INFO, "remap")
