"""The commands that each bring one stage up to date."""

from pathlib import Path
from typing import Annotated

import typer

import remapcli
from remapcli.cli.options import Directory, Executor, Frozen, SkipBad, Workers
from remapcli.core.formatting import format_rows

Splitter = Annotated[
    str | None,
    typer.Option(metavar="rules|spacy[:MODEL]", help="The sentence splitter. Saved in remap.toml."),
]


def build_corpus(
    directory: Directory = Path(),
    splitter: Splitter = None,
    workers: Workers = None,
    executor: Executor = "local",
    skip_bad: SkipBad = False,
) -> None:
    """Split documents into sentences."""
    remapcli.build_corpus(
        remapcli.Project(directory, workers=workers, executor=executor, skip_bad=skip_bad), splitter=splitter
    )


def link_entities(
    directory: Directory = Path(),
    workers: Workers = None,
    executor: Executor = "local",
    skip_bad: SkipBad = False,
) -> None:
    """Find the lexicon's concepts in the sentences."""
    remapcli.link_entities(remapcli.Project(directory, workers=workers, executor=executor, skip_bad=skip_bad))


def scrape_triplets(
    directory: Directory = Path(),
    workers: Workers = None,
    executor: Executor = "local",
    skip_bad: SkipBad = False,
) -> None:
    """Read triplets from pages' lists, tables and infoboxes."""
    remapcli.scrape_triplets(
        remapcli.Project(directory, workers=workers, executor=executor, skip_bad=skip_bad)
    )


def merge_triplets(directory: Directory = Path(), skip_bad: SkipBad = False) -> None:
    """Merge the sources of triplets into one graph."""
    remapcli.merge_triplets(remapcli.Project(directory, skip_bad=skip_bad))


def build_cooccurrence(directory: Directory = Path(), skip_bad: SkipBad = False) -> None:
    """Count and embed concepts in patient records."""
    remapcli.build_cooccurrence(remapcli.Project(directory, skip_bad=skip_bad))


def sample_negatives(
    directory: Directory = Path(),
    workers: Workers = None,
    executor: Executor = "local",
    skip_bad: SkipBad = False,
) -> None:
    """Split the related pairs and sample unrelated ones."""
    remapcli.sample_negatives(
        remapcli.Project(directory, workers=workers, executor=executor, skip_bad=skip_bad)
    )


def build_bags(
    directory: Directory = Path(),
    workers: Workers = None,
    executor: Executor = "local",
    frozen: Frozen = False,
    skip_bad: SkipBad = False,
) -> None:
    """Gather the training examples; print an overview."""
    bags = remapcli.build_bags(
        remapcli.Project(directory, workers=workers, executor=executor, frozen=frozen, skip_bad=skip_bad)
    )
    print(format_rows(bags.read("overview").to_pylist()))
