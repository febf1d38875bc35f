"""Planning and building stages. A stage is rebuilt if and only if its hash changes."""

import pkgutil
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import msgspec

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import RemapError, make_input_error
from remapcli.core.files import compute_hash, lock_directory
from remapcli.core.formatting import format_counts
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.core.settings import restrict_settings
from remapcli.pipeline.executor import run_shards
from remapcli.pipeline.frozen import load_frozen_artifacts
from remapcli.pipeline.plan import StagePlan
from remapcli.pipeline.stages import Stage
from remapcli.storage.artifacts import Artifact
from remapcli.storage.context import StageContext

HASH_VERSION = 1  # Incrementing it invalidates every artifact of every project.
MAX_LOGGED_SKIPPED_RECORDS = 10


@dataclass(frozen=True)
class Pipeline:
    """The stages of a project, and where their artifacts are read and written.

    Attributes:
        write_directory: Where to build the stages that differ from the project's own artifacts, which then
            stay untouched. None updates the project's artifacts.
        pinned_artifacts: For some stages, a directory whose artifact is used as it is.
    """

    project: Project
    stages: Mapping[str, Stage]
    write_directory: Path | None = None
    pinned_artifacts: Mapping[str, Path] = field(default_factory=dict)

    def open_artifact(self, name: str) -> Artifact | None:
        """Return the project's stored artifact of a stage, whether or not it is up to date."""
        return Artifact.open(self.project.artifacts_directory / name)

    def find_missing_inputs(self, name: str) -> list[str]:
        """Return the keys of [inputs] that the stage or its dependencies need and the project lacks."""
        if name in self.pinned_artifacts:
            return []
        stage = self.stages[name]
        keys = [key for dependency in stage.dependencies for key in self.find_missing_inputs(dependency)]
        if not any(map(self.project.get_input_patterns, stage.inputs)):
            keys += stage.inputs[:1]
        return list(dict.fromkeys(keys))

    def can_build(self, name: str) -> bool:
        """Return whether the project names all the inputs that the stage needs."""
        return not self.find_missing_inputs(name)

    def plan_stage(self, name: str) -> StagePlan:
        """Return the plan of one stage."""
        return self.plan_stages(name)[name]

    def plan_stages(self, *names: str) -> dict[str, StagePlan]:
        """Return the plans of the named stages and their dependencies, in topological order."""
        plans: dict[str, StagePlan] = {}
        for name in names:
            self._add_plan(name, plans)
        return plans

    def ensure_artifacts(self, *names: str) -> dict[str, Artifact]:
        """Build what is out of date, and return the artifacts of the named stages and their dependencies."""
        if self.project.frozen:
            return load_frozen_artifacts(self.project, self.stages, names)
        plans = self.plan_stages(*names)
        directory = self.write_directory or self.project.artifacts_directory
        for name, plan in plans.items():
            if self.write_directory and not plan.up_to_date_artifact:
                plans[name] = replace(plan, stored_artifact=Artifact.open(directory / name))
        artifacts = {
            name: plan.up_to_date_artifact for name, plan in plans.items() if plan.up_to_date_artifact
        }
        stale_names = [name for name in plans if name not in artifacts]
        if not stale_names:
            return artifacts
        for name in stale_names:  # A mistyped label is reported before hours of work on the corpus.
            if validate_inputs := self.stages[name].validate_inputs:
                validate_inputs(self.project)
        with lock_directory(directory, "building artifacts"):
            for name in stale_names:
                context = self._create_context(name, plans, artifacts, directory / name)
                artifacts[name] = _build_stage(plans[name], context)
        return artifacts

    def _add_plan(self, name: str, plans: dict[str, StagePlan]) -> None:
        if name in plans:
            return
        if name in self.pinned_artifacts:
            plans[name] = _plan_pinned_stage(self.stages[name], self.pinned_artifacts[name])
            return
        project = self.project
        stage = self.stages[name]
        if missing_keys := self.find_missing_inputs(name):
            keys = " and ".join(f"`{key}`" for key in missing_keys)
            raise make_input_error(project.config_path, None, f"{stage.command} needs {keys} under [inputs].")
        dependencies = (*filter(self.can_build, stage.optional_dependencies), *stage.dependencies)
        for dependency in dependencies:
            self._add_plan(dependency, plans)
        sections = {f"[{section}]": getattr(project.settings, section) for section in stage.settings}
        input_keys = filter(project.get_input_patterns, stage.input_keys)
        depends_on = {
            "version": stage.version,
            **msgspec.json.decode(msgspec.json.encode(sections)),
            **{f"inputs.{key}": project.compute_input_hash(key) for key in input_keys},
            **{dependency: plans[dependency].stage_hash for dependency in dependencies},
        }
        config_hash = compute_hash(HASH_VERSION, name, stage.version, sections)
        plans[name] = StagePlan(
            stage=stage,
            stage_hash=compute_hash(config_hash, depends_on),
            config_hash=config_hash,
            dependencies=dependencies,
            depends_on=depends_on,
            stored_artifact=self.open_artifact(name),
        )

    def _create_context(
        self, name: str, plans: Mapping[str, StagePlan], artifacts: Mapping[str, Artifact], directory: Path
    ) -> StageContext:
        project = self.project
        plan = plans[name]
        hashed_names = _collect_upstream_names(name, plans) - self.pinned_artifacts.keys()
        hashed_stages = [self.stages[hashed_name] for hashed_name in hashed_names]
        sections = {section for stage in hashed_stages for section in stage.settings}
        input_keys = {key for stage in hashed_stages for key in stage.input_keys}
        return StageContext(
            settings=restrict_settings(project.settings, sections.union(plan.stage.runtime_settings)),
            input_loaders={key: partial(project.get_input_files, key) for key in input_keys},
            dependencies={dependency: artifacts[dependency] for dependency in plan.dependencies},
            output_directory=directory,
            cache_directory=project.root / "cache",
            config_path=project.config_path,
            stage_hash=plan.stage_hash,
            config_hash=plan.config_hash,
            execute_tasks=partial(run_shards, name, project),
            error_policy=ErrorPolicy(project.skip_bad),
        )


