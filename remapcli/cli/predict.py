"""The options and output of `remap predict`."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

import remapcli
from remapcli.cli.options import (
    AsJson,
    Directory,
    Executor,
    Frozen,
    MinProbability,
    ModelName,
    Precision,
    SkipBad,
    Workers,
)
from remapcli.core.formatting import format_marked_sentence, format_rows
from remapcli.core.logging import logger
from remapcli.core.project import CONFIG_FILE_NAME

DEFAULT_ROW_LIMIT = 20
MAX_CELL_WIDTH = 100
CONTEXT_LENGTH = 20  # characters around the two mentions


def predict(
    directory: Directory = Path(),
    model: ModelName = None,
    concept: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this concept's new edges.")
    ] = None,
    relation: Annotated[
        str | None, typer.Option(metavar="LABEL", help="Only this relation, read from --concept.")
    ] = None,
    pairs: Annotated[
        str | None, typer.Option(metavar="FILE", help="Score these pairs: head and tail, by name or id.")
    ] = None,
    text: Annotated[
        str | None, typer.Option(help="Score the pairs in this text.", show_default=False)
    ] = None,
    corpus: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="Read these files in place of inputs.corpus.")
    ] = None,
    min_probability: MinProbability = None,
    precision: Precision = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help="Rows to print.", show_default="20, or all as JSON")
    ] = None,
    as_json: AsJson = False,
    workers: Workers = None,
    executor: Executor = "local",
    frozen: Frozen = False,
    skip_bad: SkipBad = False,
) -> None:
    """Rank new edges, each with its evidence."""
    project = remapcli.Project(
        directory,
        frozen=frozen,
        workers=workers,
        executor=executor,
        skip_bad=skip_bad,
        bare=bool(model) and not (directory / CONFIG_FILE_NAME).exists(),
    )
    edges = remapcli.predict(
        project,
        model=model,
        concept=concept,
        relation=relation,
        pairs=pairs,
        text=text,
        corpus=corpus or (),
        min_probability=min_probability,
        precision=precision,
    )
    if as_json:
        for batch in edges[:limit].to_batches(1000):
            for row in batch.to_pylist():
                print(json.dumps(row))
        return
    row_limit = limit or DEFAULT_ROW_LIMIT
    print(format_rows(list(map(_format_edge, edges[:row_limit].to_pylist())), MAX_CELL_WIDTH) or "no edges")
    if len(edges) > row_limit:
        logger.info(
            "%s of %s edges. See more with --limit, --json, `remap export` or `remap report`.",
            row_limit,
            f"{len(edges):,}",
        )


def _format_edge(edge: dict[str, Any]) -> dict[str, Any]:
    return {
        "probability": f"{edge['probability']:.2f}" + " (pruned)" * edge["pruned"],
        "head": edge["head_name"],
        "relation": edge["relation"],
        "tail": edge["tail_name"],
        "from": edge["sides"],
        "documents": edge["documents"],
        "best sentence": format_marked_sentence(edge["evidence"][0], CONTEXT_LENGTH)
        if edge["evidence"]
        else "",
    }
