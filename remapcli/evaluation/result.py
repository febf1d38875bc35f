"""The result of `remap evaluate`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from remapcli.core.formatting import to_percentage

_METRIC_TITLES = {"f1": "F1", "average_precision": "AP"}


@dataclass(frozen=True)
class Evaluation:
    """The scores of one model on one gold set."""

    gold: str
    model: Path
    # By view (text, graph, fused, document or reviews), and then by "micro" or a relation.
    metrics: dict[str, dict[str, dict[str, Any]]]
    counts: dict[str, int]
    table: str  # the metrics as the command prints them


def format_metric_cells(metrics: Mapping[str, Any], keys: Iterable[str]) -> dict[str, float]:
    """Return the metrics named by `keys` as percentages, under their column titles."""
    return {_METRIC_TITLES.get(key, key): to_percentage(metrics[key]) for key in keys}
