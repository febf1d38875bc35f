"""The `compare` command."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from remapcli.commands.evaluate import resolve_gold_files
from remapcli.comparison.experiments import select_experiments
from remapcli.comparison.trial import plan_trials, run_trials
from remapcli.core.errors import RemapError
from remapcli.core.files import lock_directory
from remapcli.core.project import Project
from remapcli.evaluation.gold import GoldFiles, select_relation_indices
from remapcli.levels import create_pipeline, get_level

if TYPE_CHECKING:
    from remapcli.comparison.summary import Comparison


def compare(
    project: Project,
    models: Sequence[str] = (),
    *,
    seeds: int = 3,
    gold: str | Path | None = None,
    relations: Sequence[str] = (),
    grid: Mapping[str, Sequence[Any]] | None = None,
) -> Comparison:
    """Train baselines and ablations, and evaluate them on a gold set or, without one, on validation pairs.

    Args:
        models: The experiments to train. The default is all of them.
        seeds: The number of trials of each experiment.
        relations: The relations to evaluate. The default is all of them.
        grid: Values to try for dotted settings. A grid is evaluated on validation pairs only.
    """
    from remapcli.comparison.summary import Comparison, summarize_trials

    if project.frozen:
        raise RemapError("compare builds artifacts for other settings, so it cannot run frozen.")
    experiments = select_experiments(project.settings, models, grid or {})
    if gold and grid:
        raise RemapError("a grid is searched on validation pairs only. Leave out --gold.")
    # Applying the overrides validates them, before anything is built.
    seed_values = [project.settings.train.seed + offset for offset in range(seeds)]
    projects_by_experiment = [
        [project.with_overrides({**experiment.overrides, "train.seed": seed}) for seed in seed_values]
        for experiment in experiments
    ]
    level = get_level(project.settings)
    pipeline = create_pipeline(project)
    schema = level.read_schema(pipeline)
    relation_indices = select_relation_indices(schema, relations)
    split_name = "validation"
    gold_set = None
    if gold or (not grid and project.get_input_patterns("gold")):
        gold_files = resolve_gold_files(project, level, gold)
        split_name = gold_files.name
        gold_set = level.read_gold(pipeline, gold_files, relations)
        _check_held_out(project, gold_files)
    pipeline.ensure_artifacts(level.dataset_stage)

    directory = project.root / "comparisons"
    with lock_directory(directory, "comparing"):
        trials_by_experiment = [
            plan_trials(experiment, projects, gold_set, directory)
            for experiment, projects in zip(experiments, projects_by_experiment, strict=True)
        ]
        run_trials(
            [trial for trials in trials_by_experiment for trial in trials], project.workers or 1, directory
        )
    rows = summarize_trials(trials_by_experiment, schema, relation_indices, level.comparison)
    return Comparison(split_name, seeds, level.comparison.reference_experiment, rows)


def _check_held_out(project: Project, gold_files: GoldFiles) -> None:
    if gold_files.paths[0].resolve() not in {path.resolve() for path in project.get_input_paths("gold")}:
        raise RemapError(
            f"{gold_files.name} is not under inputs.gold, so the models would train on it. Add it there."
        )
