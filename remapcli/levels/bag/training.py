"""Training and calibrating the bag level's ensemble."""

import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import nn

from remapcli.core.columns import SIDES, TRIPLET, VIEWS
from remapcli.core.logging import logger
from remapcli.evaluation.thresholds import DEFAULT_THRESHOLD
from remapcli.levels.bag.calibration import calibrate_members, tune_view_thresholds
from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.losses import compute_bag_loss
from remapcli.levels.bag.model.ensemble import BagEnsemble
from remapcli.levels.bag.model.pair_network import PairNetwork
from remapcli.levels.bag.model.remap import Remap
from remapcli.levels.bag.model.serialization import build_ensemble_tables
from remapcli.levels.bag.preparation import prepare_bag_dataset
from remapcli.levels.bag.saved_model import STORED_STAGES
from remapcli.levels.base import TrainingJob
from remapcli.modeling.metadata import EpochResult
from remapcli.modeling.serialization import TrainedModel
from remapcli.training.distributed import get_rank
from remapcli.training.trainer import Trainer

REMAP_PHASE_VIEWS = {"text": ("text",), "graph": ("graph",), "joint": SIDES}


def train_model(job: TrainingJob) -> TrainedModel | None:
    """Train the ensemble and calibrate it on the held-out pairs. Ranks other than the first return None."""
    transformer, dataset = prepare_bag_dataset(job.project, job.artifacts, job.device)
    ensemble, history = train_ensemble(transformer, dataset, job.checkpoint_paths)
    if get_rank():
        return None
    held_out_logits = ensemble.compute_logits(dataset.inputs, dataset.held_out_indices)
    calibration, probabilities = calibrate_members(held_out_logits, dataset)
    thresholds, validation_metrics = tune_view_thresholds(probabilities, dataset)
    _log_validation(dataset, validation_metrics, calibration.positive_rate)
    tables = {
        "held_out": _build_held_out_table(dataset, probabilities["fused"]),
        "reserve": job.artifacts["splits"].read("reserve"),
        "known": job.artifacts["triplets"].read("triplets", TRIPLET),
    }
    return TrainedModel(
        settings=job.project.settings,
        device=job.device,
        network=nn.ModuleDict(ensemble.networks),
        encoder_config=transformer.config,
        tokenizer=ensemble.context.tokenizer,
        tables=tables | build_ensemble_tables(ensemble),
        artifacts=[job.artifacts[name] for name in STORED_STAGES],
        calibration=calibration,
        thresholds=thresholds,
        validation_metrics=validation_metrics,
        history=history,
    )


def train_ensemble(
    transformer: Any, dataset: BagDataset, checkpoint_paths: Mapping[str, Path]
) -> tuple[BagEnsemble, list[EpochResult]]:
    """Train each member that `model.members` names."""
    members = dataset.settings.model.members
    ensemble = BagEnsemble(dataset.inputs.context, dataset.labelled_pairs)
    history: list[EpochResult] = []
    if "remap" in members:
        ensemble.networks["remap"], history = train_remap(transformer, dataset, checkpoint_paths)
    if "pair_network" in members:
        ensemble.networks["pair_network"], pair_history = _train_pair_network(dataset, checkpoint_paths)
        history += pair_history
    if "trees" in members and not get_rank():
        from remapcli.levels.bag.boosting import fit_trees

        start_time = time.monotonic()
        ensemble.trees = fit_trees(dataset)
        logger.info("trees: %.0f s", time.monotonic() - start_time)
    return ensemble, history


def train_remap(
    transformer: Any, dataset: BagDataset, checkpoint_paths: Mapping[str, Path]
) -> tuple[Remap, list[EpochResult]]:
    """Train REMAP's text side, its graph side, and then both jointly (the paper's Algorithm 1)."""
    settings = dataset.settings.train
    torch.manual_seed(settings.seed)
    network = Remap(dataset.inputs.context, transformer).to(dataset.inputs.device.torch_device)
    history = []
    for name, views in REMAP_PHASE_VIEWS.items():
        phase = getattr(settings, name)
        if not phase.epochs:
            continue
        if name == "joint":
            network.tie_relation_vectors()
        history += Trainer(
            network, dataset, name, views, phase, checkpoint_paths[name], compute_bag_loss
        ).fit()
    return network, history


def _train_pair_network(
    dataset: BagDataset, checkpoint_paths: Mapping[str, Path]
) -> tuple[PairNetwork, list[EpochResult]]:
    name = "pair_network"
    settings = dataset.settings.train
    torch.manual_seed(settings.seed)
    network = PairNetwork.from_inputs(dataset.inputs, VIEWS).to(dataset.inputs.device.torch_device)
    trainer = Trainer(
        network, dataset, name, VIEWS, settings.pair_network, checkpoint_paths[name], compute_bag_loss
    )
    return network, trainer.fit()


def _log_validation(dataset: BagDataset, validation_metrics: Mapping[str, Any], positive_rate: float) -> None:
    labels = dataset.labels[dataset.validation_indices]
    for index, directed in enumerate(dataset.inputs.context.schema.directed_relations):
        if not directed.is_inverse and not labels[:, [index, directed.inverse_index]].any():
            logger.warning(
                "No validation pair has %s, so its threshold is %s.", directed.label, DEFAULT_THRESHOLD
            )
    scores = (f"{view} {100 * metrics['micro']['f1']:.1f}" for view, metrics in validation_metrics.items())
    logger.info("Validation micro-F1: %s.", ", ".join(scores))
    logger.info("Probabilities assume that %.1f in 100 candidate pairs are related.", 100 * positive_rate)


def _build_held_out_table(dataset: BagDataset, fused_probabilities: np.ndarray) -> pa.Table:
    table = dataset.labelled_pairs.take(dataset.held_out_indices).drop_columns("half")
    table = table.append_column("weight", [dataset.weights[dataset.held_out_indices]])
    return table.append_column("probabilities", [fused_probabilities.tolist()])
