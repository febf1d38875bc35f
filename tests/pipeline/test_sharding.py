"""The sizes that bound memory do not affect the dataset."""

import shutil

import pytest

import remapcli
from remapcli import Project
from remapcli.levels.bag.data import aggregation, partitions, pmi, splits
from tests.helpers.projects import read_table_rows, update_config


def test_dataset_is_independent_of_shard_size(example_directory):
    expected = read_table_rows(Project(example_directory), "bags")
    project = update_config(example_directory, corpus={"shard_bytes": 3000})
    assert read_table_rows(project, "bags") == expected


@pytest.mark.parametrize("record_share", [0, 0.5])
def test_dataset_is_independent_of_batch_and_partition_sizes(example_directory, monkeypatch, record_share):
    negatives = {"ratio": 0.2, "record_share": record_share, "threshold": 100}
    project = update_config(example_directory, corpus={"shard_bytes": 3000}, negatives=negatives)
    reserve_size = 2

    def rebuild_dataset():
        shutil.rmtree(example_directory / "artifacts")
        tables = ("associations", "topics", "contexts", "examples", "bags", "overview")
        return {
            "bag_counts": remapcli.build_bags(project).manifest.counts,
            "split_counts": remapcli.sample_negatives(project).manifest.counts,
            "reserve": read_table_rows(project, "reserve")[:reserve_size],
            **{table: read_table_rows(project, table) for table in tables},
        }

    expected = rebuild_dataset()
    monkeypatch.setattr(aggregation, "ROW_BATCH_SIZE", 7)
    monkeypatch.setattr(splits, "ROW_BATCH_SIZE", 7)
    monkeypatch.setattr(pmi, "CELL_BATCH_SIZE", 7)
    monkeypatch.setattr(splits, "RESERVE_SIZE", reserve_size)
    monkeypatch.setattr(partitions, "PARTITION_SIZE", 50)
    assert rebuild_dataset() == expected
    assert len(remapcli.build_bags(project).get_parts("bags")) > 3
