"""The comparison of what a project asks of a stage with what is stored."""

from dataclasses import dataclass
from typing import Any

from remapcli.pipeline.stages import Stage
from remapcli.storage.artifacts import Artifact


@dataclass(frozen=True, kw_only=True)
class StagePlan:
    """A stage with the project's current inputs and settings, and its artifact on disk."""

    stage: Stage
    stage_hash: str
    config_hash: str
    dependencies: tuple[str, ...]  # including the optional ones that the project has inputs for
    depends_on: dict[str, Any]  # each value that `stage_hash` covers
    stored_artifact: Artifact | None

    @property
    def up_to_date_artifact(self) -> Artifact | None:
        """The stored artifact, if it has the planned hash."""
        artifact = self.stored_artifact
        return artifact if artifact and artifact.manifest.hash == self.stage_hash else None

    def describe_changes(self) -> str:
        """List the inputs, settings and dependencies that differ from those of the stored artifact."""
        stored = self.stored_artifact.manifest.depends_on if self.stored_artifact else {}
        keys = [key for key in stored | self.depends_on if stored.get(key) != self.depends_on.get(key)]
        return f"{', '.join(keys)} changed"
