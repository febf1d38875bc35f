"""The inputs of every bag-level model: concept pairs with their evidence, and batches of them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from torch import Tensor

from remapcli.core.arrays import concatenate_ranges
from remapcli.core.relations import Schema
from remapcli.core.settings import Settings
from remapcli.levels.bag.model.entity_markers import MarkedSentences, mark_sentences
from remapcli.levels.bag.model.feature_extractor import PairFeatureExtractor
from remapcli.levels.bag.model.features import PairFeatures, append_bag_features
from remapcli.levels.bag.model.graph_encoder import GraphBatch
from remapcli.levels.bag.model.metapaths import Graph, MetaPath, resolve_meta_paths
from remapcli.levels.bag.model.resources import GraphResources
from remapcli.levels.bag.model.text_encoder import TextBatch
from remapcli.modeling.device import Device

HELD_OUT_FOLD = -1  # the fold of a pair that is not trained on, and therefore sees the whole graph


@dataclass(frozen=True)
class ModelContext:
    """The settings and resources that the members of an ensemble have in common."""

    settings: Settings
    resources: GraphResources
    tokenizer: Any
    max_positions: int  # the number of the encoder's position embeddings

    @cached_property
    def schema(self) -> Schema:
        """The schema of [relations]."""
        return Schema(self.settings.relations)

    @cached_property
    def meta_paths(self) -> list[MetaPath]:
        """The graph encoder's meta-paths."""
        return resolve_meta_paths(self.schema, self.settings.graph.meta_paths)

    @cached_property
    def graph(self) -> Graph:
        """The message-passing graph with the edges of all folds."""
        return Graph(self.resources.concept_ids, self.resources.edges, self.schema)

    @cached_property
    def feature_extractor(self) -> PairFeatureExtractor:
        """The extractor of the pair features."""
        return PairFeatureExtractor(self.resources)


