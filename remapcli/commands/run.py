"""The `run` command."""

from contextlib import suppress
from pathlib import Path

import msgspec

from remapcli.commands.evaluate import evaluate_files, log_evaluation
from remapcli.commands.train import train
from remapcli.core.files import compute_hash, write_json
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.evaluation.gold import GoldFiles
from remapcli.evaluation.result import Evaluation
from remapcli.levels import create_pipeline, get_level, open_model
from remapcli.modeling.directories import list_model_directories
from remapcli.modeling.metadata import read_metadata
from remapcli.prediction.predictor import get_prediction_directory


def run(project: Project) -> list[Evaluation]:
    """Build and train whatever is out of date, as far as the inputs allow, and evaluate on each gold set."""
    level = get_level(project.settings)
    pipeline = create_pipeline(project)
    missing_keys = pipeline.find_missing_inputs(level.dataset_stage)
    if missing_keys and not project.frozen:
        buildable_stages = list(filter(pipeline.can_build, pipeline.stages))
        pipeline.ensure_artifacts(*(buildable_stages or [level.dataset_stage]))
        logger.warning("Training needs %s under [inputs].", " and ".join(missing_keys))
        return []
    dataset = pipeline.ensure_artifacts(level.dataset_stage)[level.dataset_stage]
    model_directory = _ensure_model(
        project, level.compute_training_hash(project, dataset.manifest.hash)
    ).absolute()
    return [
        _evaluate_with_cache(project, gold_files, model_directory)
        for gold_files in level.list_gold_sets(project)
    ]


def _ensure_model(project: Project, training_hash: str) -> Path:
    for directory in reversed(list_model_directories(project)):
        if read_metadata(directory).training_hash == training_hash:
            logger.info("model: %s is up to date", directory.name)
            return directory
    return train(project)


def _evaluate_with_cache(project: Project, gold_files: GoldFiles, model_directory: Path) -> Evaluation:
    """The model must be up to date: its key then covers the corpus and all else that the scores depend on."""
    saved_model = open_model(model_directory, project.settings.train.precision)
    file_name = f"{compute_hash(gold_files.name, project.compute_input_hash('gold'))}.json"
    cache_path = get_prediction_directory(create_pipeline(project), saved_model) / file_name
    with suppress(FileNotFoundError, msgspec.DecodeError):
        metrics, counts, table = msgspec.json.decode(cache_path.read_bytes(), type=tuple[dict, dict, str])
        evaluation = Evaluation(gold_files.name, model_directory, metrics, counts, table)
        log_evaluation(evaluation)
        return evaluation
    evaluation = evaluate_files(project, saved_model, gold_files)
    with suppress(PermissionError):
        write_json(cache_path, [evaluation.metrics, evaluation.counts, evaluation.table])
    return evaluation
