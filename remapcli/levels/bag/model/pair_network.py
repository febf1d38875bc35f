"""A multilayer perceptron over a pair's features and its concepts' embeddings, with one head per view."""

from typing import Self

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from remapcli.levels.bag.model.features import normalize_l2, sample_edge_dropout_mask
from remapcli.levels.bag.model.inputs import ModelContext, PairBatch, PairInputs
from remapcli.levels.bag.model.network import BagNetwork
from remapcli.modeling.dropout import apply_dropout

HIDDEN_SIZE = 256
DROPOUT_RATE = 0.5
FEATURE_DROPOUT_RATE = 0.1
EMBEDDING_SCALE = 0.3  # of the embeddings' additive term, relative to the features'
MAX_Z_SCORE = 5
MAX_SAMPLE_PAIRS = 10_000  # for the statistics that standardize the features


class PairNetwork(BagNetwork):
    """The ensemble member that scores pairs from their features, without a transformer."""

    allows_one_sided = True

    def __init__(self, context: ModelContext, feature_samples: dict[str, Tensor]) -> None:
        """Create a head for each view of `feature_samples`, whose rows set the scale of each feature."""
        super().__init__(context)
        self.views = tuple(feature_samples)
        self.heads = nn.ModuleDict()
        for view, sample in feature_samples.items():
            # Context embeddings come from the corpus, which the graph view must not read.
            spaces = ("names",) if view == "graph" else ("names", "contexts")
            embeddings = [context.resources.embeddings[space] for space in spaces]
            vectors = np.hstack([normalize_l2(matrix) * matrix.shape[1] ** 0.5 for matrix in embeddings])
            self.heads[view] = _ViewHead(sample, torch.from_numpy(vectors), len(context.schema))

    @classmethod
    def from_inputs(cls, inputs: PairInputs, views: tuple[str, ...]) -> Self:
        """Create a network whose feature scales come from a sample of the training pairs."""
        stride = 1 + len(inputs.pairs) // MAX_SAMPLE_PAIRS
        rows = np.flatnonzero(inputs.folds >= 0)[::stride]
        is_isolated = inputs.degrees[rows] == 0
        feature_samples = {
            view: torch.from_numpy(inputs.features.build_matrix(rows, view, is_isolated)).flatten(0, 1)
            for view in views
        }
        return cls(inputs.context, feature_samples)

    def forward(self, batch: PairBatch) -> dict[str, Tensor]:
        """Return logits [pairs, relations] for each of the batch's views."""
        inputs = batch.inputs
        concept_indices = inputs.device.to_tensor(inputs.concept_indices[batch.indices])
        features = {}
        for view in batch.views:
            is_isolated = inputs.degrees[batch.indices] == 0
            if self.training and batch.rng and view != "fused":
                is_isolated |= sample_edge_dropout_mask(len(batch.indices), batch.rng)
            features[view] = inputs.device.to_tensor(
                inputs.features.build_matrix(batch.indices, view, is_isolated)
            )
        return {
            view: self.symmetrize_logits(self.heads[view](view_features, concept_indices).float())
            for view, view_features in features.items()
        }


class _ViewHead(nn.Module):
    """The layers of one view. The attribute names are keys of the saved weights."""

    typical: Tensor  # each feature's median nonzero magnitude
    mean: Tensor  # the mean of each compressed feature
    spread: Tensor  # its standard deviation
    vectors: Tensor  # [concepts, dimensions], frozen

    def __init__(self, sample: Tensor, vectors: Tensor, relation_count: int) -> None:
        super().__init__()
        # Counts are heavy-tailed. asinh is linear up to the median magnitude, and logarithmic beyond it.
        magnitudes = sample.abs().where(sample != 0, torch.nan)
        self.register_buffer("typical", magnitudes.nanmedian(0).values.nan_to_num(1))
        compressed = (sample / self.typical).asinh()
        self.register_buffer("mean", compressed.nanmean(0).nan_to_num())
        variance = (compressed - self.mean).square().nanmean(0).nan_to_num()
        self.register_buffer("spread", variance.sqrt() + 0.01)
        self.register_buffer("vectors", vectors, persistent=False)
        self.read = nn.Linear(sample.shape[1], HIDDEN_SIZE)  # projects the features
        self.embed = nn.Linear(vectors.shape[1], HIDDEN_SIZE)  # projects each concept's embedding
        self.mix = nn.Linear(HIDDEN_SIZE, HIDDEN_SIZE, bias=False)  # combines the two concepts
        self.top = nn.Sequential(
            nn.Linear(HIDDEN_SIZE + HIDDEN_SIZE // 2, HIDDEN_SIZE),
            nn.GELU(),
            nn.Linear(HIDDEN_SIZE, relation_count),
        )

    def forward(self, features: Tensor, concept_indices: Tensor) -> Tensor:
        """Map features [pairs, 2 directions, features] to logits [pairs, 2 directions, relations]."""
        z_scores = ((features / self.typical).asinh() - self.mean) / self.spread
        z_scores = z_scores.nan_to_num().clamp(-MAX_Z_SCORE, MAX_Z_SCORE)
        embeddings = apply_dropout(F.embedding(concept_indices, self.vectors), DROPOUT_RATE * self.training)
        first_half, second_half = self.embed(embeddings).chunk(2, 2)
        # `flip(1)` pairs each direction's source with its target.
        additive = self.read(apply_dropout(z_scores, FEATURE_DROPOUT_RATE * self.training))
        additive = additive + EMBEDDING_SCALE * self.mix(torch.cat([first_half, first_half.flip(1)], 2))
        multiplicative = first_half * second_half.flip(1)
        hidden = F.gelu(torch.cat([additive, multiplicative], 2))
        return self.top(apply_dropout(hidden, DROPOUT_RATE * self.training))
