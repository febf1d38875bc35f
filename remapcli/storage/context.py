"""The argument of a stage's builder."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.project import InputFile
from remapcli.core.relations import DEFAULT_RELATIONS, Schema
from remapcli.core.settings import Settings
from remapcli.storage.artifacts import Artifact, load_finished_part, write_part
from remapcli.storage.manifest import Part

if TYPE_CHECKING:
    import pyarrow as pa

type Task = Callable[[], Part]


@dataclass(frozen=True, kw_only=True)
class StageContext:
    """What a builder may read and where it writes. A builder returns the parts that it wrote.

    `settings` and `input_loaders` hold only what the stage and its dependencies declare, which is what
    `stage_hash` covers. Reading anything else raises, so a builder cannot leave a stale artifact behind.
    """

    settings: Settings
    input_loaders: Mapping[str, Callable[[], list[InputFile]]]  # by key of [inputs]
    dependencies: Mapping[str, Artifact]
    output_directory: Path
    cache_directory: Path  # for downloads, which outlive the artifact
    config_path: Path  # for error messages
    stage_hash: str
    config_hash: str  # covers the stage's version and its own settings; a component of each shard's key
    execute_tasks: Callable[[Iterable[Task], int], Iterator[Part]]  # takes tasks and their estimated count
    error_policy: ErrorPolicy  # for records read in this process; each shard's task creates its own

    @cached_property
    def schema(self) -> Schema:
        """The schema of [relations], or the default one where the labels are to supply the relations."""
        return Schema(self.settings.relations or DEFAULT_RELATIONS)

    def has_input(self, key: str) -> bool:
        """Return whether the project sets `key` under [inputs]."""
        return bool(self.input_loaders[key]())

    def get_input_files(self, key: str) -> list[InputFile]:
        """Return the files of `key` under [inputs], with their names and content hashes."""
        return self.input_loaders[key]()

    def get_input_paths(self, key: str) -> list[Path]:
        """Return the paths of `key` under [inputs]."""
        return [file.path for file in self.input_loaders[key]()]

    def write_part(
        self,
        tables: Mapping[str, pa.Table],
        counts: Mapping[str, int],
        metadata: msgspec.Struct | None = None,
    ) -> Part:
        """Write the part that depends on the whole stage. `counts` are for people, `metadata` for code."""
        directory = self.output_directory / self.stage_hash
        return write_part(directory, tables, counts, error_policy=self.error_policy, metadata=metadata)

    def run_shards(self, tasks: Mapping[str, Callable[[Path], Part]]) -> list[Part]:
        """Return the part of each task, running only those that no earlier build has finished.

        Args:
            tasks: For each part key, a function that writes the part into a given directory.
        """
        parts = {key: part for key in tasks if (part := load_finished_part(self.output_directory / key))}
        pending_tasks = [
            partial(task, self.output_directory / key) for key, task in tasks.items() if key not in parts
        ]
        parts.update((part.key, part) for part in self.execute_tasks(pending_tasks, len(pending_tasks)))
        return [parts[key] for key in tasks]
