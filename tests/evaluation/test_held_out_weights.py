"""The weights that calibration and the ranking metrics rely on."""

import numpy as np
import pytest

from remapcli import Project
from remapcli.levels import create_pipeline
from tests.helpers.projects import append_text, format_tsv, read_table_rows, update_config


def read_unordered_pairs(project, table):
    return {frozenset(pair) for pair in read_table_rows(project, table, "head", "tail")}


@pytest.mark.parametrize("has_validation_file", [False, True])
def test_held_out_weights_reproduce_edge_rate_of_candidates(example_directory, has_validation_file):
    project = Project(example_directory)
    if has_validation_file:
        append_text(
            example_directory / "dev.tsv",
            format_tsv("head relation tail", "migraine may_cause headache", "tremor NA jaundice"),
        )
        project = update_config(example_directory, inputs={"validation": "dev.tsv"})
    edge_count = len(
        read_unordered_pairs(project, "associations") & read_unordered_pairs(project, "triplets")
    )
    splits = create_pipeline(project).ensure_artifacts("splits")["splits"]
    non_edge_count = splits.manifest.counts["candidates within the graph"]
    held_out = [row for row in read_table_rows(project, "examples") if row["weight"]]
    is_related = [bool(row["relations"]) for row in held_out]
    edge_rate = np.average(is_related, weights=[row["weight"] for row in held_out])
    assert edge_rate == pytest.approx(edge_count / (edge_count + non_edge_count))
    assert {row["split"] for row in held_out} <= {"validation", "calibration"}
