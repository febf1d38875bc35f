"""Training the document level's ensemble, and collecting the tables of its model directory."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from remapcli.core.columns import TRIPLET
from remapcli.core.logging import logger
from remapcli.levels.base import TrainingJob
from remapcli.levels.document.calibration import build_quantile_map, calibrate_ensemble
from remapcli.levels.document.dataset import DocumentDataset, prepare_document_dataset
from remapcli.levels.document.losses import compute_document_loss
from remapcli.levels.document.metrics import ScoredCandidates
from remapcli.levels.document.model.ensemble import DocumentEnsemble
from remapcli.levels.document.model.network import DocumentNetwork
from remapcli.modeling.metadata import EpochResult
from remapcli.modeling.serialization import TrainedModel, serialize_boosters
from remapcli.training.distributed import get_rank
from remapcli.training.trainer import Trainer

PHASE_NAMES = ("document", "document_graph")  # one for each of the network's views


def train_model(job: TrainingJob) -> TrainedModel | None:
    """Train the ensemble and calibrate it on the validation split. Ranks other than the first return None."""
    transformer, dataset = prepare_document_dataset(job.project, job.artifacts, job.device)
    ensemble, history = train_ensemble(transformer, dataset, job.checkpoint_paths)
    if get_rank():
        return None
    schema = ensemble.context.schema
    calibration, validation = calibrate_ensemble(ensemble, dataset)
    threshold = calibration.decision_threshold
    metrics = validation.compute_metrics(threshold, schema)
    logger.info("Validation micro-F1: %.1f, at a threshold of %.2f.", 100 * metrics["micro"]["f1"], threshold)
    examples = job.artifacts["examples"]
    tables = {
        **_build_ensemble_tables(ensemble),
        "concepts": job.artifacts["glossary"].read("concepts"),
        "graph": examples.read("graph"),
        "labels": examples.read("labels").filter(pc.field("value") == 1).select(TRIPLET),
        "documents": examples.read("examples", ["key", "digest", "split"]),
        "held_out": _build_held_out_table(dataset, validation),
        "lift": build_quantile_map(ensemble, calibration, dataset, validation),
    }
    return TrainedModel(
        settings=dataset.settings,
        device=job.device,
        network=ensemble.network,
        encoder_config=transformer.config,
        tokenizer=ensemble.context.tokenizer,
        tables=tables,
        artifacts=[job.artifacts["glossary"]],
        calibration=calibration,
        thresholds={"document": [threshold] * len(schema)},
        validation_metrics={"document": metrics},
        history=history,
    )


def train_ensemble(
    transformer: Any, dataset: DocumentDataset, checkpoint_paths: Mapping[str, Path]
) -> tuple[DocumentEnsemble, list[EpochResult]]:
    """Train the text side, the graph side and the trees.

    The graph scorer has its own phase: beside an encoder that fits the labels, it would get no gradient.
    """
    settings = dataset.settings
    context = dataset.inputs.context
    torch.manual_seed(settings.train.seed)
    network = DocumentNetwork(context, transformer).to(dataset.inputs.device.torch_device)
    history = []
    for name, view in zip(PHASE_NAMES, network.views, strict=False):
        phase = getattr(settings.train, name)
        history += Trainer(
            network, dataset, name, (view,), phase, checkpoint_paths[name], compute_document_loss
        ).fit()
    trees = None
    if settings.documents.trees and not get_rank():
        from remapcli.levels.document.boosting import fit_document_trees

        trees = fit_document_trees(dataset)
    return DocumentEnsemble(context, network, trees), history


def _build_ensemble_tables(ensemble: DocumentEnsemble) -> dict[str, pa.Table]:
    context = ensemble.context
    name_lists = {"types": context.types, "nodes": context.nodes, "relations": context.relations}
    tables = {key: pa.table({"name": pa.array(names, pa.string())}) for key, names in name_lists.items()}
    tables["edges"] = context.edges
    if ensemble.trees:
        tables["words"] = pa.table({"column": ensemble.trees.word_columns})
        tables["trees"] = serialize_boosters(ensemble.trees.boosters)
    return tables


def _build_held_out_table(dataset: DocumentDataset, validation: ScoredCandidates) -> pa.Table:
    """List the validation candidates. `validation` also ends in rows for labels that have no candidate."""
    columns: dict[str, list[str]] = {"key": [], "head": [], "tail": []}
    for document_index in dataset.validation_indices:
        document = dataset.inputs.documents[document_index]
        for head_index, tail_index in document.pairs:
            columns["key"].append(dataset.inputs.keys[document_index])
            columns["head"].append(document.concepts[head_index])
            columns["tail"].append(document.concepts[tail_index])
    pair_count = len(columns["key"])
    return pa.table(
        {
            **columns,
            "slots": [np.flatnonzero(labels).tolist() for labels in validation.labels[:pair_count]],
            "weight": np.ones(pair_count),
            "probabilities": validation.scores[:pair_count].tolist(),
        }
    )
