"""REMAP: a text encoder and a graph encoder, each with a scorer."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from remapcli.core.columns import SIDES
from remapcli.levels.bag.model.graph_encoder import GraphEncoder
from remapcli.levels.bag.model.inputs import ModelContext, PairBatch, PairInputs
from remapcli.levels.bag.model.network import BagNetwork
from remapcli.levels.bag.model.scorers import SCORERS
from remapcli.levels.bag.model.text_encoder import TextBatch, TextEncoder
from remapcli.modeling.base import ViewLogits

MIN_REMAINING_WEIGHT = 1e-4


def build_node_features(context: ModelContext) -> Tensor:
    """Build the graph encoder's fixed inputs: the embeddings in `graph.features`, or else random vectors."""
    settings = context.settings
    node_count = len(context.resources.nodes)
    blocks = [
        context.resources.embeddings[name][:node_count]
        for name in ("names", "records")
        if name in settings.graph.features
    ]
    # Each block is scaled to a standard deviation of 0.5 over the nodes that have an embedding.
    scaled_blocks = [block / (2 * block[block.any(axis=1)].std()) for block in blocks if block.any()]
    if not scaled_blocks:
        return nn.init.xavier_uniform_(torch.empty(node_count, settings.records.dimensions))
    return torch.from_numpy(np.concatenate(scaled_blocks, axis=1))


class Remap(BagNetwork):
    """The paper's network, which scores a pair from its sentences and from its graph neighbourhood."""

    views = SIDES

    def __init__(self, context: ModelContext, transformer: Any) -> None:
        super().__init__(context)
        settings = context.settings
        relation_count = len(context.schema)
        size = settings.model.size
        scorer_class = SCORERS[settings.model.scorer]
        self.pools_by_concept = settings.text.pooling == "concepts"
        # The text side is initialized first, so that no graph setting changes its initial weights.
        self.text = TextEncoder(
            transformer, context.resources.marker_type_count, size, dropout=settings.text.dropout
        )
        self.text_scorer = scorer_class(relation_count, size)
        features = build_node_features(context)
        self.graph = GraphEncoder(features, relation_count, len(context.meta_paths), size, settings.graph)
        self.graph_scorer = scorer_class(relation_count, size)
        # From equal initial values, the two sides' relation vectors stay close enough to be averaged.
        self.graph_scorer.relations.data.copy_(self.text_scorer.relations.data)

    def forward(self, batch: PairBatch) -> dict[str, Tensor]:
        """Return logits [pairs, directed relations] for each of the batch's views."""
        logits = {}
        if "text" in batch.views:
            logits["text"], _ = self._score_bags(batch.text)
        if "graph" in batch.views:
            vectors = self.graph(batch.graph)
            logits["graph"] = self.score_pairs(self.graph_scorer, vectors, vectors)
        return logits

    def compute_logits_and_effects(self, inputs: PairInputs) -> tuple[ViewLogits, np.ndarray]:
        """Compute all pairs' logits, and each sentence's effect on them, [sentences, directed relations]."""

        def score_batch(batch: PairBatch) -> dict[str, Tensor]:
            logits, effects = self._score_bags(batch.text)
            inverse_order = inputs.device.to_tensor(np.argsort(batch.text.original_indices))
            return {"text": logits, "effects": effects[inverse_order]}

        indices = np.arange(len(inputs.pairs))
        outputs = self.run_inference(score_batch, inputs, indices, ["text"])
        # Without any pair there are no effects, and the empty text logits have the right shape.
        effects = outputs.pop("effects", outputs["text"]).astype(np.float32)
        return outputs | self.compute_logits(inputs, indices, ["graph"]), effects

    def tie_relation_vectors(self) -> None:
        """Tie both sides' relation vectors to their mean (line 2 of Algorithm 1)."""
        self.text_scorer.relations.data.add_(self.graph_scorer.relations.data).div_(2)
        self.graph_scorer.relations = self.text_scorer.relations

    def get_view_parameters(self, views: Sequence[str]) -> dict[str, nn.Parameter]:
        """Return, by name, the parameters of the encoder and the scorer of each of `views`."""
        prefixes = tuple(views)
        return {name: parameter for name, parameter in self.named_parameters() if name.startswith(prefixes)}

    def _score_bags(self, batch: TextBatch) -> tuple[Tensor, Tensor]:
        """Return the bags' logits and, in evaluation mode, their decrease if each sentence is left out."""
        vectors, weights = self.text(batch, by_concept=self.pools_by_concept)
        if self.pools_by_concept:
            values = vectors[:, :, None]
        else:
            values = self.score_pairs(self.text_scorer, vectors, vectors)
        weighted_values = weights * values
        pooled = weighted_values.new_zeros(batch.pair_count, *weighted_values.shape[1:])
        pooled = pooled.index_add(0, batch.pair_indices, weighted_values)
        logits = self._score_pooled(pooled)
        if self.training:
            return logits, logits[:0]
        # Leaving out a bag's only sentence gives a pooled value of 0.
        remaining_weights = (1 - weights).clamp(min=MIN_REMAINING_WEIGHT)
        leave_one_out_logits = self._score_pooled(
            (pooled[batch.pair_indices] - weighted_values) / remaining_weights
        )
        return logits, logits[batch.pair_indices] - leave_one_out_logits

    def _score_pooled(self, pooled: Tensor) -> Tensor:
        """Score pooled concept vectors [pairs, 2 concepts, 2 roles, size]. Pooled logits pass through."""
        if self.pools_by_concept:
            return self.score_pairs(self.text_scorer, pooled[:, :, 0], pooled[:, :, 1])
        return pooled
