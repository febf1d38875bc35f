"""The artifact store.

A stage's directory holds parts and a manifest that lists them. A part is named by the hash of its inputs and
is written atomically, so a part that exists is complete and current. Resuming and incremental builds rely on
nothing else.
"""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import msgspec

from remapcli.core.error_policy import STRICT_POLICY, ErrorPolicy
from remapcli.core.files import remove_path, write_atomically, write_json
from remapcli.core.settings import Settings, restrict_settings
from remapcli.storage.manifest import ARTIFACT_FORMAT, MANIFEST_FILE_NAME, Manifest, Part, read_manifest
from remapcli.storage.tables import build_table, get_table_path, read_table, write_table

if TYPE_CHECKING:
    import pyarrow as pa

PART_FILE_NAME = "part.json"
# Parts, and the temporary files of interrupted writes. Other files in a stage's directory are never deleted.
_MANAGED_NAME_PATTERN = re.compile(r"[0-9a-f]{16}|\..+\.[0-9a-f]{8}\.tmp")


def write_part(
    directory: Path,
    tables: Mapping[str, pa.Table | bytes],
    counts: Mapping[str, int],
    source: str = "",
    error_policy: ErrorPolicy = STRICT_POLICY,
    metadata: msgspec.Struct | None = None,
) -> Part:
    """Write `tables` atomically as the part `directory`, with the records that `error_policy` skipped.

    A value of type `bytes` is written as it is, under a name that must have an extension.
    """
    if skipped_records := error_policy.skipped_records:
        import pyarrow as pa

        schema = pa.schema({"file": pa.string(), "line": pa.int64(), "reason": pa.string()})
        tables = {**tables, "skipped": build_table(skipped_records, schema)}
        counts = {**counts, "skipped: malformed record": len(skipped_records)}
    with write_atomically(directory) as temporary_directory:
        temporary_directory.mkdir()
        for name, table in tables.items():
            if isinstance(table, bytes):
                get_table_path(temporary_directory, name).write_bytes(table)
            else:
                write_table(table, get_table_path(temporary_directory, name))
        part = Part(
            key=directory.name,
            table_sizes={name: _get_table_size(temporary_directory, name) for name in tables},
            counts={name: int(count) for name, count in counts.items()},
            source=source,
            metadata=msgspec.to_builtins(metadata) or {},
        )
        write_json(temporary_directory / PART_FILE_NAME, part)
        remove_path(directory)
    return part


def load_finished_part(directory: Path) -> Part | None:
    """Return the part in `directory`, or None if it is missing or incomplete."""
    try:
        part = msgspec.json.decode((directory / PART_FILE_NAME).read_bytes(), type=Part)
    except FileNotFoundError, msgspec.DecodeError:
        return None
    return part if _is_complete(directory, part) else None


def _is_complete(directory: Path, part: Part) -> bool:
    return all(_get_table_size(directory, name) == size for name, size in part.table_sizes.items())


def _get_table_size(directory: Path, table_name: str) -> int:
    path = get_table_path(directory, table_name)
    return path.stat().st_size if path.is_file() else 0


@dataclass(frozen=True)
class Artifact:
    """The output of a finished stage."""

    directory: Path
    manifest: Manifest

    @classmethod
    def open(cls, directory: Path) -> Self | None:
        """Return the artifact in `directory`, or None if it is missing or incomplete."""
        if not (directory / MANIFEST_FILE_NAME).is_file():
            return None
        manifest = read_manifest(directory)
        is_complete = all(_is_complete(directory / part.key, part) for part in manifest.parts)
        return cls(directory, manifest) if is_complete else None

    @classmethod
    def publish(cls, directory: Path, stage_hash: str, depends_on: dict[str, Any], parts: list[Part]) -> Self:
        """Write the manifest of `parts`, and delete the parts that it does not list."""
        counts: Counter[str] = Counter()
        for part in parts:
            counts.update(part.counts)
        manifest = Manifest(ARTIFACT_FORMAT, directory.name, stage_hash, depends_on, dict(counts), parts)
        write_json(directory / MANIFEST_FILE_NAME, manifest)
        part_keys = {part.key for part in parts}
        for path in directory.iterdir():
            if _MANAGED_NAME_PATTERN.fullmatch(path.name) and path.name not in part_keys:
                remove_path(path)
        return cls(directory, manifest)

    def get_parts(self, table: str) -> list[Part]:
        """Return the parts that hold `table`."""
        return [part for part in self.manifest.parts if table in part.table_sizes]

    def get_table_path(self, part_key: str, table: str) -> Path:
        """Return the file of `table` in one part."""
        return get_table_path(self.directory / part_key, table)

    def get_table_paths(self, table: str) -> list[Path]:
        """Return the files of `table` in all parts."""
        return [self.get_table_path(part.key, table) for part in self.get_parts(table)]

    def read(self, table: str, columns: list[str] | None = None) -> pa.Table:
        """Read `table` from all parts, as it is stored."""
        import pyarrow as pa

        return pa.concat_tables(read_table(path, columns) for path in self.get_table_paths(table))

    def read_metadata[Metadata](self, metadata_type: type[Metadata]) -> Metadata:
        """Return the metadata that the stage's builder passed to `write_part`."""
        values = {key: value for part in self.manifest.parts for key, value in part.metadata.items()}
        return msgspec.convert(values, metadata_type)

    def read_settings(self) -> Settings:
        """Return the sections that the stage declares, with the values that it was built with."""
        depends_on = self.manifest.depends_on
        sections = {key.strip("[]"): value for key, value in depends_on.items() if key.startswith("[")}
        return restrict_settings(msgspec.convert(sections, Settings), sections)

    def has_dependency(self, stage_name: str) -> bool:
        """Return whether the artifact was built from the stage `stage_name`."""
        return stage_name in self.manifest.depends_on
