"""Helpers for tests that use a bag-level model directly."""

import torch

from remapcli.levels import create_pipeline
from remapcli.levels.bag.model.inputs import PairInputs
from remapcli.levels.bag.model.remap import Remap
from remapcli.levels.bag.model.serialization import load_bag_ensemble
from remapcli.levels.bag.preparation import prepare_bag_dataset
from remapcli.modeling.device import Device
from remapcli.modeling.metadata import read_metadata

CPU = Device(torch.device("cpu"), bf16=False)


def build_untrained_remap(project):
    """Return an untrained REMAP network and its dataset."""
    artifacts = create_pipeline(project).ensure_artifacts("bags")
    transformer, dataset = prepare_bag_dataset(project, artifacts, CPU)
    return Remap(dataset.inputs.context, transformer), dataset


def load_pair_scorer(project, model_directory, device=CPU):
    """Return a function that scores pairs with the saved model and the sentences of the project's bags."""
    metadata = read_metadata(model_directory)
    bags = create_pipeline(project).ensure_artifacts("bags")["bags"].read("bags")
    ensemble = load_bag_ensemble(model_directory, metadata, device)

    def score_pairs(pairs, **options):
        inputs = PairInputs(ensemble.context, pairs, bags, device)
        return ensemble.score_pairs(inputs, metadata.calibration, **options)

    return score_pairs
