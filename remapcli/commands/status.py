"""The `status` command. It builds nothing and does not import torch."""

from dataclasses import dataclass

from remapcli.core.counters import is_reason_counter
from remapcli.core.project import Project
from remapcli.levels import create_pipeline, get_level
from remapcli.modeling.directories import get_checkpoint_directory, list_model_directories
from remapcli.modeling.metadata import read_metadata
from remapcli.pipeline.runner import Pipeline

MAX_DETAIL_COUNTERS = 2


@dataclass(frozen=True)
class StageStatus:
    """The state of a stage or a model. The field names are the keys of `remap status --json`."""

    stage: str
    command: str
    state: str
    detail: str = ""


def status(project: Project) -> list[StageStatus]:
    """Return the state of each stage, and then of each model."""
    pipeline = create_pipeline(project)
    return [*(_get_stage_status(pipeline, name) for name in pipeline.stages), *_list_model_statuses(pipeline)]


def _get_stage_status(pipeline: Pipeline, name: str) -> StageStatus:
    command = pipeline.stages[name].command
    if pipeline.project.frozen:
        return StageStatus(name, command, "trusted" if pipeline.open_artifact(name) else "not built")
    if missing_keys := pipeline.find_missing_inputs(name):
        return StageStatus(
            name, command, "no input", "needs " + ", ".join(f"inputs.{key}" for key in missing_keys)
        )
    plan = pipeline.plan_stage(name)
    if plan.up_to_date_artifact:
        counts = plan.up_to_date_artifact.manifest.counts
        totals = [
            f"{count:,} {counter}" for counter, count in counts.items() if not is_reason_counter(counter)
        ]
        return StageStatus(name, command, "up to date", ", ".join(totals[:MAX_DETAIL_COUNTERS]))
    if plan.stored_artifact:
        return StageStatus(name, command, "out of date", plan.describe_changes())
    return StageStatus(name, command, "not built")


def _list_model_statuses(pipeline: Pipeline) -> list[StageStatus]:
    project = pipeline.project
    expected_hash = _compute_expected_hash(pipeline)
    statuses = []
    for directory in list_model_directories(project):
        metadata = read_metadata(directory)
        state = "up to date" if metadata.training_hash == expected_hash else "other data or settings"
        view = get_level(metadata.settings).primary_view
        detail = f"{view} validation F1 {100 * metadata.validation[view]['micro']['f1']:.1f}"
        statuses.append(StageStatus(f"models/{directory.name}", "train", state, detail))
    if expected_hash and get_checkpoint_directory(project, expected_hash).exists():
        statuses.append(StageStatus("model", "train", "unfinished", "resumes from its checkpoint"))
    return statuses or [StageStatus("model", "train", "not built")]


def _compute_expected_hash(pipeline: Pipeline) -> str | None:
    """Return the training hash that `remap train` would give a model, if there is a dataset to train on."""
    project = pipeline.project
    level = get_level(project.settings)
    if not project.frozen and pipeline.can_build(level.dataset_stage):
        return level.compute_training_hash(project, pipeline.plan_stage(level.dataset_stage).stage_hash)
    dataset = pipeline.open_artifact(level.dataset_stage)
    return level.compute_training_hash(project, dataset.manifest.hash) if dataset else None
