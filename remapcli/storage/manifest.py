"""The stored description of an artifact, and its migration from earlier formats."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from remapcli.core.files import read_versioned_json

ARTIFACT_FORMAT = 2
MANIFEST_FILE_NAME = "manifest.json"


class Part(msgspec.Struct, frozen=True):
    """A directory of tables, named by the hash of everything that it was built from."""

    key: str
    table_sizes: dict[str, int] = msgspec.field(name="tables")  # in bytes, to detect truncated files
    counts: dict[str, int]
    source: str = ""  # the key of the upstream shard
    metadata: dict[str, Any] = {}  # read through `Artifact.read_metadata`


class Manifest(msgspec.Struct, frozen=True):
    """The parts of a finished stage, and the values that its hash covers."""

    format: int
    stage: str
    hash: str
    depends_on: dict[str, Any]
    counts: dict[str, int]
    parts: list[Part]


def read_manifest(directory: Path) -> Manifest:
    """Read the manifest in `directory`, migrated in memory to the current format."""
    manifest = read_versioned_json(directory / MANIFEST_FILE_NAME, Manifest, ARTIFACT_FORMAT)
    return _migrate_format_1(manifest) if manifest.format == 1 else manifest


def _migrate_format_1(manifest: Manifest) -> Manifest:
    """Derive the metadata that format 1 stored among its counters."""
    counts = manifest.counts
    metadata_by_stage: dict[str, dict[str, Any]] = {
        "cooccurrence": {
            "patient_count": counts.get("patients", 0),
            "max_unlisted_pair_count": counts.get("patients at most in a pair that is not listed", 0),
        },
        "examples": {"has_partial_labels": counts.get("labels from tables or the graph", 0) > 0},
    }
    parts = [replace(part, metadata=metadata_by_stage.get(manifest.stage, {})) for part in manifest.parts]
    return replace(manifest, format=2, parts=parts)
