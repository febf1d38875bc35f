"""Selecting the experiments of a comparison, and expanding its grid."""

import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

from remapcli.core.errors import RemapError, suggest_closest
from remapcli.core.settings import Settings
from remapcli.levels import get_level
from remapcli.levels.base import Experiment

# Varying these would change the split or the seeds, and the scores would not be comparable.
_FIXED_SECTIONS = ("inputs", "relations", "splits")
_FIXED_KEYS = ("train.seed", "model.level")


def index_experiments(settings: Settings) -> dict[str, Experiment]:
    """Return the experiments of the project's level by name."""
    return {experiment.name: experiment for experiment in get_level(settings).list_experiments(settings)}


def select_experiments(
    settings: Settings, names: Sequence[str], grid: Mapping[str, Sequence[Any]]
) -> list[Experiment]:
    """Return each named experiment at each point of `grid`.

    Without `names`, that is every experiment or, if there is a grid, the project's own model.
    """
    experiments = index_experiments(settings)
    names = [name.strip().lower() for name in names] or (["default"] if grid else list(experiments))
    for name in names:
        if name not in experiments:
            raise RemapError(
                f"--models: there is no {name!r}. {suggest_closest(name, experiments)} "
                f"All: {', '.join(experiments)}."
            )
    for key in grid:
        if key.split(".")[0] in _FIXED_SECTIONS or key in _FIXED_KEYS:
            raise RemapError(
                f"--grid: {key} would change the split or the seed, so the scores would not compare."
            )
    points = [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]
    return [
        replace(
            experiment,
            overrides={**experiment.overrides, **point},
            grid_point=" ".join(f"{key}={value}" for key, value in point.items()),
        )
        for name, experiment in experiments.items()
        if name in names
        for point in points
    ]


def parse_grid(options: Sequence[str]) -> dict[str, list[Any]]:
    """Parse options of the form KEY=A,B. The values are TOML, or else unquoted strings."""
    grid = {}
    for option in options:
        key, _, values = (part.strip() for part in option.partition("="))
        try:
            grid[key] = tomllib.loads(f"values = [{values}]")["values"]
        except tomllib.TOMLDecodeError:
            grid[key] = [value.strip() for value in values.split(",")]
        if not grid[key]:
            raise RemapError(f"--grid: {option!r} has no values. Write it as train.text.epochs=1,2.")
    return grid
