"""Evaluation on curators' verdicts."""

from collections.abc import Collection
from pathlib import Path

import polars as pl

from remapcli.core.errors import RemapError
from remapcli.core.formatting import format_rows
from remapcli.core.relations import Schema
from remapcli.evaluation.result import Evaluation, format_metric_cells


def evaluate_reviews(
    name: str, reviews: pl.DataFrame, model_directory: Path, schema: Schema, relation_indices: Collection[int]
) -> Evaluation:
    """Compute precision. Curators review only proposed edges, so their verdicts give no recall."""
    relations = list(
        dict.fromkeys(schema.directed_relations[index].relation for index in sorted(relation_indices))
    )
    groups = {"micro": relations, **{relation: [relation] for relation in relations}}
    metrics = {}
    for group, group_relations in groups.items():
        verdicts = reviews.filter(pl.col("relation").is_in(group_relations))["accepted"]
        if len(verdicts):
            metrics[group] = {"precision": verdicts.sum() / len(verdicts), "reviewed": len(verdicts)}
    if not metrics:
        raise RemapError(f"{name} holds no verdict on a relation to evaluate.")
    rows = [
        {"relation": group, "reviewed": values["reviewed"], **format_metric_cells(values, ["precision"])}
        for group, values in metrics.items()
    ]
    counts = {"edges reviewed": int(metrics["micro"]["reviewed"])}
    return Evaluation(name, model_directory, {"reviews": metrics}, counts, format_rows(rows))
