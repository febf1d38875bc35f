"""The argument of every baseline's training function, and the concept-prior baseline."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remapcli.levels.bag.dataset import BagDataset
from remapcli.levels.bag.losses import compute_bag_loss
from remapcli.levels.bag.model.network import BagNetwork
from remapcli.levels.bag.model.pair_network import PairNetwork
from remapcli.training.trainer import LossFunction, Trainer


@dataclass(frozen=True)
class BaselineContext:
    """What a baseline is trained from."""

    transformer: Any
    dataset: BagDataset
    checkpoint_paths: Mapping[str, Path]  # "baseline" for the network, "words" for the word vectors

    def train_network(self, network: BagNetwork, phase: str, loss_function: LossFunction) -> BagNetwork:
        """Train `network` with the settings of [train.<phase>], and return it."""
        inputs = self.dataset.inputs
        network.to(inputs.device.torch_device)
        settings = getattr(inputs.context.settings.train, phase)
        checkpoint_path = self.checkpoint_paths["baseline"]
        Trainer(network, self.dataset, phase, network.views, settings, checkpoint_path, loss_function).fit()
        return network


def train_prior(context: BaselineContext) -> BagNetwork:
    """Train a network on each concept's embeddings, type, degrees and frequency, with no pairwise feature."""
    network = PairNetwork.from_inputs(context.dataset.inputs, ("prior",))
    return context.train_network(network, "pair_network", compute_bag_loss)
