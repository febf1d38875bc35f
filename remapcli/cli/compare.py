"""The options and output of `remap compare`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

import remapcli
from remapcli.cli.options import (
    AsJson,
    Directory,
    GoldFile,
    Preset,
    Relations,
    build_training_overrides,
    split_comma_lists,
)
from remapcli.comparison.experiments import index_experiments, parse_grid
from remapcli.core.formatting import escape_control_characters, format_rows, to_percentage
from remapcli.levels import get_level
from remapcli.levels.base import ComparisonSpec, Experiment

type Row = dict[str, Any]


def compare(
    directory: Directory = Path(),
    models: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Only these.", show_default="all")
    ] = None,
    seeds: Annotated[int, typer.Option(min=1, help="Runs of each model.")] = 3,
    gold: GoldFile = None,
    relations: Relations = None,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY=A,B", help="Search a setting on validation pairs. Repeatable."),
    ] = None,
    preset: Preset = None,
    workers: Annotated[int, typer.Option(min=1, help="Models to train at once. They share the cores.")] = 1,
    as_json: AsJson = False,
) -> None:
    """Score baselines, ablations or a grid on one split."""
    project = remapcli.Project(directory, overrides=build_training_overrides(None, preset), workers=workers)
    result = remapcli.compare(
        project,
        split_comma_lists(models),
        seeds=seeds,
        gold=gold,
        relations=split_comma_lists(relations),
        grid=parse_grid(grid or ()),
    )
    if as_json:
        print(json.dumps(asdict(result), indent=2))
        return
    spec = get_level(project.settings).comparison
    reference = index_experiments(project.settings)[spec.reference_experiment]
    split_name = escape_control_characters(result.judged_on)
    print(f"On {split_name}: the mean of {seeds} seed(s), with 95% intervals over the {spec.unit_name}.")
    tables = _sort_grid_rows(result.rows) if grid else _separate_ablations(result.rows, reference)
    for title, rows in tables.items():
        if rows:
            print(f"\n{title}\n{format_rows([_format_row(row, reference, spec) for row in rows])}")


def _sort_grid_rows(rows: list[Row]) -> dict[str, list[Row]]:
    views = list(dict.fromkeys(row["evidence"] for row in rows))
    rows = sorted(
        rows, key=lambda row: (views.index(row["evidence"]), -row["metrics"]["micro"]["f1"]["value"])
    )
    return {"Settings, the best first": rows}


def _separate_ablations(rows: list[Row], reference: Experiment) -> dict[str, list[Row]]:
    tables = {"Models": [row for row in rows if not row["is_ablation"]]}
    if any(row["is_ablation"] for row in rows):
        tables["Ablations"] = [row for row in rows if row["is_ablation"] or row["model"] == reference.name]
    return tables


def _format_row(row: Row, reference: Experiment, spec: ComparisonSpec) -> Row:
    cells: Row = {"evidence": row["evidence"], "model": f"{row['title']} {row['settings']}"}
    for metric, title in (("accuracy", "accuracy"), ("f1", "F1")):
        for group, intervals in row["metrics"].items():
            if spec.tabulates_each_relation or (group, metric) == ("micro", "f1"):
                column = title if group == "micro" else f"{title[:3]} {group}"
                cells[column] = to_percentage(intervals[metric]["value"])
    cells["F1 interval"] = _format_interval("{low:.1f} to {high:.1f}", row["metrics"]["micro"]["f1"])
    difference = row["f1_less_reference"] if row["model"] != reference.name else None
    reference_title = "the default" if reference.name == "default" else reference.title
    cells[f"F1 less {reference_title}'s"] = (
        _format_interval("{value:+.1f} ({low:+.1f} to {high:+.1f})", difference) if difference else ""
    )
    return cells


def _format_interval(template: str, interval: dict[str, float]) -> str:
    return template.format(**{key: 100 * value for key, value in interval.items()})
