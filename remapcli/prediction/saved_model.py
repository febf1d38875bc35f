"""A model directory in use. Torch is imported only when something has to be scored."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from remapcli.core.errors import RemapError
from remapcli.core.files import compute_hash
from remapcli.core.relations import Schema
from remapcli.modeling.directories import read_model_table
from remapcli.modeling.metadata import read_metadata
from remapcli.storage.tables import index_by_concept

if TYPE_CHECKING:
    import numpy as np
    import pyarrow as pa

    from remapcli.modeling.device import Device

type Pairs = Sequence[tuple[str, str]]


class HeldOutScores(NamedTuple):
    """The held-out pairs on which a model was calibrated."""

    labels: np.ndarray  # [pairs, directed relations]
    probabilities: np.ndarray  # fused; the same shape
    weights: np.ndarray  # [pairs]: the number of candidates that each represents


class SavedModel(ABC):
    """The metadata and tables of a model directory. Each level's subclass loads its ensemble."""

    def __init__(self, directory: Path, compute_precision: str = "auto") -> None:
        self.directory = directory
        self.metadata = read_metadata(directory)
        self.settings = self.metadata.settings
        self.calibration = self.metadata.calibration
        self.schema = Schema(self.settings.relations)
        self.key = compute_hash(self.metadata)
        self._compute_precision = compute_precision
        if compute_precision == "auto":
            self._compute_precision = self.settings.train.precision

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle by reference, so that a worker loads the directory once for all its tasks."""
        return _open_cached_model, (type(self), self.directory.absolute(), self._compute_precision, self.key)

    @abstractmethod
    def describe_probability(self) -> str:
        """Explain to a curator what this model's probabilities mean."""

    def read_table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        """Read one of the model directory's tables."""
        return read_model_table(self.directory, name, columns)

    @cached_property
    def concept_names(self) -> dict[str, str]:
        """The name of each concept in the lexicon that the model was trained with."""
        return index_by_concept(self.read_table("concepts"), "name")

    @cached_property
    def device(self) -> Device:
        """The device on which the model scores."""
        from remapcli.modeling.device import Device

        return Device.select(self._compute_precision)

    @cached_property
    def held_out(self) -> HeldOutScores:
        """The labels and scores of the held-out pairs."""
        import numpy as np

        from remapcli.graph.labelled_pairs import build_label_matrix

        columns = self.read_table("held_out").to_pydict()
        labels = build_label_matrix(columns["slots"], self.schema)
        return HeldOutScores(labels, np.array(columns["probabilities"]), np.array(columns["weight"]))

    def get_precision_targets(self) -> np.ndarray:
        """Return the truth of each held-out decision, or its expectation, for estimating precision."""
        return self.held_out.labels

    def find_precision_threshold(
        self, target_precision: float, relation_indices: Sequence[int]
    ) -> float | None:
        """Return the lowest threshold that reaches `target_precision` on the held-out pairs, if any does."""
        from remapcli.evaluation.ranking import find_precision_threshold

        if not 0 < target_precision <= 1:
            raise RemapError(
                f"--precision: {target_precision} is not a fraction. "
                "Give one above 0 and up to 1, such as 0.8."
            )
        targets = self.get_precision_targets()[:, relation_indices]
        probabilities = self.held_out.probabilities[:, relation_indices]
        return find_precision_threshold(targets, probabilities, self.held_out.weights, target_precision)

    def resolve_threshold(
        self,
        min_probability: float | None,
        target_precision: float | None,
        default_threshold: float | None = None,
    ) -> float:
        """Return `min_probability`, the threshold that reaches `target_precision`, or a default.

        The default is `default_threshold` or, if that is None, the model's decision threshold.

        Raises:
            RemapError: If both are given, or no threshold reaches `target_precision`.
        """
        if min_probability is not None and target_precision is not None:
            raise RemapError("give --precision or --min-probability, not both.")
        if min_probability is not None:
            return min_probability
        if target_precision is None:
            return self.calibration.decision_threshold if default_threshold is None else default_threshold
        threshold = self.find_precision_threshold(target_precision, range(len(self.schema)))
        if threshold is None:
            raise RemapError(
                f"no threshold reaches a precision of {target_precision} on held-out pairs. "
                "Lower --precision."
            )
        return threshold


@lru_cache(maxsize=1)
def _open_cached_model(
    model_class: type[SavedModel], directory: Path, compute_precision: str, key: str
) -> SavedModel:
    """`key` is unused, but as a cache key it detects a directory whose model has been replaced."""
    return model_class(directory, compute_precision)
