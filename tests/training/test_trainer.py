import math
import shutil
import signal
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import torch
from safetensors.torch import load_file

import remapcli
from remapcli import Project, RemapError
from remapcli.core.columns import SIDES
from remapcli.core.settings import PhaseSettings
from remapcli.levels import create_pipeline
from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.losses import compute_bag_loss
from remapcli.modeling.directories import get_checkpoint_directory
from remapcli.modeling.metadata import read_metadata
from remapcli.modeling.serialization import WEIGHTS_FILE_NAME
from remapcli.training import trainer
from tests.helpers.bag_models import CPU, build_untrained_remap
from tests.helpers.projects import list_imported_modules, update_config, write_large_bag


class SimulatedInterrupt(Exception):
    pass


def read_weight_bytes(model_directory):
    return (model_directory / WEIGHTS_FILE_NAME).read_bytes()


def read_losses(model_directory):
    return [epoch.loss for epoch in read_metadata(model_directory).history]


def build_imbalanced_dataset(project, related_count):
    """Return a dataset of all unrelated training pairs, and only `related_count` related ones."""
    _, dataset = build_untrained_remap(project)
    artifacts = create_pipeline(project).ensure_artifacts("bags")
    examples = pl.DataFrame(artifacts["splits"].read("examples")).filter(split="train")
    is_related = pl.col("slots").list.len() > 0
    examples = pl.concat([examples.filter(is_related).head(related_count), examples.filter(~is_related)])
    edges = artifacts["splits"].read("edges")
    return BagDataset(dataset.inputs.context, examples.to_arrow(), edges, artifacts["bags"].read("bags"), CPU)


@pytest.mark.parametrize(("variant", "scorer"), [("plain", "linear"), ("M", "transe"), ("B", "tucker")])
def test_train_runs_every_phase_for_each_variant_and_scorer(example_directory, variant, scorer):
    project = update_config(example_directory, train={"variant": variant}, model={"scorer": scorer})
    model_directory = remapcli.train(project)
    history = read_metadata(model_directory).history
    assert model_directory.name == f"001-{variant}"
    assert [epoch.phase for epoch in history] == ["text", "graph", "graph", "joint", *["pair_network"] * 2]
    assert all(math.isfinite(epoch.loss) for epoch in history)
    weights = load_file(model_directory / WEIGHTS_FILE_NAME)
    assert torch.equal(weights["remap.text_scorer.relations"], weights["remap.graph_scorer.relations"])


def test_tied_relation_vectors_start_as_mean_of_both_sides(example_directory):
    network, _ = build_untrained_remap(Project(example_directory))
    network.text_scorer.relations.data.fill_(1)
    network.graph_scorer.relations.data.fill_(4)
    network.tie_relation_vectors()
    assert network.graph_scorer.relations is network.text_scorer.relations
    assert (network.text_scorer.relations == 2.5).all()


def test_paper_preset_trains_and_evaluates_from_cli(example_directory, run_cli):
    assert run_cli("train", "-C", example_directory, "--preset", "paper").status == 0
    assert read_metadata(example_directory / "models/001-B").settings.graph.features == ("records",)
    result = run_cli("evaluate", "-C", example_directory)
    assert result.status == 0
    assert "changed since" not in result.err


@pytest.mark.parametrize(
    ("preset", "expected_features"), [("default", "names and degrees"), ("paper", "random Xavier vectors")]
)
def test_train_without_records_logs_fallback_features(example_directory, caplog, preset, expected_features):
    project = update_config(example_directory, inputs={"ehr": [], "code_map": []}, model={"preset": preset})
    remapcli.train(project)
    assert f"There are no patient records, so the node features are {expected_features}." in caplog.text


def test_train_accepts_relation_without_examples_and_batch_size_one(example_directory, caplog):
    project = update_config(
        example_directory,
        relations={"ddx": {"symmetric": True}, "may_cause": {"inverse": "may_be_caused_by"}, "treats": {}},
        train={"text": {"epochs": 0}, "graph": {"epochs": 0}, "joint": {"batch_size": 1}},
        model={"members": ["remap", "trees"]},
    )
    (loss,) = read_losses(remapcli.train(project))
    assert math.isfinite(loss)
    assert "No validation pair has treats" in caplog.text
    assert remapcli.evaluate(project).metrics["fused"]["treats"]["support"] == 0


def test_collate_batch_resamples_large_bag_within_max_sentences(example_directory):
    write_large_bag(example_directory)
    _, dataset = build_untrained_remap(update_config(example_directory, text={"max_sentences": 4}))
    pair_indices = np.array([dataset.inputs.bag_sizes.argmax()])

    def sample_token_ids(seed):
        batch, _ = dataset.collate_batch(pair_indices, ["text"], np.random.default_rng(seed))
        assert len(batch.text.pair_indices) == 4
        return batch.text.token_ids.tolist()

    assert sample_token_ids(0) != sample_token_ids(1)


def test_sample_batches_rotates_negatives_through_balanced_epochs(example_directory):
    project = update_config(example_directory, negatives={"ratio": 9}, splits={"validation_share": 0.05})
    dataset = build_imbalanced_dataset(project, related_count=20)
    is_related = dataset.labels.any(axis=1)
    assert dataset._negative_group_count > 1
    sampled_negatives = []
    for epoch in range(dataset._negative_group_count):
        indices = np.concatenate(dataset.sample_batches(epoch, 8, np.random.default_rng(0)))
        negative_indices = indices[~is_related[indices]]
        assert is_related[indices].sum() == 20
        assert 15 <= len(negative_indices) <= 25
        sampled_negatives.extend(negative_indices)
    assert sorted(sampled_negatives) == np.flatnonzero(~is_related).tolist()


