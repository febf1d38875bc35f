"""Options that several commands share."""

from pathlib import Path
from typing import Annotated, Literal

import typer

Directory = Annotated[
    Path,
    typer.Option("-C", metavar="DIR", help="The project's directory.", show_default=False, file_okay=False),
]
Workers = Annotated[
    int | None,
    typer.Option("--workers", min=1, help="Processes for sharded stages.", show_default="all cores"),
]
Executor = Annotated[Literal["local", "ray"], typer.Option(help="Where shards are worked on.")]
Frozen = Annotated[bool, typer.Option("--frozen", help="Trust the artifacts as they are, and build nothing.")]
SkipBad = Annotated[bool, typer.Option("--skip-bad", help="Skip malformed records, and list them.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
ModelName = Annotated[
    str | None,
    typer.Option(metavar="RUN", help="A model's name, number or directory.", show_default="latest"),
]
MinProbability = Annotated[
    float | None,
    typer.Option(min=0, max=1, help="Leave out less likely edges.", show_default="the model's threshold"),
]
Precision = Annotated[
    float | None, typer.Option(help="Take the threshold that gives this precision on held-out pairs.")
]
GoldFile = Annotated[str | None, typer.Option(metavar="FILE", help="Labelled pairs or documents.")]
Relations = Annotated[list[str] | None, typer.Option(metavar="A,B", help="Evaluate only these.")]
Variant = Annotated[
    Literal["plain", "M", "B"] | None,
    typer.Option(help="The joint loss.", case_sensitive=False, show_default="B"),
]
Preset = Annotated[
    Literal["default", "paper"] | None, typer.Option(help="`paper` gives the published model and settings.")
]


def build_training_overrides(variant: str | None, preset: str | None) -> dict[str, dict[str, str]]:
    """Return the settings that --variant and --preset override."""
    return {"train": {"variant": variant} if variant else {}, "model": {"preset": preset} if preset else {}}


def split_comma_lists(option_values: list[str] | None) -> list[str]:
    """Flatten the values of an option that can be repeated or separated by commas."""
    return [item for value in option_values or () for item in value.split(",")]
