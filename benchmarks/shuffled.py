"""Train on shuffled labels, and score the gold file. Anything well above chance would be a leak."""

from unittest.mock import patch

import numpy as np
from common import create_parser, open_temporary_project

import remapcli
from remapcli.core.settings import ModelSettings
from remapcli.levels.bag import training
from remapcli.levels.bag.preparation import prepare_bag_dataset


def prepare_shuffled_dataset(project, artifacts, device):
    """Return the result of `prepare_bag_dataset`, with the labels permuted among the training pairs."""
    transformer, dataset = prepare_bag_dataset(project, artifacts, device)
    training_indices = np.flatnonzero(dataset.inputs.folds >= 0)
    dataset.labels[training_indices] = np.random.default_rng(0).permutation(dataset.labels[training_indices])
    return transformer, dataset


def main():
    """Print the metrics of the model, and those of accepting every candidate."""
    argument_parser = create_parser(__doc__)
    argument_parser.add_argument("--members", nargs="+", default=ModelSettings().members)
    arguments = argument_parser.parse_args()
    model_settings = {"encoder": arguments.encoder, "members": arguments.members}
    with (
        open_temporary_project(arguments.data) as root,
        patch.object(training, "prepare_bag_dataset", prepare_shuffled_dataset),
    ):
        project = remapcli.Project(root, overrides={"model": model_settings})
        remapcli.train(project)
        evaluation = remapcli.evaluate(project)
    candidate_count = evaluation.counts["pairs scored"] * len(project.schema)
    positive_rate = evaluation.metrics["fused"]["micro"]["support"] / candidate_count
    chance_f1 = 2 * positive_rate / (1 + positive_rate)
    print(evaluation.table)
    print(f"Accepting everything gives F1 {100 * chance_f1:.1f} and AP {100 * positive_rate:.1f}.")


if __name__ == "__main__":
    main()
