"""The options and output of `remap run`."""

from pathlib import Path

import remapcli
from remapcli.cli.options import Directory, Executor, Frozen, SkipBad, Workers
from remapcli.core.formatting import escape_control_characters


def run(
    directory: Directory = Path(),
    workers: Workers = None,
    executor: Executor = "local",
    frozen: Frozen = False,
    skip_bad: SkipBad = False,
) -> None:
    """Build, train and evaluate whatever is out of date."""
    project = remapcli.Project(
        directory, frozen=frozen, workers=workers, executor=executor, skip_bad=skip_bad
    )
    for evaluation in remapcli.run(project):
        print(f"{escape_control_characters(evaluation.gold)}\n{evaluation.table}")
