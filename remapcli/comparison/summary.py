"""Summarizing trials as scores with bootstrap intervals, as in the REMAP paper's Tables 2 and 3."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from remapcli.comparison.trial import Trial
from remapcli.core.relations import Schema
from remapcli.evaluation.bootstrap import compute_bootstrap_metrics, summarize_interval
from remapcli.evaluation.metrics import group_relation_indices
from remapcli.levels.base import ComparisonSpec, Experiment
from remapcli.storage.tables import read_table

VIEW_ORDER = ("text", "graph", "fused", "prior", "document")


@dataclass(frozen=True)
class Comparison:
    """The result of `remap compare`. The field names are the keys of its JSON."""

    judged_on: str  # the gold set's name, or "validation"
    seeds: int
    reference: str  # the experiment from which `f1_less_reference` is measured
    rows: list[dict[str, Any]]


@dataclass(frozen=True)
class _ViewResult:
    experiment: Experiment
    view: str
    samples: dict[str, dict[str, np.ndarray]]  # bootstrap samples, by relation group and by metric


def summarize_trials(
    trials_by_experiment: Sequence[Sequence[Trial]],
    schema: Schema,
    relation_indices: Collection[int],
    spec: ComparisonSpec,
) -> list[dict[str, Any]]:
    """Return one row for each experiment and view, with scores averaged over the experiment's seeds."""
    groups = group_relation_indices(schema, relation_indices, by_relation=spec.pools_inverse_relations)
    results = [result for trials in trials_by_experiment for result in _resample_views(trials, groups, spec)]
    reference_f1 = {
        result.view: result.samples["micro"]["f1"]
        for result in results
        if result.experiment.name == spec.reference_experiment and not result.experiment.grid_point
    }
    results.sort(key=lambda result: VIEW_ORDER.index(result.view))
    return [_build_row(result, reference_f1.get(result.view)) for result in results]


def _resample_views(
    trials: Sequence[Trial], groups: Mapping[str, list[int]], spec: ComparisonSpec
) -> Iterator[_ViewResult]:
    tables = [read_table(trial.output_directory / "decisions.parquet").to_pydict() for trial in trials]
    labels = np.array(tables[0]["labels"])
    units = np.array(tables[0][spec.unit_column]) if spec.unit_column else None
    for view in tables[0].keys() & VIEW_ORDER:
        decisions = np.array([table[view] for table in tables])
        samples = {
            group: compute_bootstrap_metrics(labels[:, indices], decisions[..., indices], units)
            for group, indices in groups.items()
        }
        yield _ViewResult(trials[0].experiment, view, samples)


def _build_row(result: _ViewResult, reference_f1: np.ndarray | None) -> dict[str, Any]:
    f1_samples = result.samples["micro"]["f1"]
    return {
        "evidence": result.view,
        "model": result.experiment.name,
        "title": result.experiment.title,
        "settings": result.experiment.grid_point,
        "is_ablation": result.experiment.is_ablation,
        "metrics": {
            group: {metric: summarize_interval(values) for metric, values in samples.items()}
            for group, samples in result.samples.items()
        },
        "f1_less_reference": None if reference_f1 is None else summarize_interval(f1_samples - reference_f1),
    }
