"""The options and output of `remap evaluate`."""

import json
from pathlib import Path
from typing import Annotated

import typer

import remapcli
from remapcli.cli.options import (
    AsJson,
    Directory,
    Frozen,
    GoldFile,
    ModelName,
    Relations,
    Workers,
    split_comma_lists,
)


def evaluate(
    directory: Directory = Path(),
    gold: GoldFile = None,
    model: ModelName = None,
    relations: Relations = None,
    precision: Annotated[float, typer.Option(help="Find the threshold that gives this precision.")] = 0.5,
    as_json: AsJson = False,
    workers: Workers = None,
    frozen: Frozen = False,
) -> None:
    """Score a trained model on a gold file."""
    project = remapcli.Project(directory, frozen=frozen, workers=workers)
    evaluation = remapcli.evaluate(
        project, gold, model=model, relations=split_comma_lists(relations), precision=precision
    )
    print(json.dumps(evaluation.metrics, indent=2) if as_json else evaluation.table)
