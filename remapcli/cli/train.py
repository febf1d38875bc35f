"""The options and output of `remap train`."""

import os
from pathlib import Path

import remapcli
from remapcli.cli.options import (
    Directory,
    Executor,
    Frozen,
    Preset,
    SkipBad,
    Variant,
    Workers,
    build_training_overrides,
)


def train(
    directory: Directory = Path(),
    variant: Variant = None,
    preset: Preset = None,
    workers: Workers = None,
    executor: Executor = "local",
    frozen: Frozen = False,
    skip_bad: SkipBad = False,
) -> None:
    """Train a model on the text and the graph.

    Prints the new model's directory. An interrupted run resumes from its checkpoint.
    """
    overrides = build_training_overrides(variant, preset)
    project = remapcli.Project(
        directory, overrides=overrides, frozen=frozen, workers=workers, executor=executor, skip_bad=skip_bad
    )
    model_directory = remapcli.train(project)
    if os.environ.get("RANK", "0") == "0":  # Under torchrun, every rank runs this command.
        print(model_directory)
