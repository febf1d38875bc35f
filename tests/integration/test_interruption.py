"""Recovery from SIGKILL at random times, and from a full disk. REMAP_KILLS=100 makes it a soak test."""

import multiprocessing
import os
import random
import resource
import shutil
import sys
import time
from typing import NamedTuple

import pytest

import remapcli
from remapcli import Project
from remapcli.cli import main
from remapcli.modeling.directories import list_model_directories
from tests.helpers.abstracts import DOCUMENT_PHASE, write_annotated_project
from tests.helpers.projects import read_artifact_files, update_config

KILL_COUNT = int(os.environ.get("REMAP_KILLS", 12))  # over all levels
BUILD_COMMANDS = {
    "bag": [
        "build-corpus",
        "link-entities",
        "merge-triplets",
        "build-cooccurrence",
        "sample-negatives",
        "build-bags",
    ],
    "document": ["link-entities", "build-bags"],
}
# The fork server imports these once, so that a kill interrupts a command's work and not its imports.
PRELOADED_MODULES = [
    "remapcli.levels.bag.training",
    "remapcli.levels.bag.boosting",
    "remapcli.levels.document.training",
    "remapcli.levels.document.boosting",
    "torch._dynamo",
]


class ProcessResult(NamedTuple):
    exit_code: int  # negative if a signal terminated the process
    output: str
    seconds: float


def run_child(arguments, start_event, output_pipe, max_file_bytes):
    sys.stdout = open(output_pipe.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115
    sys.stderr = sys.stdout
    if max_file_bytes:
        resource.setrlimit(resource.RLIMIT_FSIZE, (max_file_bytes, max_file_bytes))
    start_event.set()
    main(arguments)


def run_command(root, command, *, timeout=None, max_file_bytes=None):
    """Run a command in a child process, and kill it after `timeout` seconds."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(PRELOADED_MODULES)
    reader, writer = context.Pipe(duplex=False)
    start_event = context.Event()
    worker_options = [] if command in ("merge-triplets", "build-cooccurrence") else ["--workers", "1"]
    arguments = [command, "-C", str(root), *worker_options]
    process = context.Process(target=run_child, args=(arguments, start_event, writer, max_file_bytes))
    process.start()
    writer.close()
    start_event.wait()
    start_time = time.monotonic()
    process.join(timeout)
    process.kill()
    process.join()
    with open(reader.fileno(), closefd=False) as output:
        return ProcessResult(process.exitcode, output.read(), time.monotonic() - start_time)


def read_outputs(root):
    model_directory = list_model_directories(Project(root))[-1]
    model_file_names = ("weights.safetensors", "trees.parquet", "held_out.parquet")
    return {
        "artifacts": {
            path: content
            for path, content in read_artifact_files(root).items()
            if not any(part.startswith(".") for part in path.parts)
        },
        "model": {name: (model_directory / name).read_bytes() for name in model_file_names},
        "edges": remapcli.predict(Project(root), min_probability=0).to_pylist(),
    }


@pytest.fixture(params=BUILD_COMMANDS)
def level(request):
    return request.param


@pytest.fixture
def commands(level):
    return [*BUILD_COMMANDS[level], "train", "predict"]


@pytest.fixture
def unbuilt_directory(level, example_directory, tmp_path, encoder_directory):
    root = example_directory
    if level == "document":
        root = write_annotated_project(
            tmp_path / "documents", encoder_directory, train={"document": DOCUMENT_PHASE | {"epochs": 2}}
        )
    update_config(root, corpus={"shard_bytes": 3000}, train={"checkpoint_seconds": 0})
    shutil.rmtree(root / "artifacts", ignore_errors=True)
    return root


def test_rerun_after_kills_gives_identical_artifacts_weights_and_edges(unbuilt_directory, commands, tmp_path):
    reference_root = shutil.copytree(unbuilt_directory, tmp_path / "reference")
    durations = {command: run_command(reference_root, command).seconds for command in commands}
    expected = read_outputs(reference_root)
    rng = random.Random(0)
    kill_count = 0
    while kill_count < KILL_COUNT / len(BUILD_COMMANDS):
        root = shutil.copytree(unbuilt_directory, tmp_path / f"killed-{rng.random()}")
        for command in commands:
            attempt_count = 2 if command == "train" else 1
            for _ in range(attempt_count):
                result = run_command(root, command, timeout=rng.uniform(0.2, 1) * durations[command])
                assert result.exit_code <= 0, result.output
                kill_count += result.exit_code < 0
            assert run_command(root, command).exit_code == 0
        assert read_outputs(root) == expected
        assert not list(root.glob("models/**/.*.tmp"))


def test_full_disk_is_reported_and_keeps_finished_artifacts(unbuilt_directory, commands):
    """RLIMIT_FSIZE simulates the full disk: both make a write fail after part of it has succeeded."""
    root = unbuilt_directory
    for command in (commands[0], "train", "predict"):
        original_files = read_artifact_files(root)
        result = run_command(root, command, max_file_bytes=600)
        assert result.exit_code == 1
        assert "Free some space" in result.output.splitlines()[-1]
        assert original_files.items() <= read_artifact_files(root).items()
        assert run_command(root, command).exit_code == 0
        if command != "train":
            remapcli.build_bags(Project(root))
