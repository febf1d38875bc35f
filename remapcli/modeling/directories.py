"""Finding and reading a project's model directories. This module does not import torch."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from remapcli.core.errors import RemapError
from remapcli.core.project import Project
from remapcli.modeling.metadata import METADATA_FILE_NAME
from remapcli.storage.tables import get_table_path, read_table

if TYPE_CHECKING:
    import pyarrow as pa


@contextmanager
def wrap_load_errors(model_directory: Path) -> Iterator[None]:
    """Convert the error of reading a missing or corrupt model file into a RemapError."""
    from safetensors import SafetensorError

    try:
        yield
    except (OSError, ValueError, SafetensorError) as error:
        raise RemapError(
            f"{model_directory} is incomplete or corrupt ({error}). Copy it again, or train a new model."
        ) from None


def read_model_table(model_directory: Path, name: str, columns: list[str] | None = None) -> pa.Table:
    """Read the table `name` of a model directory."""
    with wrap_load_errors(model_directory):
        return read_table(get_table_path(model_directory, name), columns)


def list_model_directories(project: Project) -> list[Path]:
    """Return the project's numbered model directories, oldest first."""
    directories = (path.parent for path in project.models_directory.glob(f"[0-9]*/{METADATA_FILE_NAME}"))
    return sorted(directories, key=lambda directory: (_parse_model_number(directory), directory.name))


def get_next_model_directory(project: Project, suffix: str) -> Path:
    """Return an unused directory whose number follows that of the project's latest model."""
    last_number = max(map(_parse_model_number, project.models_directory.glob("[0-9]*")), default=0)
    return project.models_directory / f"{last_number + 1:03d}-{suffix}"


def get_checkpoint_directory(project: Project, training_hash: str) -> Path:
    """Return the directory in which the training identified by `training_hash` keeps its checkpoints."""
    return project.models_directory / "checkpoints" / training_hash


def find_model_directory(project: Project, model: str | Path | None) -> Path:
    """Resolve `model`, which is a directory, a name or a number. None means the latest model."""
    directories = list_model_directories(project)
    if model is None:
        if not directories:
            raise RemapError("this project has no trained model. Run `remap train` first.")
        return directories[-1]
    name = str(model)
    candidates = [project.models_directory / name, project.root / name]
    if name.isdecimal():
        candidates += [directory for directory in directories if _parse_model_number(directory) == int(name)]
    for directory in candidates:
        if (directory / METADATA_FILE_NAME).is_file():
            return directory
    names = ", ".join(directory.name for directory in directories) or "none"
    raise RemapError(f"--model: {name!r} is neither a run nor a model directory. The runs are: {names}.")


def _parse_model_number(directory: Path) -> int:
    return int(re.split(r"\D", directory.name)[0])