class PairInputs:
    """Concept pairs with their sentences and their graph.

    Args:
        context: The model's settings and resources.
        pairs: The head and tail id of each pair.
        bags: Sentences of the pairs. A pair's rows are contiguous, and may have head and tail swapped.
        device: The device for the batches' tensors.
        folds: Each pair's fold. By default every pair is held out.
        graphs: For each fold, the graph that its pairs see instead of the whole graph.
    """

    def __init__(
        self,
        context: ModelContext,
        pairs: Sequence[tuple[str, str]],
        bags: pa.Table,
        device: Device,
        folds: np.ndarray | None = None,
        graphs: Mapping[int, Graph] | None = None,
    ) -> None:
        self.context = context
        self.pairs = pairs
        self.bags = bags
        self.device = device
        self.folds = np.full(len(pairs), HELD_OUT_FOLD) if folds is None else folds
        self.graphs = {HELD_OUT_FOLD: context.graph, **(graphs or {})}
        concept_ids = [concept_id for pair in pairs for concept_id in pair]
        self.concept_indices = context.resources.get_concept_indices(concept_ids).reshape(-1, 2)
        self.degrees = np.zeros((len(pairs), 2), np.int64)
        for fold, graph in self.graphs.items():
            is_in_fold = self.folds == fold
            self.degrees[is_in_fold] = graph.degrees.sum(axis=1)[self.concept_indices[is_in_fold]]
        self._bag_offsets, self.bag_sizes, self.is_flipped = _locate_bags(pairs, bags)

    @cached_property
    def marked_sentences(self) -> MarkedSentences:
        """The token ids of every row of `bags`, with entity markers."""
        context = self.context
        # RoBERTa's first two positions are reserved.
        max_tokens = min(context.settings.text.max_tokens, context.max_positions - 2)
        return mark_sentences(self.bags, context.tokenizer, context.resources.marker_types, max_tokens)

    @cached_property
    def features(self) -> PairFeatures:
        """The features of every pair, each computed on the graph that the pair's fold sees."""
        extractor = self.context.feature_extractor
        fold_features = [
            extractor.extract_features(self.concept_indices[self.folds == fold], self.graphs[fold])
            for fold in np.unique(self.folds).tolist()
        ]
        inverse_order = np.argsort(np.argsort(self.folds, kind="stable"))
        values = np.concatenate([features.values for features in fold_features])[inverse_order]
        graph_features = PairFeatures(values, fold_features[0].columns)
        sentence_indices, _ = self.select_sentences(np.arange(len(self.pairs)))
        return append_bag_features(
            graph_features, self.bags, sentence_indices, self.bag_sizes, self.is_flipped
        )

    def has_evidence(self, indices: np.ndarray, view: str, *, one_sided: bool = False) -> np.ndarray:
        """Return whether each of the pairs `indices` has the evidence that `view` needs.

        The text view needs a sentence. The graph view needs edges at both concepts or, with `one_sided`, at
        either. The fused view needs a sentence and edges at both concepts.
        """
        has_text = self.bag_sizes[indices] > 0
        if view == "text":
            return has_text
        has_edges = self.degrees[indices] > 0
        if view == "fused":
            return has_text & has_edges.all(axis=1)
        return has_edges.any(axis=1) if one_sided else has_edges.all(axis=1)

    def select_pairs(self, indices: np.ndarray) -> PairInputs:
        """Return the inputs of the pairs `indices`, so that only their sentences are tokenized."""
        pairs = [self.pairs[index] for index in indices.tolist()]
        sentence_indices, _ = self.select_sentences(indices)
        bags = self.bags.take(np.unique(sentence_indices))
        subset = PairInputs(self.context, pairs, bags, self.device, self.folds[indices], self.graphs)
        if "features" in vars(self):  # The cached property has been computed.
            subset.features = PairFeatures(self.features.values[indices], self.features.columns)
        return subset

    def select_sentences(
        self, indices: np.ndarray, rng: np.random.Generator | None = None, max_sentences: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the rows of `bags` for the pairs `indices`, and each row's pair as an index into `indices`.

        With `rng`, at most `max_sentences` rows are sampled from each bag.
        """
        bag_sizes = self.bag_sizes[indices]
        pair_indices = np.repeat(np.arange(len(indices)), bag_sizes)
        indices_in_bag = concatenate_ranges(np.zeros_like(bag_sizes), bag_sizes)
        sentence_indices = self._bag_offsets[indices][pair_indices] + indices_in_bag
        if rng is None:
            return sentence_indices, pair_indices
        shuffled_within_bags = np.lexsort((rng.random(len(pair_indices)), pair_indices))
        sample = shuffled_within_bags[indices_in_bag < max_sentences]
        return sentence_indices[sample], pair_indices[sample]


def _locate_bags(
    pairs: Sequence[tuple[str, str]], bags: pa.Table
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return each pair's first row in `bags`, its row count, and whether it is absent in its own order."""
    row_counts = Counter(zip(bags["head"].to_pylist(), bags["tail"].to_pylist(), strict=True))
    offsets = {}
    offset = 0
    for pair, row_count in row_counts.items():
        offsets[pair] = offset
        offset += row_count
    stored_pairs = [pair if pair in row_counts else pair[::-1] for pair in pairs]
    return (
        np.array([offsets.get(pair, 0) for pair in stored_pairs], np.int64),
        np.array([row_counts.get(pair, 0) for pair in stored_pairs], np.int64),
        np.array([pair not in row_counts for pair in pairs], bool),
    )


@dataclass
class PairBatch:
    """A batch of pairs from one fold. Each kind of input is built when a network first reads it."""

    inputs: PairInputs
    indices: np.ndarray  # indices into `inputs.pairs`
    views: Sequence[str]
    rng: np.random.Generator | None = None  # samples the sentences; without it, all are used
    max_sentences: int = 0  # the maximum number of sentences that `rng` samples from a bag

    def has_evidence(self, view: str) -> Tensor:
        """Return whether each pair has the evidence that `view` needs."""
        return self.inputs.device.to_tensor(self.inputs.has_evidence(self.indices, view))

    @property
    def visible_graph(self) -> Graph:
        """The graph that the batch's fold sees."""
        return self.inputs.graphs[self.inputs.folds[self.indices[0]]]

    @cached_property
    def text(self) -> TextBatch:
        """The text encoder's input."""
        inputs = self.inputs
        sentence_indices, pair_indices = inputs.select_sentences(self.indices, self.rng, self.max_sentences)
        positions = inputs.marked_sentences.positions[sentence_indices]
        is_flipped = inputs.is_flipped[self.indices][pair_indices, None]
        positions = np.where(is_flipped, positions[:, ::-1], positions)
        return TextBatch.from_sentences(
            inputs.marked_sentences,
            sentence_indices,
            positions,
            pair_indices,
            len(self.indices),
            inputs.device,
        )

    @property
    def nodes(self) -> np.ndarray:
        """The node indices, [pairs, 2]. A concept with no edge gets node 0, and `has_evidence` masks it."""
        return self.inputs.concept_indices[self.indices] * (self.inputs.degrees[self.indices] > 0)

    @cached_property
    def graph(self) -> GraphBatch:
        """The graph encoder's input."""
        inputs = self.inputs
        return GraphBatch.from_graph(self.visible_graph, self.nodes, inputs.context.meta_paths, inputs.device)
