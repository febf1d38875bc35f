"""Opening a project's model and its predictor, for the commands that use a trained model."""

from pathlib import Path

from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.levels import create_pipeline, get_level, open_model
from remapcli.modeling.directories import find_model_directory
from remapcli.pipeline.runner import Pipeline
from remapcli.pipeline.staleness import find_changed_inputs
from remapcli.prediction.predictor import Predictor
from remapcli.prediction.saved_model import SavedModel


def open_project_model(project: Project, model: str | Path | None = None) -> SavedModel:
    """Open the model with a given directory, name or number. The default is the latest."""
    return open_model(find_model_directory(project, model), project.settings.train.precision)


def create_predictor(
    project: Project, saved_model: SavedModel, write_directory: Path | None = None
) -> Predictor:
    """Return a predictor that prepares the project's corpus with the model's level and [pairs] settings.

    Args:
        write_directory: Where to build and cache, for a corpus other than the project's own.
    """
    settings = saved_model.settings
    prediction_project = project.with_overrides(
        {"pairs": settings.pairs, "model.level": settings.model.level}
    )
    pipeline = create_pipeline(prediction_project, write_directory)
    # A project that cannot link its own corpus was not the one that trained the model.
    can_link = create_pipeline(project).can_build(get_level(project.settings).mention_stage)
    if can_link and write_directory is None:
        _warn_of_changed_inputs(pipeline, saved_model)
    return get_level(settings).create_predictor(pipeline, saved_model)


def _warn_of_changed_inputs(pipeline: Pipeline, saved_model: SavedModel) -> None:
    level = get_level(saved_model.settings)
    trained_hashes = saved_model.metadata.input_hashes
    if changed_keys := find_changed_inputs(
        pipeline, level.dataset_stage, level.tracked_stages, trained_hashes
    ):
        logger.warning(
            "%s changed since %s was trained.", ", ".join(changed_keys), saved_model.directory.name
        )
