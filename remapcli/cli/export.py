"""The options and output of `remap export`."""

from pathlib import Path
from typing import Annotated

import typer

import remapcli
from remapcli.cli.options import Directory, Frozen, MinProbability, ModelName, Precision
from remapcli.commands.export import ExportFormat


def export(
    directory: Directory = Path(),
    output: Annotated[
        str | None,
        typer.Option(
            "--output", "-o", metavar="PATH", help="A file or a directory.", show_default="in exports/"
        ),
    ] = None,
    format: Annotated[
        ExportFormat | None, typer.Option(case_sensitive=False, show_default="by the extension, or tsv")
    ] = None,
    model: ModelName = None,
    min_probability: MinProbability = None,
    precision: Precision = None,
    with_graph: Annotated[bool, typer.Option("--with-graph", help="Add the known edges.")] = False,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace what is there.")] = False,
    frozen: Frozen = False,
) -> None:
    """Write the new edges in another tool's format."""
    project = remapcli.Project(directory, frozen=frozen)
    print(
        remapcli.export(
            project,
            output,
            format=format,
            model=model,
            min_probability=min_probability,
            precision=precision,
            with_graph=with_graph,
            overwrite=overwrite,
        )
    )
