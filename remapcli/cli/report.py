"""The options and output of `remap report`."""

from pathlib import Path
from typing import Annotated

import typer

import remapcli
from remapcli.cli.options import Directory, Frozen, MinProbability, ModelName, Precision


def report(
    directory: Directory = Path(),
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="The page.")] = "report.html",
    model: ModelName = None,
    min_probability: MinProbability = None,
    precision: Precision = None,
    limit: Annotated[int, typer.Option(min=1, help="The most edges to list.")] = 10_000,
    frozen: Frozen = False,
) -> None:
    """Write one HTML page, on which to review the new edges."""
    project = remapcli.Project(directory, frozen=frozen)
    print(
        remapcli.report(
            project, output, model=model, min_probability=min_probability, precision=precision, limit=limit
        )
    )
