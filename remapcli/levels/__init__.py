"""The model levels. Code outside this package reaches a level only through `get_level`."""

from pathlib import Path

from remapcli.core.project import Project
from remapcli.core.settings import Settings
from remapcli.levels.bag.level import BagLevel
from remapcli.levels.base import Level
from remapcli.levels.document.level import DocumentLevel
from remapcli.modeling.metadata import read_metadata
from remapcli.pipeline.runner import Pipeline
from remapcli.prediction.saved_model import SavedModel

LEVELS: dict[str, Level] = {"bag": BagLevel(), "document": DocumentLevel()}


def get_level(settings: Settings) -> Level:
    """Return the level that `model.level` selects."""
    return LEVELS[settings.model.level]


def create_pipeline(project: Project, write_directory: Path | None = None) -> Pipeline:
    """Return the pipeline of the project's level."""
    return Pipeline(project, get_level(project.settings).stages, write_directory)


def open_model(model_directory: Path, compute_precision: str = "auto") -> SavedModel:
    """Open a model directory at the level that trained it."""
    level = get_level(read_metadata(model_directory).settings)
    return level.saved_model_class(model_directory, compute_precision)
