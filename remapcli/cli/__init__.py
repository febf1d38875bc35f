"""The command line. Each command parses its options, makes one call and prints."""

import io
import logging
import os
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Annotated

import typer
from tqdm import tqdm

from remapcli.cli import (
    compare,
    evaluate,
    explain,
    export,
    init,
    predict,
    report,
    run,
    show,
    stages,
    status,
    train,
)
from remapcli.cli.options import Directory
from remapcli.core.errors import RemapError
from remapcli.core.formatting import escape_control_characters
from remapcli.core.logging import logger

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for command in (
    init.init,
    stages.build_corpus,
    stages.link_entities,
    stages.scrape_triplets,
    stages.merge_triplets,
    stages.build_cooccurrence,
    stages.sample_negatives,
    stages.build_bags,
    train.train,
    evaluate.evaluate,
    compare.compare,
    predict.predict,
    explain.explain,
    export.export,
    report.report,
    run.run,
    status.status,
    show.show,
):
    app.command()(command)


def _print_version(is_requested: bool) -> None:
    if is_requested:
        print("remap", version("remapcli"))
        raise typer.Exit


@app.callback()
def apply_global_options(
    directory: Directory = Path(),
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Build a biomedical knowledge graph from literature, a vocabulary and a partial graph."""
    os.chdir(directory)


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        tqdm.write(prefix + escape_control_characters(record.getMessage()), file=sys.stderr)


def main(arguments: list[str] | None = None) -> None:
    """Run the command line, and print a user's error without a traceback."""
    logger.handlers = [_StderrHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for a terminal that lacks a character
    try:
        app(arguments, prog_name="remap")
    except (RemapError, OSError) as error:
        logger.error("%s", error)
        sys.exit(1)
