"""Distributed execution: a two-node Ray cluster on loopback, and two ranks under torchrun."""

import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from threadpoolctl import threadpool_limits

import remapcli
from remapcli import Project, RemapError
from remapcli.levels.bag.model import network
from remapcli.modeling import parallel
from remapcli.modeling.metadata import read_metadata
from remapcli.pipeline import executor
from remapcli.pipeline.ray_executor import run_on_ray
from tests.helpers.abstracts import DOCUMENT_PHASE, write_annotated_project
from tests.helpers.projects import append_text, read_artifact_files, update_config


@pytest.fixture(scope="module")
def ray_cluster():
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
        monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # Ray then listens on loopback only.
        ray = pytest.importorskip("ray")
        from ray.cluster_utils import Cluster

        node_options = {"num_cpus": 1, "node_ip_address": "127.0.0.1", "object_store_memory": 80 * 2**20}
        cluster = Cluster(initialize_head=True, head_node_args=node_options | {"include_dashboard": False})
        cluster.add_node(**node_options)
        monkeypatch.setenv("RAY_ADDRESS", cluster.address)
        yield cluster
        ray.shutdown()
        cluster.shutdown()


def read_losses(model_directory):
    return [epoch.loss for epoch in read_metadata(model_directory).history]


def test_ray_builds_identical_artifacts_despite_killed_worker(ray_cluster, example_directory, monkeypatch):
    remapcli.build_bags(update_config(example_directory, corpus={"shard_bytes": 3000}))
    expected = read_artifact_files(example_directory)
    shutil.rmtree(example_directory / "artifacts")
    kill_marker = example_directory / "killed"

    def record_node_and_kill_once(task):
        import ray

        (example_directory / f"node-{ray.get_runtime_context().get_node_id()}").touch()
        if not kill_marker.exists():
            kill_marker.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return task()

    def run_wrapped_tasks(label, root, max_tasks_in_flight, tasks, **options):
        wrapped_tasks = (partial(record_node_and_kill_once, task) for task in tasks)
        return run_on_ray(label, root, max_tasks_in_flight, wrapped_tasks, **options)

    monkeypatch.setattr(executor, "run_on_ray", run_wrapped_tasks)
    remapcli.build_bags(Project(example_directory, executor="ray"))
    assert read_artifact_files(example_directory) == expected
    assert kill_marker.exists()
    assert len(list(example_directory.glob("node-*"))) == 2


def test_ray_worker_error_keeps_its_message(ray_cluster, example_directory, run_cli):
    append_text(example_directory / "corpus/pages.jsonl", "{broken\n")
    ray_result = run_cli("build-corpus", "-C", example_directory, "--executor", "ray")
    local_result = run_cli("build-corpus", "-C", example_directory, "--executor", "local")
    assert ray_result.status == 1
    assert ray_result.err.splitlines()[-1] == local_result.err.splitlines()[-1]


def test_ray_rejects_project_that_node_cannot_access(ray_cluster, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(RemapError, match="cannot see"):
        list(run_on_ray("test", Path("absent"), 1, [dict], on_gpu=False))


def test_ray_predicts_identical_edges(ray_cluster, trained_level_directory):
    expected = remapcli.predict(Project(trained_level_directory), min_probability=0)
    assert len(expected)
    shutil.rmtree(trained_level_directory / "predictions")
    project = Project(trained_level_directory, executor="ray")
    assert remapcli.predict(project, min_probability=0).equals(expected)


def test_scores_are_independent_of_thread_count(trained_directory, monkeypatch):
    """A Ray task has one thread and a local run has every core, so their scores must not differ."""

    def predict_edges(thread_count):
        monkeypatch.setattr(parallel, "THREAD_COUNT", thread_count)
        torch.set_num_threads(thread_count)
        with threadpool_limits(thread_count, "blas"):
            edges = remapcli.predict(Project(trained_directory), min_probability=0).to_pylist()
        assert torch.get_num_threads() == thread_count
        shutil.rmtree(trained_directory / "predictions")
        return edges

    monkeypatch.setattr(network, "MAX_BATCH_SENTENCES", 40)
    monkeypatch.setattr(network, "MAX_BATCH_PAIRS", 20)
    default_thread_count = torch.get_num_threads()
    expected = predict_edges(1)
    assert expected
    assert predict_edges(3) == expected
    assert predict_edges(default_thread_count) == expected  # Running this last restores torch's setting.


@pytest.mark.parametrize("level", ["bag", "document"])
def test_two_ranks_match_single_process_loss(example_directory, tmp_path, encoder_directory, level):
    if level == "bag":
        # Some batches have one pair, and some bags have more than `max_sentences` sentences.
        root = update_config(
            example_directory,
            train={name: {"epochs": 1, "batch_size": 3} for name in ("text", "graph", "joint")},
            model={"members": ["remap"]},
            text={"max_sentences": 2},
            graph={"dropout": 0},
        ).root
    else:
        root = write_annotated_project(
            tmp_path / "documents",
            encoder_directory,
            train={"document": DOCUMENT_PHASE | {"epochs": 2}},
            documents={"scorer": "linear", "graph": "tokens"},
        )
    torchrun_options = ["--nproc-per-node", "2", "--standalone", "--local-addr", "127.0.0.1"]
    command = [sys.executable, "-m", "torch.distributed.run", *torchrun_options, "-m", "remapcli", "train"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    result = subprocess.run(command, cwd=root, capture_output=True, text=True, env=environment)
    assert result.returncode == 0, result.stderr
    (model_path,) = result.stdout.split()
    expected = read_losses(remapcli.train(Project(root)))
    assert read_losses(root / model_path) == pytest.approx(expected, rel=1e-3)
