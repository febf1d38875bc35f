import json
import shutil

import pytest

import remapcli
from remapcli import Project, RemapError
from remapcli.ehr.metadata import CooccurrenceMetadata
from remapcli.levels import create_pipeline
from remapcli.levels.document.data.metadata import ExamplesMetadata
from remapcli.storage.artifacts import Artifact
from remapcli.storage.manifest import ARTIFACT_FORMAT, MANIFEST_FILE_NAME
from tests.helpers.projects import read_artifact_files
from tests.helpers.saved_projects import ARCHIVE_DIRECTORY

# What `remap status` lists as up to date in the version that wrote format 1. All else has no input.
FORMAT_1_UP_TO_DATE = {
    "bag": {
        *("corpus", "lexicon", "mentions", "hierarchy", "triplets", "cooccurrence"),
        *("pairs", "associations", "splits", "bags", "models/001-B"),
    },
    "document": {"corpus", "triplets", "entities", "glossary", "examples", "models/001-document"},
}


@pytest.fixture
def format_1_directory(tmp_path):
    shutil.unpack_archive(ARCHIVE_DIRECTORY / "artifacts-1-model-1.zip", tmp_path)
    return tmp_path


def update_manifest(stage_directory, **fields):
    path = stage_directory / MANIFEST_FILE_NAME
    path.write_text(json.dumps(json.loads(path.read_text()) | fields))


@pytest.mark.parametrize(
    ("level", "stage", "metadata_type"),
    [("bag", "cooccurrence", CooccurrenceMetadata), ("document", "examples", ExamplesMetadata)],
)
def test_migrated_metadata_equals_rebuilt_metadata(format_1_directory, level, stage, metadata_type):
    project = Project(format_1_directory / level)
    stage_directory = project.artifacts_directory / stage
    assert json.loads((stage_directory / MANIFEST_FILE_NAME).read_text())["format"] == 1
    migrated = Artifact.open(stage_directory)
    migrated_metadata = migrated.read_metadata(metadata_type)
    shutil.rmtree(stage_directory)
    rebuilt = create_pipeline(project).ensure_artifacts(stage)[stage]
    assert migrated_metadata == rebuilt.read_metadata(metadata_type)
    assert migrated.manifest.hash == rebuilt.manifest.hash


@pytest.mark.parametrize(
    ("stage_path", "counts", "expected"),
    [
        (
            "bag/artifacts/cooccurrence",
            {"patients": 90, "patients at most in a pair that is not listed": 11},
            CooccurrenceMetadata(patient_count=90, max_unlisted_pair_count=11),
        ),
        ("bag/artifacts/cooccurrence", {}, CooccurrenceMetadata(patient_count=0, max_unlisted_pair_count=0)),
        (
            "document/artifacts/examples",
            {"labels from tables or the graph": 3},
            ExamplesMetadata(has_partial_labels=True),
        ),
        (
            "document/artifacts/examples",
            {"labels from tables or the graph": 0},
            ExamplesMetadata(has_partial_labels=False),
        ),
    ],
)
def test_migration_derives_metadata_from_counters(format_1_directory, stage_path, counts, expected):
    update_manifest(format_1_directory / stage_path, counts=counts)
    assert Artifact.open(format_1_directory / stage_path).read_metadata(type(expected)) == expected


@pytest.mark.parametrize(("level", "expected"), FORMAT_1_UP_TO_DATE.items(), ids=FORMAT_1_UP_TO_DATE)
def test_format_1_project_is_up_to_date_and_is_not_rewritten(format_1_directory, level, expected):
    project = Project(format_1_directory / level)
    original_files = read_artifact_files(project.root)
    states = {status.stage: status.state for status in remapcli.status(project) if status.state != "no input"}
    assert states == dict.fromkeys(expected, "up to date")
    remapcli.build_bags(project)
    assert read_artifact_files(project.root) == original_files


def test_newer_format_is_rejected_and_not_overwritten(example_directory):
    update_manifest(example_directory / "artifacts/corpus", format=ARTIFACT_FORMAT + 1)
    original_files = read_artifact_files(example_directory)
    with pytest.raises(RemapError, match=f"format version {ARTIFACT_FORMAT + 1}"):
        remapcli.build_corpus(Project(example_directory))
    assert read_artifact_files(example_directory) == original_files
