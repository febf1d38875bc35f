"""The `train` command."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from remapcli.core.files import lock_directory, remove_path
from remapcli.core.formatting import format_rows
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.levels import create_pipeline, get_level
from remapcli.levels.base import TrainingJob
from remapcli.modeling.directories import get_checkpoint_directory, get_next_model_directory
from remapcli.pipeline.staleness import collect_input_hashes
from remapcli.storage.artifacts import Artifact


def train(project: Project) -> Path:
    """Train a new model, or resume an interrupted training, and return the model's directory."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        return _train_and_save(project, _ensure_dataset(project))
    from remapcli.training.distributed import get_rank, init_process_group, wait_for_ranks

    with init_process_group():
        if not get_rank():
            create_pipeline(project).ensure_artifacts(get_level(project.settings).dataset_stage)
        wait_for_ranks()
        return _train_and_save(project, _ensure_dataset(project))


def _ensure_dataset(project: Project) -> dict[str, Artifact]:
    level = get_level(project.settings)
    level.validate_settings(project)
    artifacts = create_pipeline(project).ensure_artifacts(level.dataset_stage, level.split_stage)
    logger.info("%s", format_rows(artifacts[level.dataset_stage].read("overview").to_pylist()))
    return artifacts


def _train_and_save(project: Project, artifacts: Mapping[str, Artifact]) -> Path:
    from remapcli.modeling.device import Device
    from remapcli.training.distributed import get_rank, wait_for_ranks

    settings = project.settings
    level = get_level(settings)
    dataset_hash = artifacts[level.dataset_stage].manifest.hash
    training_hash = level.compute_training_hash(project, dataset_hash)
    checkpoint_directory = get_checkpoint_directory(project, training_hash)
    checkpoint_paths = {
        name: checkpoint_directory / f"{name}.safetensors"
        for name in level.compute_phase_hashes(project, dataset_hash)
    }
    device = Device.select(settings.train.precision)
    is_first_rank = get_rank() == 0
    with lock_directory(project.models_directory, "training") if is_first_rank else nullcontext():
        logger.info(
            "Training %s with %s on %s.", level.describe_model(settings), settings.model.encoder, device
        )
        if is_first_rank:
            for path in project.models_directory.glob(".[0-9]*.tmp"):  # left by a process killed while saving
                remove_path(path)
        model_directory = get_next_model_directory(project, level.get_model_suffix(settings))
        if trained_model := level.train_model(TrainingJob(project, artifacts, device, checkpoint_paths)):
            trained_model.save_model(
                model_directory, training_hash, collect_input_hashes(artifacts, level.tracked_stages)
            )
        wait_for_ranks()
        if is_first_rank:
            remove_path(checkpoint_directory)
    return model_directory