def test_take_step_clips_gradient_norm(example_directory, monkeypatch):
    max_norm = 1e-3
    monkeypatch.setattr(trainer, "MAX_GRADIENT_NORM", max_norm)
    network, dataset = build_untrained_remap(Project(example_directory))
    optimizer = trainer.create_optimizer(network, SIDES, dataset.settings.train.joint)
    rng = np.random.default_rng(0)
    batch, labels = dataset.collate_batch(dataset.sample_batches(0, 8, rng)[0], SIDES, rng)
    trainer.take_step(network, optimizer, batch, labels, compute_bag_loss)
    # After one step, Adam's first moment is (1 - beta_1) times the gradient.
    first_moments = torch.cat([state["exp_avg"].flatten() for state in optimizer.state.values()])
    assert first_moments.norm().item() == pytest.approx(0.1 * max_norm, rel=1e-3)


def test_linear_schedule_warms_up_over_first_tenth_then_decays():
    phase = PhaseSettings(2, 1, 1)
    factors = [
        trainer.compute_learning_rate_factor(phase, epoch, step, 50) for epoch in (0, 1) for step in range(50)
    ]
    assert factors[0] == pytest.approx(0.05)
    assert np.argmax(factors) == 10
    assert factors[-1] == pytest.approx(0.005 / 0.9)


def test_step_schedule_decays_each_epoch():
    assert trainer.compute_learning_rate_factor(
        PhaseSettings(9, 1, 1, schedule="step"), 2, 7, 50
    ) == pytest.approx(0.81)


def test_early_stopping_restores_best_epoch(example_directory, monkeypatch):
    def train_graph_phase(epoch_count):
        validation_scores = iter([0.1, 0.9, 0.5, 0.4, 0.95])
        monkeypatch.setattr(
            "remapcli.levels.bag.dataset.compute_average_precision", lambda *_: next(validation_scores)
        )
        phases = {
            "text": {"epochs": 0},
            "graph": {"epochs": epoch_count, "patience": 2, "schedule": "step"},
            "joint": {"epochs": 0},
        }
        return remapcli.train(update_config(example_directory, model={"members": ["remap"]}, train=phases))

    model_directory = train_graph_phase(9)
    assert len(read_metadata(model_directory).history) == 4
    assert read_weight_bytes(model_directory) == read_weight_bytes(train_graph_phase(2))


def test_resume_after_every_step_gives_identical_weights(example_directory, monkeypatch, caplog):
    epoch_count = 2
    steps_per_epoch = 3  # one batch for each fold
    phase_names = ("text", "graph", "joint", "pair_network")
    phases = {name: {"batch_size": 99, "epochs": epoch_count} for name in phase_names}
    project = update_config(
        example_directory, text={"dropout": True}, train={"checkpoint_seconds": 0, **phases}
    )
    uninterrupted_directory = remapcli.train(project)
    save_checkpoint = trainer.save_checkpoint

    def save_and_interrupt(*arguments, **groups):
        save_checkpoint(*arguments, **groups)
        raise SimulatedInterrupt

    monkeypatch.setattr(trainer, "save_checkpoint", save_and_interrupt)
    resumed_directory = None
    while resumed_directory is None:
        try:
            resumed_directory = remapcli.train(project)
        except SimulatedInterrupt:
            assert remapcli.status(project)[-1].state == "unfinished"
    # Each step and each epoch saves a checkpoint. All but a phase's last are resumed within that phase.
    assert caplog.text.count("phase, epoch") == len(phases) * (epoch_count * (steps_per_epoch + 1) - 1)
    assert read_weight_bytes(resumed_directory) == read_weight_bytes(uninterrupted_directory)
    assert read_losses(resumed_directory) == pytest.approx(read_losses(uninterrupted_directory))
    assert not list(example_directory.glob("models/checkpoints/*"))


def test_resume_after_sigkill_gives_identical_weights(trained_directory, caplog):
    command = [sys.executable, "-m", "remapcli", "train", "-C", trained_directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("graph epoch 1"))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    resumed_directory = remapcli.train(Project(trained_directory))
    assert "Resuming from a checkpoint" in caplog.text
    assert resumed_directory.name == "002-B"
    assert read_weight_bytes(resumed_directory) == read_weight_bytes(trained_directory / "models/001-B")


def test_corrupt_checkpoint_error_names_file(trained_directory):
    project = Project(trained_directory)
    training_hash = read_metadata(trained_directory / "models/001-B").training_hash
    checkpoint_directory = get_checkpoint_directory(project, training_hash)
    checkpoint_directory.mkdir(parents=True)
    (checkpoint_directory / "text.safetensors").write_bytes(b"half a file")
    with pytest.raises(RemapError, match=r"text\.safetensors is corrupt"):
        remapcli.train(project)


def test_non_finite_loss_stops_training(example_directory, monkeypatch):
    monkeypatch.setattr(trainer, "take_step", lambda *_: torch.tensor(math.nan))
    with pytest.raises(RemapError, match="not finite in text epoch 1"):
        remapcli.train(Project(example_directory))


def test_frozen_training_needs_only_artifacts_and_config(example_directory, tmp_path, trained_directory):
    root = tmp_path / "without_inputs"
    shutil.copytree(example_directory / "artifacts", root / "artifacts")
    shutil.copy(example_directory / "remap.toml", root)
    assert list_imported_modules(["train", "-C", root, "--frozen"]).isdisjoint({"spacy", "polars"})
    assert read_weight_bytes(root / "models/001-B") == read_weight_bytes(trained_directory / "models/001-B")
