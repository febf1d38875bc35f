"""The `show` command."""

from collections.abc import Iterator
from typing import Any

from remapcli.core.errors import RemapError, suggest_closest
from remapcli.core.project import Project
from remapcli.levels import LEVELS, create_pipeline
from remapcli.storage.artifacts import Artifact
from remapcli.storage.tables import read_batches

_ALL_STAGES = {name: stage for level in LEVELS.values() for name, stage in level.stages.items()}
# Any stage that reads records may also write the table `skipped`.
TABLE_NAMES = [*dict.fromkeys(table for stage in _ALL_STAGES.values() for table in stage.tables), "skipped"]
INTERNAL_COLUMNS = frozenset(
    {
        "doc",
        "sentence",
        "digest",
        "shard",
        "slots",
        "judged",
        "version",
        "retracted",
        "annotated",
        "full_text",
        "whole",
    }
)
READ_BATCH_SIZE = 1000


def show(project: Project, table: str) -> Iterator[dict[str, Any]]:
    """Yield the rows of an artifact's table, building the artifact first if it is out of date."""
    if table not in TABLE_NAMES:
        suggestion = suggest_closest(table, TABLE_NAMES)
        raise RemapError(f"there is no table {table!r}. {suggestion} All: {', '.join(TABLE_NAMES)}.")
    pipeline = create_pipeline(project)
    if table == "skipped":
        stored_artifacts = filter(None, map(pipeline.open_artifact, _ALL_STAGES))
        return (row for artifact in stored_artifacts for row in _iter_rows(artifact, table, None))
    stage_names = [name for name, stage in pipeline.stages.items() if table in stage.tables]
    if not stage_names:
        raise RemapError(
            f"a project with model.level = {project.settings.model.level!r} has no table {table!r}."
        )
    stage_name = stage_names[-1]  # A level's own stage supersedes a shared one.
    artifacts = pipeline.ensure_artifacts(stage_name)
    return _iter_rows(artifacts[stage_name], table, artifacts.get("corpus"))


def _iter_rows(artifact: Artifact, table: str, corpus: Artifact | None) -> Iterator[dict[str, Any]]:
    """Yield the rows as later stages see them, without those of dropped documents."""
    from remapcli.corpus.deduplication import group_dropped_by_shard

    dropped_by_shard = group_dropped_by_shard(corpus.read("dropped")) if corpus else {}
    for part in artifact.get_parts(table):
        shard_key = part.key if artifact.manifest.stage == "corpus" else part.source
        dropped_documents = set(dropped_by_shard.get(shard_key, ()))
        batches = read_batches(artifact.get_table_path(part.key, table), READ_BATCH_SIZE)
        for row_index, row in enumerate(row for batch in batches for row in batch.to_pylist()):
            if row.get("doc", row_index) not in dropped_documents:  # In `documents`, the row is the index.
                yield {name: value for name, value in row.items() if name not in INTERNAL_COLUMNS}
