"""The document network: a text encoder, a scorer, and the graph as input tokens or as a separate score."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from remapcli.core.logging import track_progress
from remapcli.levels.document.model.graph_encoder import NeighbourhoodEncoder
from remapcli.levels.document.model.graph_scorer import GraphScorer
from remapcli.levels.document.model.inputs import DocumentBatch, DocumentInputs, DocumentModelContext
from remapcli.levels.document.model.scorers import SCORERS
from remapcli.levels.document.model.text_encoder import DocumentEncoder
from remapcli.modeling.base import TrainableModule, ViewLogits
from remapcli.modeling.parallel import map_in_threads

CPU_INFERENCE_BATCH_TOKENS = 2048
GPU_INFERENCE_BATCH_TOKENS = 32768

# A batch, its logits, and the scorer's outputs for its mention pairs if the text encoder ran.
type ScoredBatch = tuple[DocumentBatch, ViewLogits, Tensor | None]


class DocumentNetwork(TrainableModule):
    """Scores every candidate pair of a document from one pass of the transformer."""

    def __init__(self, context: DocumentModelContext, transformer: Any) -> None:
        super().__init__()
        settings = context.settings.documents
        graph = context.neighbourhood_index
        relation_count = len(context.schema)
        token_size = transformer.config.hidden_size
        self.has_graph_tokens = bool(graph) and settings.graph == "tokens"
        # The paper's encoder is not told where the mentions are.
        use_type_embeddings = settings.collapse or settings.scorer == "context"
        self.encoder = DocumentEncoder(
            transformer,
            len(context.types),
            use_type_embeddings=use_type_embeddings,
            use_dropout=settings.dropout,
        )
        mention_size = 2 * token_size if self.has_graph_tokens else token_size
        self.scorer = SCORERS[settings.scorer](token_size, mention_size, settings.size, relation_count)
        self.views: tuple[str, ...] = ("text",)  # The first is the view that the text encoder produces.
        if self.has_graph_tokens:
            embedding_size = transformer.get_input_embeddings().embedding_dim
            self.graph = NeighbourhoodEncoder(len(context.nodes), embedding_size, settings.edges_per_node)
            # The encoder mixes the text and the graph, so neither has a separate score.
            self.views = ("fused",)
        elif graph:
            self.graph = NeighbourhoodEncoder(
                len(context.nodes), settings.graph_size, settings.edges_per_node
            )
            self.graph_scorer = GraphScorer(
                graph.relation_count, settings.graph_size, settings.size, relation_count
            )
            self.views = ("text", "graph")

    def get_view_parameters(self, views: Sequence[str]) -> dict[str, nn.Parameter]:
        """Return the parameters that a training phase on `views` updates."""
        return {
            name: parameter
            for name, parameter in self.named_parameters()
            if "fused" in views or ("graph" if name.startswith("graph") else "text") in views
        }

    def forward(self, batch: DocumentBatch) -> dict[str, Tensor]:
        """Return logits [pairs, relations] for each view of `batch`, and the scorer's "mention_pairs"."""
        views = batch.views or self.views
        encoder_view = self.views[0]
        outputs = {}
        if encoder_view in views:
            concept_embeddings = self.graph(batch) if self.has_graph_tokens else None
            token_states, graph_token_states = self.encoder(batch, concept_embeddings)
            mention_pair_outputs = self.scorer(batch, token_states, graph_token_states)
            pair_indices = batch.inputs.device.to_tensor(batch.mention_pairs.pair_indices)
            logits = self.scorer.pool_outputs(mention_pair_outputs, pair_indices, len(batch.pairs))
            outputs["mention_pairs"] = mention_pair_outputs
            outputs[encoder_view] = logits.float()
        if "graph" in views:
            outputs["graph"] = self.graph_scorer(batch, self.graph(batch)).float()
        return outputs

    @torch.no_grad()
    def pool_mention_pairs(
        self,
        batch: DocumentBatch,
        mention_pair_outputs: Tensor,
        mention_pair_indices: np.ndarray,
        group_indices: np.ndarray,
        group_count: int,
    ) -> np.ndarray:
        """Return the logits [group_count, relations] of arbitrary groups of the batch's mention pairs.

        Args:
            mention_pair_indices: The rows of `mention_pair_outputs` to pool, which may repeat.
            group_indices: The group of each of those rows.
        """
        device = batch.inputs.device
        with device.autocast():
            selected_outputs = mention_pair_outputs.index_select(0, device.to_tensor(mention_pair_indices))
            logits = self.scorer.pool_outputs(selected_outputs, device.to_tensor(group_indices), group_count)
        return logits.float().cpu().numpy()

    def iter_scored_batches(
        self, inputs: DocumentInputs, document_indices: np.ndarray, views: Sequence[str] = ()
    ) -> Iterator[ScoredBatch]:
        """Score the documents that have a candidate pair, in order and in evaluation mode.

        A logit is NaN if the relation does not accept the pair's types. A graph logit is also NaN if either
        concept has no visible edge.
        """
        self.eval()
        batch_indices = _split_into_batches(inputs, document_indices)
        scored_batches = map_in_threads(
            lambda indices: self._score_batch(DocumentBatch(inputs, indices, views)),
            batch_indices,
            on_cpu=inputs.device.is_cpu,
        )
        yield from track_progress(scored_batches, "scoring", total=len(batch_indices), unit=" batches")

    def compute_logits(
        self, inputs: DocumentInputs, document_indices: np.ndarray, views: Sequence[str] = ()
    ) -> ViewLogits:
        """Return logits [pairs, relations] for each of `views`, or by default for all of the network's."""
        batch_logits = [logits for _, logits, _ in self.iter_scored_batches(inputs, document_indices, views)]
        empty_logits = np.zeros((0, len(inputs.context.schema)))
        return {
            view: np.concatenate([empty_logits, *(logits[view] for logits in batch_logits)])
            for view in views or self.views
        }

    def _score_batch(self, batch: DocumentBatch) -> ScoredBatch:
        with torch.no_grad(), batch.inputs.device.autocast():
            outputs = self(batch)
        mention_pair_outputs = outputs.pop("mention_pairs", None)
        type_mask = batch.type_mask
        logits = {view: np.where(type_mask, values.cpu().numpy(), np.nan) for view, values in outputs.items()}
        if "graph" in logits:
            logits["graph"][~batch.has_graph] = np.nan
        return batch, logits, mention_pair_outputs


def _split_into_batches(inputs: DocumentInputs, document_indices: np.ndarray) -> list[np.ndarray]:
    """Split the documents that have a candidate pair into batches with similar token counts."""
    document_indices = document_indices[inputs.pair_counts[document_indices] > 0]
    if not len(document_indices):
        return []
    batch_tokens = CPU_INFERENCE_BATCH_TOKENS if inputs.device.is_cpu else GPU_INFERENCE_BATCH_TOKENS
    cumulative_tokens = np.cumsum([inputs.documents[index].token_count for index in document_indices])
    batch_starts = np.flatnonzero(np.diff(cumulative_tokens // batch_tokens)) + 1
    return np.split(document_indices, batch_starts)
