"""Training one bag-level experiment of `remap compare`, and recording its decisions."""

import pkgutil
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import torch

from remapcli.core.columns import PAIR
from remapcli.graph.labelled_pairs import LabelledPairs, build_label_matrix
from remapcli.levels.bag.baselines.base import BaselineContext
from remapcli.levels.bag.calibration import calibrate_members, tune_view_thresholds
from remapcli.levels.bag.data.partitions import collect_pair_bags
from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.gold import GoldPairs
from remapcli.levels.bag.model.ensemble import compute_type_mask
from remapcli.levels.bag.model.inputs import PairInputs
from remapcli.levels.bag.preparation import prepare_bag_dataset
from remapcli.levels.bag.training import train_ensemble
from remapcli.levels.base import Experiment, TrainingJob
from remapcli.modeling.blend import MemberLogits, compute_probabilities

type LogitFunction = Callable[[PairInputs, np.ndarray], MemberLogits]  # takes inputs and pair indices


def compute_decisions(job: TrainingJob, experiment: Experiment, gold: GoldPairs | None) -> pa.Table:
    """Return the labels and each view's decisions for `gold` or, without it, the validation pairs."""
    transformer, dataset = prepare_bag_dataset(job.project, job.artifacts, job.device)
    compute_logits = _train_experiment(job, experiment, transformer, dataset)
    calibration, probabilities = calibrate_members(
        compute_logits(dataset.inputs, dataset.held_out_indices), dataset
    )
    thresholds, _ = tune_view_thresholds(probabilities, dataset)
    if gold:
        inputs, labels = _prepare_gold_inputs(job, dataset, gold)
        probabilities = compute_probabilities(
            calibration.blends, compute_logits(inputs, np.arange(len(labels)))
        )
        scores = {view: values * compute_type_mask(inputs) for view, values in probabilities.items()}
    else:
        labels = dataset.labels[dataset.validation_indices]
        scores = {
            view: values[dataset.validation_indices_in_held_out] for view, values in probabilities.items()
        }
    decisions = {view: (values >= thresholds[view]).tolist() for view, values in scores.items()}
    return pa.table({"labels": labels.tolist(), **decisions})


def _train_experiment(
    job: TrainingJob, experiment: Experiment, transformer: Any, dataset: BagDataset
) -> LogitFunction:
    if not experiment.baseline:
        ensemble, _ = train_ensemble(transformer, dataset, job.checkpoint_paths)
        return ensemble.compute_logits
    train_baseline = pkgutil.resolve_name(experiment.baseline)
    torch.manual_seed(dataset.settings.train.seed)
    baseline = train_baseline(BaselineContext(transformer, dataset, job.checkpoint_paths))
    return lambda inputs, pair_indices: {experiment.name: baseline.compute_logits(inputs, pair_indices)}


def _prepare_gold_inputs(
    job: TrainingJob, dataset: BagDataset, gold: GoldPairs
) -> tuple[PairInputs, np.ndarray]:
    schema = job.project.schema
    edges = job.artifacts["triplets"].read("triplets", PAIR).to_pydict()
    node_ids = {*edges["head"], *edges["tail"]}
    labelled = LabelledPairs.from_triplets(gold.triplets, schema, job.artifacts["lexicon"], node_ids)
    pairs = list(labelled.relation_indices)
    bags = collect_pair_bags(pairs, job.artifacts).to_arrow()
    inputs = PairInputs(dataset.inputs.context, pairs, bags, job.device)
    return inputs, build_label_matrix(labelled.relation_indices.values(), schema)
