"""The options and output of `remap init`."""

from pathlib import Path
from typing import Annotated

import typer

import remapcli
from remapcli.cli.options import Directory


def init(
    new_directory: Annotated[
        Path, typer.Argument(metavar="[DIR]", help="Where to start it.", show_default=False)
    ] = Path(),
    example: Annotated[bool, typer.Option("--example", help="Write the whole example project.")] = False,
    directory: Directory = Path(),
) -> None:
    """Start a project: write a commented remap.toml."""
    remapcli.init(directory / new_directory, example=example)
