"""The options and output of `remap status`."""

import json
from dataclasses import asdict
from pathlib import Path

import remapcli
from remapcli.cli.options import AsJson, Directory, Frozen
from remapcli.core.formatting import format_rows


def status(directory: Directory = Path(), as_json: AsJson = False, frozen: Frozen = False) -> None:
    """Show what is built and what is out of date."""
    rows = [asdict(state) for state in remapcli.status(remapcli.Project(directory, frozen=frozen))]
    print(json.dumps(rows, indent=2) if as_json else format_rows(rows))
