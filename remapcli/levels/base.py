"""The interface of a model level.

A level's `level.py` is imported by every command, so it imports torch, NumPy and Polars only inside methods.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from remapcli.core.project import Project
from remapcli.core.relations import Schema
from remapcli.core.settings import Settings
from remapcli.evaluation.gold import GoldFiles, GoldSet
from remapcli.pipeline.runner import Pipeline
from remapcli.pipeline.stages import Stage
from remapcli.prediction.predictor import Predictor
from remapcli.prediction.saved_model import SavedModel
from remapcli.storage.artifacts import Artifact

if TYPE_CHECKING:
    import pyarrow as pa

    from remapcli.modeling.device import Device
    from remapcli.modeling.serialization import TrainedModel

TRAINING_VERSION = 2  # Increment it whenever the same dataset and settings would give a different model.


@dataclass(frozen=True)
class TrainingJob:
    """The inputs of one training."""

    project: Project
    artifacts: Mapping[str, Artifact]
    device: Device
    checkpoint_paths: Mapping[str, Path]  # by the keys of `Level.compute_phase_hashes`


@dataclass(frozen=True)
class Experiment:
    """A model that `remap compare` can train: a baseline, or the level's ensemble with other settings."""

    name: str
    title: str
    overrides: Mapping[str, Any] = field(default_factory=dict)  # by dotted key
    baseline: str = ""  # the import path of a baseline's training function
    is_ablation: bool = False
    grid_point: str = ""  # the overrides that --grid added, as text


@dataclass(frozen=True, kw_only=True)
class ComparisonSpec:
    """How `remap compare` summarizes a level's decisions."""

    reference_experiment: str  # the experiment from which differences in F1 are measured
    unit_name: str  # what the bootstrap resamples
    unit_column: str | None  # the column that groups decisions into units; None makes each row a unit
    pools_inverse_relations: bool
    tabulates_each_relation: bool  # If false, only --json has the scores of single relations.


class Level[Model: SavedModel, Gold: GoldSet](ABC):
    """A family of models with its own dataset, training, evaluation and prediction. It holds no state."""

    stages: Mapping[str, Stage]  # in topological order
    mention_stage: str  # built by `link-entities`
    split_stage: str  # built by `sample-negatives`
    dataset_stage: str  # built by `build-bags`
    tracked_stages: tuple[str, ...] = ()  # Prediction warns if one has changed since training.
    primary_view: str  # the key of the headline metrics
    comparison: ComparisonSpec
    saved_model_class: type[Model]

    @abstractmethod
    def describe_model(self, settings: Settings) -> str:
        """Name the model in a log message."""

    @abstractmethod
    def get_model_suffix(self, settings: Settings) -> str:
        """Return what follows the number in the name of a model directory."""

    @abstractmethod
    def compute_training_hash(self, project: Project, dataset_hash: str) -> str:
        """Return a hash of everything that the trained model depends on."""

    @abstractmethod
    def compute_phase_hashes(self, project: Project, dataset_hash: str) -> dict[str, str]:
        """Return a hash of what each training phase depends on, so that experiments can share phases."""

    def validate_settings(self, project: Project) -> None:  # noqa: B027
        """Raise a RemapError for settings that would fail only after the dataset is built."""

    @abstractmethod
    def read_schema(self, pipeline: Pipeline) -> Schema:
        """Return the relations that a model of this project would learn."""

    @abstractmethod
    def train_model(self, job: TrainingJob) -> TrainedModel | None:
        """Train and calibrate a model. Under torchrun, every rank but the first returns None."""

    @abstractmethod
    def create_predictor(self, pipeline: Pipeline, saved_model: Model) -> Predictor[Model]:
        """Return a predictor that applies `saved_model` to the pipeline's corpus."""

    @abstractmethod
    def list_gold_sets(self, project: Project) -> list[GoldFiles]:
        """Group the files of `inputs.gold` into gold sets."""

    def validate_gold(self, project: Project, gold_files: GoldFiles, relations: Sequence[str]) -> None:  # noqa: B027
        """Raise a RemapError for the mistakes in a gold set that can be found without building anything."""

    @abstractmethod
    def read_gold(self, pipeline: Pipeline, gold_files: GoldFiles, relations: Sequence[str]) -> Gold:
        """Read a gold set for `run_experiment`, keeping the labels in `relations`, or all if it is empty."""

    @abstractmethod
    def list_experiments(self, settings: Settings) -> list[Experiment]:
        """Return the experiments that `remap compare` offers."""

    @abstractmethod
    def run_experiment(self, job: TrainingJob, experiment: Experiment, gold: Gold | None) -> pa.Table:
        """Train an experiment's model, and return its decisions on `gold` or on the validation split.

        The table has the column `labels`, one column for each view, and `comparison.unit_column`.
        """
