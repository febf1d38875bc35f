"""The `evaluate` command."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from remapcli.commands.predictors import create_predictor, open_project_model
from remapcli.core.errors import RemapError
from remapcli.core.files import compute_hash, write_json
from remapcli.core.formatting import format_counts
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.evaluation.gold import GoldFiles, select_relation_indices
from remapcli.evaluation.result import Evaluation
from remapcli.levels import get_level
from remapcli.levels.base import Level
from remapcli.modeling.directories import list_model_directories
from remapcli.prediction.predictor import Predictor
from remapcli.prediction.saved_model import SavedModel
from remapcli.readers.labels.reviews import is_review_file

DEFAULT_TARGET_PRECISION = 0.5


def evaluate(
    project: Project,
    gold: str | Path | None = None,
    *,
    model: str | Path | None = None,
    relations: Sequence[str] = (),
    precision: float = DEFAULT_TARGET_PRECISION,
) -> Evaluation:
    """Score a model on a gold set. A file of verdicts gives only precision.

    Args:
        gold: A file. The default is the project's only gold set or, if it has none, its reviews.
        model: A model's directory, name or number. The default is the latest.
        relations: The relations to evaluate. The default is all of them.
        precision: The precision among all candidate pairs for which to report a threshold.
    """
    saved_model = open_project_model(project, model) if model or list_model_directories(project) else None
    level = get_level((saved_model or project).settings)
    if not gold and not project.get_input_patterns("gold") and project.get_input_patterns("reviews"):
        review_files = GoldFiles("inputs.reviews", project.get_input_paths("reviews"))
        return _evaluate_reviews(
            create_predictor(project, saved_model or open_project_model(project)), review_files, relations
        )
    gold_files = resolve_gold_files(project, level, gold)
    if saved_model is None and not is_review_file(gold_files.paths[0]):
        level.validate_gold(project, gold_files, relations)  # Report a mistake in the file before training.
    return evaluate_files(
        project, saved_model or open_project_model(project), gold_files, relations, precision
    )


def evaluate_files(
    project: Project,
    saved_model: SavedModel,
    gold_files: GoldFiles,
    relations: Sequence[str] = (),
    target_precision: float = DEFAULT_TARGET_PRECISION,
) -> Evaluation:
    """Score `saved_model` on gold labels or verdicts. Metrics on gold labels are saved for the report."""
    predictor = create_predictor(project, saved_model)
    if is_review_file(gold_files.paths[0]):
        return _evaluate_reviews(predictor, gold_files, relations)
    evaluation = predictor.evaluate_gold(gold_files, relations, target_precision)
    with suppress(PermissionError):
        path = predictor.evaluations_directory / f"{compute_hash(gold_files.name)}.json"
        write_json(path, [gold_files.name, evaluation.metrics])
    log_evaluation(evaluation)
    return evaluation


def resolve_gold_files(project: Project, level: Level, gold: str | Path | None) -> GoldFiles:
    """Return the file `gold` or, if that is None, the project's only gold set."""
    if gold is not None:
        return GoldFiles(str(gold), [project.root / gold])
    gold_sets = level.list_gold_sets(project)
    if len(gold_sets) != 1:
        raise RemapError(f"inputs.gold names {len(gold_sets)} files. Choose one with --gold FILE.")
    return gold_sets[0]


def log_evaluation(evaluation: Evaluation) -> None:
    """Log what was evaluated and what was left out."""
    logger.info("%s with %s\n%s", evaluation.gold, evaluation.model.name, format_counts(evaluation.counts))


def _evaluate_reviews(predictor: Predictor, review_files: GoldFiles, relations: Sequence[str]) -> Evaluation:
    from remapcli.evaluation.reviews import evaluate_reviews
    from remapcli.graph.reviews import load_reviews

    schema = predictor.schema
    reviews = load_reviews(review_files.paths, schema, predictor.lexicon)
    relation_indices = select_relation_indices(schema, relations)
    evaluation = evaluate_reviews(
        review_files.name, reviews, predictor.saved_model.directory, schema, relation_indices
    )
    log_evaluation(evaluation)
    return evaluation