def _plan_pinned_stage(stage: Stage, directory: Path) -> StagePlan:
    artifact = Artifact.open(directory)
    if artifact is None:
        raise RemapError(f"{directory} is incomplete or corrupt. Copy it again.")
    return StagePlan(
        stage=stage,
        stage_hash=artifact.manifest.hash,
        config_hash="",
        dependencies=(),
        depends_on={},
        stored_artifact=artifact,
    )


def _collect_upstream_names(name: str, plans: Mapping[str, StagePlan]) -> set[str]:
    """Return `name` and its transitive dependencies."""
    return {name}.union(*(_collect_upstream_names(other, plans) for other in plans[name].dependencies))


def _build_stage(plan: StagePlan, context: StageContext) -> Artifact:
    name = plan.stage.name
    logger.info(
        "%s: %s", name, f"updating ({plan.describe_changes()})" if plan.stored_artifact else "building"
    )
    start_time = time.monotonic()
    parts = pkgutil.resolve_name(plan.stage.builder)(context)
    artifact = Artifact.publish(context.output_directory, plan.stage_hash, plan.depends_on, parts)
    seconds = time.monotonic() - start_time
    logger.info("%s: done in %.1f s\n%s", name, seconds, format_counts(artifact.manifest.counts))
    if artifact.get_parts("skipped"):
        rows = artifact.read("skipped").slice(0, MAX_LOGGED_SKIPPED_RECORDS).to_pylist()
        errors = "".join(f"\n{make_input_error(row['file'], row['line'], row['reason'])}" for row in rows)
        logger.warning("%s skipped malformed records. `remap show skipped` lists them all.%s", name, errors)
    return artifact
