import shutil

import pytest

import remapcli
from remapcli import Project, RemapError
from remapcli.levels import LEVELS
from tests.helpers.projects import read_table_rows, update_config


def test_frozen_project_reads_no_input_and_builds_nothing(example_directory):
    def read_tables(project):
        return {
            table: read_table_rows(project, table)
            for name, stage in LEVELS["bag"].stages.items()
            if name not in ("fetched", "scraped")
            for table in stage.tables
        }

    expected = read_tables(Project(example_directory))
    shutil.rmtree(example_directory / "corpus")
    assert read_tables(Project(example_directory, frozen=True)) == expected
    shutil.rmtree(example_directory / "artifacts/bags")
    with pytest.raises(RemapError, match="--frozen builds nothing"):
        remapcli.train(Project(example_directory, frozen=True))


def test_frozen_project_rejects_inconsistent_artifacts(example_directory):
    def assert_rejected(message_pattern, **overrides):
        with pytest.raises(RemapError, match=message_pattern):
            remapcli.train(Project(example_directory, frozen=True, overrides=overrides))

    assert_rejected(r"built for other \[relations\]", relations={"treats": {}})
    shutil.rmtree(example_directory / "artifacts/cooccurrence")
    assert_rejected("cooccurrence is missing")
    remapcli.sample_negatives(update_config(example_directory, splits={"seed": 1}))
    assert_rejected("bags was built from an earlier splits")
