"""Archive a tiny project of each level, with its model and its results.

Run `python -m tests.helpers.saved_projects` once for each new format version. Earlier archives never change.
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import numpy as np
from safetensors.numpy import load_file, save_file

import remapcli
from remapcli.levels import get_level
from remapcli.modeling.directories import list_model_directories
from remapcli.modeling.metadata import MODEL_FORMAT
from remapcli.storage.manifest import ARTIFACT_FORMAT
from tests.helpers.abstracts import (
    DEV_ABSTRACTS,
    DOCUMENT_PHASE,
    TEST_ABSTRACTS,
    TRAIN_ABSTRACTS,
    format_corpus,
    write_annotated_project,
)
from tests.helpers.projects import FAST_SETTINGS, update_config, write_encoder

ARCHIVE_DIRECTORY = Path(__file__).parents[1] / "saved"
CURRENT_ARCHIVE = ARCHIVE_DIRECTORY / f"artifacts-{ARTIFACT_FORMAT}-model-{MODEL_FORMAT}.zip"
TEXTS = {"bag": "Obesity often leads to gout in adults.", "document": "The baol induces gaitis in adults."}
_SPARSE_TENSOR_SIZE = 4096  # Larger tensors keep one value in _SPARSE_STRIDE.
_SPARSE_STRIDE = 31


def read_stored_results(root):
    """Return the row counts, predictions and metrics of a project, without building any stage."""
    project = remapcli.Project(root, frozen=True)
    built_stages = [
        stage
        for name, stage in get_level(project.settings).stages.items()
        if (project.artifacts_directory / name).is_dir()
    ]
    tables = [table for stage in built_stages for table in stage.tables]
    model = remapcli.load_model(list_model_directories(project)[0])
    metrics = remapcli.evaluate(project, project.get_input_patterns("gold")[0]).metrics
    return {
        "rows": {table: len(list(remapcli.show(project, table))) for table in tables},
        "edges": _index_probabilities(remapcli.predict(project, min_probability=0)),
        "text": _index_probabilities(model.score_text(TEXTS[project.settings.model.level])),
        "f1": {view: view_metrics["micro"]["f1"] for view, view_metrics in metrics.items()},
    }


def _index_probabilities(edges):
    return {"{head} {relation} {tail}".format(**edge): edge["probability"] for edge in edges.to_pylist()}


def _sparsify_weights(path):
    """Zero most of each large tensor, so that the archive compresses well."""
    weights = load_file(path)
    for tensor in weights.values():
        if tensor.size > _SPARSE_TENSOR_SIZE:
            tensor.reshape(-1)[np.arange(tensor.size) % _SPARSE_STRIDE > 0] = 0
    save_file(weights, path)


def _write_projects(directory):
    remapcli.init(directory / "bag", example=True)
    small_settings = {
        "model": {"encoder": "../encoder", "size": 4},
        "records": {"dimensions": 4},
        "graph": {"heads": 1, "head_size": 4},
    }
    update_config(directory / "bag", **FAST_SETTINGS | small_settings)
    write_annotated_project(
        directory / "document",
        "../encoder",
        corpus=format_corpus(TRAIN_ABSTRACTS[:30]),
        validation=format_corpus(DEV_ABSTRACTS[:8]),
        gold=format_corpus(TEST_ABSTRACTS[:8]),
        train={"document": DOCUMENT_PHASE},
    )
    write_encoder(directory / "encoder", hidden_size=8, max_position_embeddings=128)


def main():
    """Train a project at each level, and write CURRENT_ARCHIVE, which must not exist."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        _write_projects(directory)
        for level in TEXTS:
            root = directory / level
            _sparsify_weights(remapcli.train(remapcli.Project(root)) / "weights.safetensors")
            (directory / f"{level}.json").write_text(json.dumps(read_stored_results(root), indent=1))
            shutil.rmtree(root / "predictions")
        with zipfile.ZipFile(CURRENT_ARCHIVE, "x", zipfile.ZIP_LZMA) as archive:
            for path in sorted(directory.rglob("*")):
                if path.is_file() and path.name not in ("file-hashes.json", ".lock"):
                    archive.write(path, path.relative_to(directory))


if __name__ == "__main__":
    main()
