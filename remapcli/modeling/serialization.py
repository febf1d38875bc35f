"""Writing and reading a model directory: safetensors, JSON, a tokenizer and Parquet, with no pickles."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from remapcli.core.files import write_atomically, write_json
from remapcli.core.settings import Settings
from remapcli.modeling.device import Device
from remapcli.modeling.directories import read_model_table, wrap_load_errors
from remapcli.modeling.metadata import (
    METADATA_FILE_NAME,
    MODEL_FORMAT,
    Calibration,
    EpochResult,
    ModelMetadata,
)
from remapcli.modeling.pretrained import load_untrained
from remapcli.storage.artifacts import Artifact
from remapcli.storage.tables import get_table_path, write_table

WEIGHTS_FILE_NAME = "weights.safetensors"


@dataclass(frozen=True, kw_only=True)
class TrainedModel:
    """The result of training at either level: everything that its model directory stores."""

    settings: Settings
    device: Device
    network: nn.Module
    encoder_config: Any
    tokenizer: Any
    tables: Mapping[str, pa.Table]
    artifacts: Sequence[Artifact]  # copied, so that the model can link new text without its project
    calibration: Calibration
    thresholds: dict[str, list[float]]
    validation_metrics: dict[str, Any]
    history: list[EpochResult]

    def save_model(self, output_directory: Path, training_hash: str, input_hashes: dict[str, str]) -> None:
        """Write the model directory atomically."""
        metadata = ModelMetadata(
            format=MODEL_FORMAT,
            training_hash=training_hash,
            input_hashes=input_hashes,
            settings=self.settings,
            device=str(self.device),
            calibration=self.calibration,
            thresholds=self.thresholds,
            validation=self.validation_metrics,
            history=self.history,
        )
        with write_atomically(output_directory) as directory:
            directory.mkdir()
            save_file(copy_weights(self.network), directory / WEIGHTS_FILE_NAME)
            self.encoder_config.save_pretrained(directory / "encoder")
            self.tokenizer.save_pretrained(directory / "encoder")
            for name, table in self.tables.items():
                write_table(table, get_table_path(directory, name))
            for artifact in self.artifacts:
                shutil.copytree(artifact.directory, directory / artifact.manifest.stage)
            write_json(directory / METADATA_FILE_NAME, metadata)


def copy_weights(network: nn.Module) -> dict[str, Tensor]:
    """Copy the state of `network` to the CPU. Tied tensors become separate, as safetensors requires."""
    return {name: value.to("cpu", copy=True).contiguous() for name, value in network.state_dict().items()}


def load_network_files(model_directory: Path, device: Device) -> tuple[dict[str, Tensor], Any, Any]:
    """Return the stored weights, a transformer of the stored architecture, and its tokenizer."""
    with wrap_load_errors(model_directory):
        weights = load_file(model_directory / WEIGHTS_FILE_NAME)
        transformer, tokenizer = load_untrained(model_directory / "encoder", device)
    return weights, transformer, tokenizer


def serialize_boosters(boosters: Mapping[str, Any]) -> pa.Table:
    """Return a table of LightGBM boosters in their text format."""
    texts = [booster.model_to_string() for booster in boosters.values()]
    return pa.table({"name": list(boosters), "text": texts})


def load_boosters(model_directory: Path) -> dict[str, Any]:
    """Load the boosters that `serialize_boosters` stored as the table `trees`."""
    from lightgbm import Booster

    rows = read_model_table(model_directory, "trees").to_pylist()
    return {row["name"]: Booster(model_str=row["text"]) for row in rows}
