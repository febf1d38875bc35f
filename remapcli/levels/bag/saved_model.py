"""A saved bag-level model."""

from functools import cached_property
from typing import TYPE_CHECKING, override

from remapcli.prediction.saved_model import Pairs, SavedModel

if TYPE_CHECKING:
    import polars as pl

    from remapcli.levels.bag.model.ensemble import BagEnsemble, PairScores
    from remapcli.levels.bag.model.inputs import PairInputs

STORED_STAGES = ("lexicon", "hierarchy")  # copied into the model directory, for linking new text


class BagSavedModel(SavedModel):
    """A model directory that holds a `BagEnsemble`."""

    @cached_property
    def ensemble(self) -> BagEnsemble:
        """The ensemble, loaded on first use."""
        from remapcli.levels.bag.model.serialization import load_bag_ensemble

        return load_bag_ensemble(self.directory, self.metadata, self.device)

    def score_pairs(
        self, pairs: Pairs, bags: pl.DataFrame, *, prune: bool = False
    ) -> tuple[PairInputs, PairScores]:
        """Score `pairs` from their sentences in `bags`. With `prune`, the encoder skips unlikely pairs."""
        from remapcli.levels.bag.model.inputs import PairInputs

        inputs = PairInputs(self.ensemble.context, pairs, bags.to_arrow(), self.device)
        return inputs, self.ensemble.score_pairs(inputs, self.calibration, prune=prune)

    @override
    def describe_probability(self) -> str:
        return (
            "A probability is the chance that your sources would list the edge, given that they list "
            f"{self.calibration.positive_rate:.1%} of the pairs that share a sentence."
        )
