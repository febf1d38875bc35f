"""Loading and saving the tables and networks of a bag-level ensemble."""

from dataclasses import fields
from pathlib import Path

import pyarrow as pa
from torch import nn

from remapcli.core.columns import VIEWS
from remapcli.levels.bag.model.ensemble import BagEnsemble
from remapcli.levels.bag.model.inputs import ModelContext
from remapcli.levels.bag.model.pair_network import PairNetwork
from remapcli.levels.bag.model.remap import Remap
from remapcli.levels.bag.model.resources import GraphResources
from remapcli.levels.bag.model.trees import TreeEnsemble
from remapcli.modeling.device import Device
from remapcli.modeling.directories import read_model_table
from remapcli.modeling.metadata import ModelMetadata
from remapcli.modeling.serialization import load_boosters, load_network_files, serialize_boosters

RESOURCE_TABLES = [field.name for field in fields(GraphResources)]


def build_ensemble_tables(ensemble: BagEnsemble) -> dict[str, pa.Table]:
    """Return the tables to save in the model directory, by name."""
    tables = {name: getattr(ensemble.context.resources, name) for name in RESOURCE_TABLES}
    tables["labelled"] = ensemble.labelled_pairs
    if ensemble.trees:
        tables["trees"] = serialize_boosters(ensemble.trees.boosters)
    return tables


def load_bag_ensemble(model_directory: Path, metadata: ModelMetadata, device: Device) -> BagEnsemble:
    """Load the ensemble in `model_directory` onto `device`, in evaluation mode."""
    state_dict, transformer, tokenizer = load_network_files(model_directory, device)
    resources = GraphResources(**{name: read_model_table(model_directory, name) for name in RESOURCE_TABLES})
    context = ModelContext(
        metadata.settings, resources, tokenizer, transformer.config.max_position_embeddings
    )
    ensemble = BagEnsemble(context, read_model_table(model_directory, "labelled"))
    members = metadata.settings.model.members
    if "remap" in members:
        ensemble.networks["remap"] = Remap(context, transformer)
    if "pair_network" in members:
        # These rows only set the feature counts. The saved statistics are loaded with the weights.
        feature_samples = {view: state_dict[f"pair_network.heads.{view}.mean"][None] for view in VIEWS}
        ensemble.networks["pair_network"] = PairNetwork(context, feature_samples)
    nn.ModuleDict(ensemble.networks).to(device.torch_device).eval().load_state_dict(state_dict)
    if "trees" in members:
        ensemble.trees = TreeEnsemble(context.schema, load_boosters(model_directory))
    return ensemble
