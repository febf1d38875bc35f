import msgspec
import pyarrow as pa
import pytest

from remapcli.core.files import write_atomically
from remapcli.core.settings import Settings
from remapcli.storage.artifacts import Artifact, load_finished_part, write_part

PART_KEY = "0123456789abcdef"
TABLE = pa.table({"head": ["a", "b"], "count": [1, 2]})


class SampleMetadata(msgspec.Struct, frozen=True):
    row_count: int
    labels: tuple[str, ...]


def publish_artifact(directory, *, metadata=None, depends_on=None):
    part = write_part(directory / PART_KEY, {"rows": TABLE}, {"rows": 2}, metadata=metadata)
    return Artifact.publish(directory, PART_KEY, depends_on or {}, [part])


def test_tables_counts_and_metadata_round_trip(tmp_path):
    metadata = SampleMetadata(row_count=2, labels=("a", "b"))
    publish_artifact(tmp_path, metadata=metadata)
    artifact = Artifact.open(tmp_path)
    assert artifact.read("rows") == TABLE
    assert artifact.manifest.counts == {"rows": 2}
    assert artifact.read_metadata(SampleMetadata) == metadata
    assert artifact.manifest.parts == [load_finished_part(tmp_path / PART_KEY)]


def test_read_metadata_rejects_artifact_without_metadata(tmp_path):
    with pytest.raises(msgspec.ValidationError, match="row_count"):
        publish_artifact(tmp_path).read_metadata(SampleMetadata)


def test_read_settings_returns_only_stored_sections(tmp_path):
    publish_artifact(tmp_path, depends_on={"version": 1, "[pairs]": {"min_words": 3}})
    settings = Artifact.open(tmp_path).read_settings()
    assert settings.pairs == msgspec.structs.replace(Settings().pairs, min_words=3)
    assert not hasattr(settings, "corpus")


def test_truncated_table_makes_part_and_artifact_incomplete(tmp_path):
    (path,) = publish_artifact(tmp_path).get_table_paths("rows")
    path.write_bytes(path.read_bytes()[:-1])
    assert load_finished_part(tmp_path / PART_KEY) is None
    assert Artifact.open(tmp_path) is None


def test_failed_atomic_write_keeps_old_file_and_leaves_no_temporary_file(tmp_path):
    (tmp_path / "a").write_text("old")
    with pytest.raises(OSError), write_atomically(tmp_path / "a") as temporary_path:
        temporary_path.write_text("new")
        raise OSError
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]
