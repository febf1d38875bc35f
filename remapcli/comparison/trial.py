"""Planning and running trials. A trial is one experiment at one seed, and its result is cached."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from remapcli.core.files import compute_hash, remove_path
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.evaluation.gold import GoldSet
from remapcli.levels import create_pipeline, get_level
from remapcli.levels.base import Experiment, TrainingJob
from remapcli.pipeline.executor import run_locally
from remapcli.storage.artifacts import Artifact, load_finished_part, write_part
from remapcli.storage.manifest import Part

TRIAL_VERSION = 2  # Increment it whenever the same data and settings would give a baseline other decisions.


@dataclass(frozen=True)
class Trial:
    """One experiment at one seed."""

    experiment: Experiment
    project: Project  # with the experiment's overrides and the seed
    artifacts: Mapping[str, Artifact]
    gold: GoldSet | None  # None evaluates on the validation split.
    checkpoint_paths: Mapping[str, Path]
    output_directory: Path


def plan_trials(
    experiment: Experiment,
    seeded_projects: Sequence[Project],
    gold: GoldSet | None,
    comparison_directory: Path,
) -> list[Trial]:
    """Build the experiment's dataset without changing the project's own, and return a trial for each seed."""
    level = get_level(seeded_projects[0].settings)
    dataset_hash = create_pipeline(seeded_projects[0]).plan_stage(level.dataset_stage).stage_hash
    pipeline = create_pipeline(seeded_projects[0], comparison_directory / "artifacts" / dataset_hash)
    artifacts = pipeline.ensure_artifacts(level.dataset_stage)
    gold_hash = gold.hash_labels() if gold else None
    trials = []
    for project in seeded_projects:
        training_hash = level.compute_training_hash(project, dataset_hash)
        trial_hash = compute_hash(TRIAL_VERSION, experiment.baseline, training_hash, gold_hash)
        phase_hashes = {**level.compute_phase_hashes(project, dataset_hash), "baseline": trial_hash}
        checkpoint_paths = {
            name: comparison_directory / "checkpoints" / f"{name}-{phase_hash}.safetensors"
            for name, phase_hash in phase_hashes.items()
        }
        trials.append(
            Trial(experiment, project, artifacts, gold, checkpoint_paths, comparison_directory / trial_hash)
        )
    return trials


def run_trials(trials: Sequence[Trial], worker_count: int, comparison_directory: Path) -> None:
    """Run the unfinished trials. Those that may share a phase run in sequence, so that it is trained once."""
    pending_trials = [trial for trial in trials if not load_finished_part(trial.output_directory)]
    logger.info("compare: %d of %d trials are finished", len(trials) - len(pending_trials), len(trials))
    sequences: dict[Path | int, list[Trial]] = defaultdict(list)
    for trial in pending_trials:
        key = trial.output_directory if trial.experiment.baseline else trial.project.settings.train.seed
        sequences[key].append(trial)
    tasks = [
        partial(_run_sequence, sequence) for sequence in sorted(sequences.values(), key=len, reverse=True)
    ]
    list(run_locally("compare", worker_count, tasks, len(tasks)))
    if pending_trials:
        remove_path(comparison_directory / "checkpoints")


def run_trial(trial: Trial) -> Part:
    """Train the trial's model, and store its decisions."""
    from remapcli.modeling.device import Device

    experiment = trial.experiment
    settings = trial.project.settings
    logger.info("%s, seed %d", f"{experiment.name} {experiment.grid_point}".strip(), settings.train.seed)
    start_time = time.monotonic()
    job = TrainingJob(
        trial.project, trial.artifacts, Device.select(settings.train.precision), trial.checkpoint_paths
    )
    decisions = get_level(settings).run_experiment(job, experiment, trial.gold)
    counts = {"seconds": round(time.monotonic() - start_time)}
    return write_part(trial.output_directory, {"decisions": decisions}, counts)


def _run_sequence(trials: Sequence[Trial]) -> Part:
    parts = [run_trial(trial) for trial in trials]
    return parts[-1]
