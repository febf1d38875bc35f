"""Training on CUDA and in bf16. Without a GPU, torch's meta device substitutes for one."""

import shutil
from collections.abc import Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import remapcli
from remapcli import Project
from remapcli.core.columns import SIDES, VIEWS
from remapcli.levels import create_pipeline
from remapcli.levels.bag.losses import compute_bag_loss
from remapcli.levels.bag.model.pair_network import PairNetwork
from remapcli.levels.bag.model.remap import Remap
from remapcli.levels.bag.preparation import prepare_bag_dataset
from remapcli.levels.document.dataset import prepare_document_dataset
from remapcli.levels.document.losses import compute_document_loss
from remapcli.levels.document.model.network import DocumentNetwork
from remapcli.modeling.base import TrainableModule
from remapcli.modeling.device import Device
from remapcli.modeling.metadata import read_metadata
from remapcli.training.trainer import LossFunction, create_optimizer, take_step
from tests.helpers.abstracts import write_annotated_project
from tests.helpers.bag_models import CPU
from tests.helpers.projects import update_config

BF16_TOLERANCE = 0.03  # of a probability in bf16, against the CPU's in fp32
OVERRIDES_BY_NETWORK = {
    "remap": {},
    "remap-paper": {"text.pooling": "concepts", "text.dropout": True, "train.variant": "M"},
    "pair-network": {},
    "document": {},
    "document-paper": {"documents.graph": "tokens", "documents.scorer": "linear"},
    "document-biaffine": {"documents.scorer": "biaffine"},
}


class TrainingSetup(NamedTuple):
    model: TrainableModule
    dataset: Any
    views: Sequence[str]
    loss: LossFunction


@pytest.fixture(params=OVERRIDES_BY_NETWORK)
def training_setup(request, example_directory, tmp_path, encoder_directory):
    overrides = OVERRIDES_BY_NETWORK[request.param]
    if request.param.startswith("document"):
        root = write_annotated_project(tmp_path / "documents", encoder_directory)
        project = Project(root).with_overrides(overrides)
        artifacts = create_pipeline(project).ensure_artifacts("examples")
        transformer, dataset = prepare_document_dataset(project, artifacts, CPU)
        model = DocumentNetwork(dataset.inputs.context, transformer)
        return TrainingSetup(model, dataset, model.views, compute_document_loss)
    project = Project(example_directory).with_overrides(overrides)
    transformer, dataset = prepare_bag_dataset(
        project, create_pipeline(project).ensure_artifacts("bags"), CPU
    )
    if request.param == "pair-network":
        return TrainingSetup(PairNetwork.from_inputs(dataset.inputs, VIEWS), dataset, VIEWS, compute_bag_loss)
    return TrainingSetup(Remap(dataset.inputs.context, transformer), dataset, SIDES, compute_bag_loss)


class SingleDeviceMode(TorchDispatchMode):
    """Asserts that the non-scalar tensor arguments of each operation are on one device."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        tensors = [leaf for leaf in tree_leaves(args) if isinstance(leaf, torch.Tensor) and leaf.dim()]
        assert len({tensor.device for tensor in tensors}) <= 1, operation
        return operation(*args, **kwargs or {})


@contextmanager
def forbid_synchronization():
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.gpu
def test_take_step_does_not_synchronize_with_gpu(training_setup):
    model, dataset, views, loss = training_setup
    dataset.inputs.device = Device.select("bf16")
    rng = np.random.default_rng(0)
    optimizer = create_optimizer(model.cuda().train(), views, dataset.settings.train.joint)
    warmup_indices, indices = dataset.sample_batches(0, 4, rng)[:2]
    take_step(model, optimizer, *dataset.collate_batch(warmup_indices, views, rng), loss)
    with forbid_synchronization():
        loss_value = take_step(model, optimizer, *dataset.collate_batch(indices, views, rng), loss)
    assert loss_value.is_cuda
    assert loss_value.isfinite()


def test_loss_reads_no_device_value_and_mixes_no_devices(training_setup, monkeypatch):
    """Either raises on the meta device. Synchronization within an operator shows only on a GPU."""
    model, dataset, views, loss = training_setup
    dataset.inputs.device = Device(torch.device("meta"), bf16=False)
    rng = np.random.default_rng(0)
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda _: False)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    indices = dataset.sample_batches(0, 4, rng)[0]
    with SingleDeviceMode():
        loss(model.to("meta").train(), *dataset.collate_batch(indices, views, rng)).backward()
    gradients = [parameter.grad for parameter in model.parameters() if parameter.grad is not None]
    assert gradients
    # A sparse gradient synchronizes to drop the padding token's row.
    assert not any(gradient.is_sparse for gradient in gradients)


@pytest.mark.parametrize("device_type", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize("level", ["bag", "document"])
def test_bf16_model_scores_match_cpu_fp32(
    device_type, level, synthetic_directory, tmp_path, encoder_directory, monkeypatch
):
    root = synthetic_directory
    if level == "document":
        root = write_annotated_project(tmp_path / "documents", encoder_directory)
    project = update_config(root, train={"precision": "bf16"})
    assert read_metadata(remapcli.train(project)).device == f"{device_type} in bf16"

    def compute_f1_and_probabilities(project):
        shutil.rmtree(root / "predictions", ignore_errors=True)
        edges = remapcli.predict(project, pairs="pairs.tsv").to_pylist()
        f1 = remapcli.evaluate(project).metrics["fused" if level == "bag" else "document"]["micro"]["f1"]
        return f1, {(edge["head"], edge["relation"], edge["tail"]): edge["probability"] for edge in edges}

    triplets = list(remapcli.show(project, "triplets"))[:60]
    lines = [f"{triplet['head']}\t{triplet['tail']}\n" for triplet in triplets]
    (root / "pairs.tsv").write_text("head\ttail\n" + "".join(lines))
    bf16_f1, bf16_probabilities = compute_f1_and_probabilities(project)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    fp32_f1, fp32_probabilities = compute_f1_and_probabilities(
        update_config(root, train={"precision": "fp32"})
    )
    assert bf16_f1 == pytest.approx(fp32_f1, abs=BF16_TOLERANCE)
    assert bf16_f1 > 0.8
    assert bf16_probabilities == pytest.approx(fp32_probabilities, abs=BF16_TOLERANCE)
    assert bf16_probabilities != fp32_probabilities
