"""A trained bag-level model: its members, and the calibrated blend of their scores."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.columns import VIEWS
from remapcli.graph.labelled_pairs import sort_pair
from remapcli.levels.bag.model.inputs import ModelContext, PairInputs
from remapcli.levels.bag.model.network import BagNetwork
from remapcli.levels.bag.model.remap import Remap
from remapcli.levels.bag.model.trees import NO_FOLD, TreeEnsemble
from remapcli.modeling.base import ViewLogits
from remapcli.modeling.blend import compute_probabilities
from remapcli.modeling.metadata import Calibration


@dataclass(frozen=True)
class PairScores:
    """The result of scoring pairs with an ensemble."""

    probabilities: dict[str, np.ndarray]  # [pairs, relations] for each view; 0 without evidence
    is_pruned: np.ndarray  # [pairs]: whether the first pass scored the pair below the pruning threshold
    is_encoded: np.ndarray  # [pairs]: whether the text encoder processed the bag
    effects: np.ndarray  # [sentences of the encoded bags, relations]: each one's effect on the text logits


@dataclass
class BagEnsemble:
    """The neural networks and the trees of one model."""

    context: ModelContext
    labelled_pairs: pa.Table  # the pairs that it was fitted on: head, tail, split, slots, half
    networks: dict[str, BagNetwork] = field(default_factory=dict)
    trees: TreeEnsemble | None = None

    def compute_logits(self, inputs: PairInputs, rows: np.ndarray) -> dict[str, ViewLogits]:
        """Return each member's uncalibrated logits."""
        logits = {name: network.compute_logits(inputs, rows) for name, network in self.networks.items()}
        if self.trees:
            logits["trees"] = self.trees.compute_logits(inputs, rows)
        return logits

    def score_pairs(self, inputs: PairInputs, calibration: Calibration, *, prune: bool = False) -> PairScores:
        """Return calibrated probabilities: a first pass without REMAP, then a second pass with it.

        The networks were trained on every negative, so the trees alone score those pairs, out of fold.

        Args:
            prune: Skip the second pass for pairs below `calibration.pruning_threshold` in the first.
        """
        pair_count = len(inputs.pairs)
        type_mask = compute_type_mask(inputs)
        negative_folds = self._get_negative_folds(inputs)
        is_training_negative = (negative_folds != NO_FOLD) & (self.trees is not None)

        member_logits = self._compute_first_pass_logits(inputs, negative_folds)
        probabilities = compute_probabilities(calibration.first_pass_blends, member_logits)
        if not probabilities:  # REMAP is the only member.
            probabilities = {view: np.zeros(type_mask.shape) for view in VIEWS}
        for view, values in compute_probabilities(calibration.out_of_fold_blends, member_logits).items():
            probabilities[view][is_training_negative] = values[is_training_negative]

        is_pruned = np.zeros(pair_count, bool)
        is_encoded = np.zeros(pair_count, bool)
        effects = np.zeros((0, type_mask.shape[1]), np.float32)
        remap = self.networks.get("remap")
        if isinstance(remap, Remap):
            # Only the text encoder can score a concept that is in neither the training corpus nor the graph.
            name_vectors = self.context.resources.embeddings["names"][inputs.concept_indices]
            is_known_pair = np.any(name_vectors, axis=2).all(axis=1)
            for view_logits in member_logits.values():
                view_logits["text"][~is_known_pair] = np.nan
            if prune:
                is_unlikely = (probabilities["fused"] * type_mask).max(axis=1) < calibration.pruning_threshold
                is_pruned = is_unlikely & is_known_pair & ~is_training_negative
            is_encoded = ~is_pruned & ~is_training_negative

            member_logits = {
                name: {view: logits[is_encoded] for view, logits in view_logits.items()}
                for name, view_logits in member_logits.items()
            }
            member_logits["remap"], effects = remap.compute_logits_and_effects(
                inputs.select_pairs(np.flatnonzero(is_encoded))
            )
            for view, values in compute_probabilities(calibration.blends, member_logits).items():
                probabilities[view][is_encoded] = values
        probabilities = {view: values * type_mask for view, values in probabilities.items()}
        return PairScores(probabilities, is_pruned, is_encoded, effects)

    def _compute_first_pass_logits(
        self, inputs: PairInputs, negative_folds: np.ndarray
    ) -> dict[str, ViewLogits]:
        """Return the logits of every member except REMAP, whose transformer dominates the cost."""
        rows = np.arange(len(inputs.pairs))
        logits = {
            name: network.compute_logits(inputs, rows)
            for name, network in self.networks.items()
            if name != "remap"
        }
        if self.trees:
            logits["trees"] = self.trees.compute_logits(inputs, rows, negative_folds)
        return logits

    def _get_negative_folds(self, inputs: PairInputs) -> np.ndarray:
        """Return the fold of each pair that was a training negative, and `NO_FOLD` for the others."""
        negatives = self.labelled_pairs.filter(pc.field("half") != NO_FOLD)
        pairs = zip(negatives["head"].to_pylist(), negatives["tail"].to_pylist(), strict=True)
        fold_by_pair = dict(zip(pairs, negatives["half"].to_pylist(), strict=True))
        return np.array([fold_by_pair.get(sort_pair(*pair), NO_FOLD) for pair in inputs.pairs], int)


def compute_type_mask(inputs: PairInputs) -> np.ndarray:
    """Return a mask [pairs, relations] of the relations that each pair's semantic types allow."""
    relations = inputs.context.schema.directed_relations
    types = inputs.context.resources.semantic_types
    mask = [
        [
            head != tail and relation.accepts_types(types.get(head, ()), types.get(tail, ()))
            for relation in relations
        ]
        for head, tail in inputs.pairs
    ]
    return np.array(mask, bool).reshape(-1, len(relations))
