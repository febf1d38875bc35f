"""Using a model directory without a project."""

import json
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from remapcli.commands.predictors import create_predictor, open_project_model
from remapcli.core.logging import suppress_info_logging
from remapcli.core.project import Project
from remapcli.prediction.saved_model import Pairs, SavedModel

if TYPE_CHECKING:
    import polars as pl
    import pyarrow as pa


class Model:
    """A trained model, which links text with the lexicon that it was trained with."""

    def __init__(self, saved_model: SavedModel) -> None:
        self._saved_model = saved_model

    def score_text(self, text: str) -> pa.Table:
        """Score every relation of each candidate pair in `text`, including those that the graph has."""
        return score_standalone_text(self._saved_model, text).to_arrow()

    def score_pairs(self, pairs: Sequence[tuple[str, str]], text: str = "") -> pa.Table:
        """Score every relation of `pairs`, given by name or id, from the graph and from `text`."""
        return score_standalone_text(self._saved_model, text, pairs).to_arrow()


def load_model(folder: str | Path) -> Model:
    """Open the model directory `folder`."""
    return Model(open_project_model(Project(folder, bare=True), "."))


def score_standalone_text(saved_model: SavedModel, text: str, pairs: Pairs | None = None) -> pl.DataFrame:
    """Score `pairs`, or all candidate pairs, in a temporary project whose corpus is `text`."""
    document = {"id": "text", "text": text if text.strip() else "."}  # A corpus cannot be empty.
    with tempfile.TemporaryDirectory() as root, suppress_info_logging():
        Path(root, "text.jsonl").write_text(json.dumps(document))
        project = Project(root, overrides={"inputs": {"corpus": "text.jsonl"}}, workers=1, bare=True)
        predictor = create_predictor(project, saved_model)
        if pairs is None:
            return predictor.score_all_candidates()
        return predictor.score_pairs(predictor.resolve_pair_ids(pairs))
