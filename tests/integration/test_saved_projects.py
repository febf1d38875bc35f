"""Backward compatibility with the projects and models that each format version stored."""

import json
import shutil

import pytest

import remapcli
from tests.helpers.saved_projects import ARCHIVE_DIRECTORY, CURRENT_ARCHIVE, TEXTS, read_stored_results


def test_current_format_versions_have_an_archive():
    assert CURRENT_ARCHIVE.is_file(), "run python -m tests.helpers.saved_projects"


@pytest.mark.parametrize("level", TEXTS)
@pytest.mark.parametrize("archive", sorted(ARCHIVE_DIRECTORY.glob("*.zip")), ids=lambda path: path.stem)
def test_archived_project_reproduces_its_results_and_retrains(archive, level, tmp_path):
    shutil.unpack_archive(archive, tmp_path)
    root = tmp_path / level
    expected = json.loads((tmp_path / f"{level}.json").read_text())
    for name, results in read_stored_results(root).items():
        assert results
        assert results == pytest.approx(expected[name], abs=1e-3)

    assert remapcli.train(remapcli.Project(root, frozen=True)).name.startswith("002-")
    project = remapcli.Project(root)
    assert remapcli.run(project)
    assert remapcli.report(project, model=1).stat().st_size
