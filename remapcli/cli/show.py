"""The options and output of `remap show`."""

import json
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

import remapcli
from remapcli.cli.options import AsJson, Directory, Frozen
from remapcli.commands.show import TABLE_NAMES
from remapcli.core.formatting import format_rows


def show(
    table: Annotated[str, typer.Argument(help=", ".join(TABLE_NAMES))],
    directory: Directory = Path(),
    limit: Annotated[
        int | None, typer.Option(min=1, help="Rows to print.", show_default="20, or all as JSON")
    ] = None,
    as_json: AsJson = False,
    frozen: Frozen = False,
) -> None:
    """Print the rows of an artifact's table."""
    rows = remapcli.show(remapcli.Project(directory, frozen=frozen), table)
    if as_json:
        for row in islice(rows, limit):
            print(json.dumps(row))
    else:
        print(format_rows(list(islice(rows, limit or 20))) or "no rows")
