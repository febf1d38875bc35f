"""The training and held-out pairs of the bag level, and their batches."""

import math
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy.special import expit
from torch import Tensor

from remapcli.evaluation.metrics import compute_average_precision
from remapcli.graph.labelled_pairs import build_label_matrix
from remapcli.levels.bag.model.inputs import HELD_OUT_FOLD, ModelContext, PairBatch, PairInputs
from remapcli.levels.bag.model.metapaths import Graph
from remapcli.levels.bag.model.network import BagNetwork
from remapcli.levels.bag.model.trees import NO_FOLD
from remapcli.modeling.blend import impute_missing_logits
from remapcli.modeling.device import Device
from remapcli.training.distributed import FULL_BATCH


class BagDataset:
    """Labelled pairs with their bags and their folds' graphs. It implements `TrainingDataset`."""

    def __init__(
        self, context: ModelContext, examples: pa.Table, edges: pa.Table, bags: pa.Table, device: Device
    ) -> None:
        self.settings = context.settings
        pairs = list(zip(examples["head"].to_pylist(), examples["tail"].to_pylist(), strict=True))
        folds = examples["fold"].fill_null(HELD_OUT_FOLD).to_numpy()
        is_training = folds >= 0
        self.folds = np.unique(folds[is_training]).tolist()
        # A training pair sees the graph without its fold's edges. Otherwise its labels would leak, directly
        # or through a meta-path.
        graphs = {
            fold: Graph(context.resources.concept_ids, edges.filter(pc.field("fold") != fold), context.schema)
            for fold in self.folds
        }
        self.inputs = PairInputs(context, pairs, bags, device, folds, graphs)

        self.labels = build_label_matrix(examples["slots"].to_pylist(), context.schema)
        # A curator's verdict covers one relation, and leaves the pair's other relations unknown.
        all_relations = range(len(context.schema))
        self.label_mask = build_label_matrix(
            (reviewed or all_relations for reviewed in examples["judged"].to_pylist()), context.schema
        )
        self.weights = examples["weight"].fill_null(0).to_numpy()
        self.held_out_indices = np.flatnonzero(~is_training)
        self.validation_indices = np.flatnonzero(pc.equal(examples["split"], "validation").to_numpy())
        self.validation_indices_in_held_out = np.searchsorted(self.held_out_indices, self.validation_indices)

        # An epoch has one group of the sampled negatives, and all related and reviewed pairs.
        is_unreviewed = pc.is_null(examples["judged"]).to_numpy()
        self._is_negative = is_training & ~self.labels.any(axis=1) & is_unreviewed
        negative_indices = np.cumsum(self._is_negative) - 1
        other_count = (is_training & ~self._is_negative).sum()
        self._negative_group_count = max(1, round(self._is_negative.sum() / max(1, other_count)))
        self._negative_groups = negative_indices % self._negative_group_count
        self.negative_folds = np.where(self._is_negative, negative_indices % 2, NO_FOLD)
        self.labelled_pairs = examples.select(["head", "tail", "split", "slots"]).append_column(
            "half", [self.negative_folds]
        )

    def sample_batches(self, epoch: int, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Return shuffled single-fold batches of all related pairs, and of about as many negatives."""
        is_in_epoch = ~self._is_negative | (self._negative_groups == epoch % self._negative_group_count)
        batches = []
        for fold in self.folds:
            indices = rng.permutation(np.flatnonzero((self.inputs.folds == fold) & is_in_epoch))
            if len(indices):
                batches += np.array_split(indices, math.ceil(len(indices) / batch_size))
        return [batches[index] for index in rng.permutation(len(batches))]

    def collate_batch(
        self,
        indices: np.ndarray,
        views: Sequence[str],
        rng: np.random.Generator,
        rank_slice: slice = FULL_BATCH,
    ) -> tuple[PairBatch, Tensor]:
        """Return the batch of the pairs `indices[rank_slice]`, and its labels, with NaN where unknown."""
        # Skip the draws for the lower ranks' sentences, so that all ranks sample what a single process would.
        rng.random(self.inputs.bag_sizes[indices[: rank_slice.start]].sum())
        indices = indices[rank_slice]
        batch = PairBatch(self.inputs, indices, views, rng, self.settings.text.max_sentences)
        labels = np.where(self.label_mask[indices], self.labels[indices], np.nan).astype(np.float32)
        return batch, self.inputs.device.to_tensor(labels)

    def compute_validation_score(self, model: BagNetwork, views: Sequence[str]) -> float:
        """Return the average precision of the views' mean logit on the validation pairs."""
        logits = model.compute_logits(
            self.inputs, self.validation_indices, views, max_sentences=self.settings.text.max_sentences
        )
        probabilities = np.nan_to_num(expit(impute_missing_logits(logits).mean(axis=2)))
        return compute_average_precision(self.labels[self.validation_indices], probabilities)
