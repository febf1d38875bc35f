"""Detecting which inputs have changed since a model was trained."""

from collections.abc import Collection, Mapping

from remapcli.core.errors import RemapError
from remapcli.core.project import Project
from remapcli.pipeline.runner import Pipeline
from remapcli.pipeline.stages import Stage
from remapcli.storage.artifacts import Artifact


def collect_input_hashes(
    artifacts: Mapping[str, Artifact], tracked_stages: Collection[str]
) -> dict[str, str]:
    """Return the hashes of the inputs behind `artifacts`, and those of the stages in `tracked_stages`."""
    return {
        key: value
        for artifact in artifacts.values()
        for key, value in artifact.manifest.depends_on.items()
        if key.startswith("inputs.") or key in tracked_stages
    }


def find_changed_inputs(
    pipeline: Pipeline, dataset_stage: str, tracked_stages: Collection[str], trained_hashes: Mapping[str, str]
) -> list[str]:
    """Return the keys that `dataset_stage` depends on and whose hashes differ from `trained_hashes`."""
    project = pipeline.project
    stages = _collect_upstream_stages(pipeline.stages, dataset_stage)
    if project.frozen:
        current_hashes = collect_input_hashes(pipeline.ensure_artifacts(), tracked_stages)
        trained_hashes = {key: value for key, value in trained_hashes.items() if key in current_hashes}
    else:
        input_keys = {key for stage in stages if pipeline.can_build(stage.name) for key in stage.input_keys}
        current_hashes = {
            f"inputs.{key}": _hash_input(project, key)
            for key in filter(project.get_input_patterns, input_keys)
        }
        for name in filter(pipeline.can_build, tracked_stages):
            current_hashes[name] = pipeline.plan_stage(name).stage_hash
    keys = {f"inputs.{key}" for stage in stages for key in stage.input_keys}.union(tracked_stages)
    return sorted(key for key in keys if current_hashes.get(key) != trained_hashes.get(key))


def _collect_upstream_stages(stages: Mapping[str, Stage], name: str) -> set[Stage]:
    """Return the stage `name` and every stage that it can depend on."""
    stage = stages[name]
    dependencies = (*stage.dependencies, *stage.optional_dependencies)
    return {stage}.union(*(_collect_upstream_stages(stages, dependency) for dependency in dependencies))


def _hash_input(project: Project, key: str) -> str:
    """Return "" for a missing file. Prediction does not read training inputs, so that is no error."""
    try:
        return project.compute_input_hash(key)
    except RemapError:
        return ""
