"""The contents of a model directory's model.json. This module does not import torch."""

from pathlib import Path
from typing import Any

import msgspec
from msgspec import field

from remapcli.core.files import read_versioned_json
from remapcli.core.settings import Settings

MODEL_FORMAT = 1
METADATA_FILE_NAME = "model.json"


class EpochResult(msgspec.Struct, frozen=True):
    """The outcome of one epoch of one training phase."""

    phase: str
    epoch: int
    loss: float
    average_precision: float  # on the validation split
    seconds: float


class Blend(msgspec.Struct, frozen=True):
    """A logistic regression over the logits of an ensemble's members."""

    weights: dict[str, float]  # by "member/view"
    biases: list[float]  # one for each directed relation


class Calibration(msgspec.Struct, frozen=True, kw_only=True):
    """What turns the members' logits into probabilities and decisions.

    The fields with defaults belong to ensembles that prune candidates or score negatives out of fold.
    """

    positive_rate: float = field(name="rate")  # the assumed fraction of candidate pairs that are related
    blends: dict[str, Blend]  # by view
    first_pass_blends: dict[str, Blend] = field(name="first_pass", default_factory=dict)  # without REMAP
    out_of_fold_blends: dict[str, Blend] = field(name="out_of_fold", default_factory=dict)  # the trees alone
    decision_threshold: float = field(name="accept")  # the fused probability with the best F1 on candidates
    pruning_threshold: float = field(name="prune_below", default=0.0)  # on the first pass's fused probability


class ModelMetadata(msgspec.Struct, frozen=True):
    """How a model was trained, and its calibration."""

    format: int
    training_hash: str = field(name="hash")  # covers the dataset and the settings
    input_hashes: dict[str, str] = field(name="data")  # to report which inputs have changed since
    settings: Settings
    device: str
    calibration: Calibration
    thresholds: dict[str, list[float]]  # by view, one for each directed relation
    validation: dict[str, Any]  # metrics by view
    history: list[EpochResult]


def read_metadata(model_directory: Path) -> ModelMetadata:
    """Read the model.json of `model_directory`."""
    return read_versioned_json(model_directory / METADATA_FILE_NAME, ModelMetadata, MODEL_FORMAT)
