"""The document model's inputs: tokenized documents, and batches of them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from remapcli.core.relations import Relation, Schema
from remapcli.core.settings import Settings
from remapcli.levels.document.data.neighbourhoods import EdgeMask, Neighbourhood, NeighbourhoodIndex
from remapcli.levels.document.model.mentions import MentionPairs, Mentions
from remapcli.levels.document.model.tokenization import DocumentTokenizer, TokenizedDocument
from remapcli.modeling.device import Device

TOKENIZATION_BATCH_SIZE = 256  # documents
SPECIAL_TOKEN_COUNT = 2  # [CLS] and [SEP], in each window
MAX_POSITION_OFFSET = 2  # RoBERTa's position ids start at 2.


@dataclass(frozen=True)
class DocumentModelContext:
    """Everything besides the weights that defines a document model."""

    settings: Settings  # with `relations` filled in
    tokenizer: Any
    max_position_embeddings: int  # of the transformer
    types: list[str]  # the semantic types of the training mentions
    nodes: list[str]
    relations: list[str]  # of the graph, which may differ from those that the model predicts
    edges: pa.Table

    @cached_property
    def schema(self) -> Schema:
        """The relations that the model predicts."""
        return Schema(self.settings.relations)

    @cached_property
    def document_tokenizer(self) -> DocumentTokenizer:
        """The tokenizer for whole documents, with windows that fit the transformer."""
        settings = self.settings.documents
        window_length = min(settings.window, self.max_position_embeddings - MAX_POSITION_OFFSET)
        return DocumentTokenizer(
            self.tokenizer, self.schema, self.types, settings, window_length - SPECIAL_TOKEN_COUNT
        )

    @cached_property
    def neighbourhood_index(self) -> NeighbourhoodIndex | None:
        """The index of the graph, or None if the model uses no graph."""
        settings = self.settings.documents
        if settings.graph == "none" or not self.relations:
            return None
        graph_schema = Schema(
            {name: Relation(symmetric=name in self.schema.symmetric_relations) for name in self.relations}
        )
        return NeighbourhoodIndex(self.edges, self.nodes, graph_schema, settings.edges_per_node)


class DocumentInputs:
    """Tokenized documents and their edge masks, from which batches are built."""

    def __init__(self, context: DocumentModelContext, documents: pa.Table, device: Device) -> None:
        self.context = context
        self.device = device
        self.keys = documents["key"].to_pylist()
        self.documents: list[TokenizedDocument] = []
        for start in range(0, len(documents), TOKENIZATION_BATCH_SIZE):
            rows = documents.slice(start, TOKENIZATION_BATCH_SIZE).to_pylist()
            self.documents += context.document_tokenizer.tokenize_documents(rows)
        self.pair_counts = np.array([len(document.pairs) for document in self.documents], int)
        self.edge_masks: list[EdgeMask] = []
        if index := context.neighbourhood_index:
            keep_direct_edges = context.settings.documents.direct_edges
            self.edge_masks = [
                index.build_edge_mask(
                    key, document.concepts, document.pairs, keep_direct_edges=keep_direct_edges
                )
                for key, document in zip(self.keys, self.documents, strict=True)
            ]

    def locate_labels(self, labels: Sequence[Mapping[str, Any]]) -> np.ndarray:
        """Find the candidate of each label, which has `key`, `head`, `relation` and `tail`.

        Returns:
            [labels, 3]: the document index, the pair index within that document and the relation index. All
            three are -1 for a label that no candidate matches.
        """
        schema = self.context.schema
        document_indices = {key: index for index, key in enumerate(self.keys)}
        locations = np.full((len(labels), 3), -1)
        previous_document_index = None
        pair_indices: dict[tuple[str, str], int] = {}
        for label_index, label in enumerate(labels):
            document_index = document_indices.get(label["key"])
            if document_index is None or label["relation"] not in schema:
                continue
            document = self.documents[document_index]
            if document_index != previous_document_index:  # A document's labels are usually consecutive.
                previous_document_index = document_index
                pair_indices = _index_pairs(document)
            relation_index = schema.get_index(label["relation"]) or 0
            pair_index = pair_indices.get((label["head"], label["tail"]))
            if pair_index is None:
                pair_index = pair_indices.get((label["tail"], label["head"]))
                relation_index = schema.inverse_indices[relation_index]
            if pair_index is not None and document.type_mask[pair_index, relation_index]:
                locations[label_index] = (document_index, pair_index, relation_index)
        return locations


class DocumentBatch:
    """Several documents concatenated, with token, concept, mention and pair indices that span the batch.

    Each `*_offsets` array is [documents + 1], and holds the first index of each document and then the total.
    """

    def __init__(
        self, inputs: DocumentInputs, document_indices: np.ndarray, views: Sequence[str] = ()
    ) -> None:
        self.inputs = inputs
        self.document_indices = document_indices
        self.views = views
        self.documents = [inputs.documents[index] for index in document_indices]
        self.token_offsets = np.cumsum([0, *(document.token_count for document in self.documents)])
        self.concept_offsets = np.cumsum([0, *(len(document.concepts) for document in self.documents)])
        self.mention_offsets = np.cumsum([0, *(len(document.mentions) for document in self.documents)])
        self.pair_offsets = np.cumsum([0, *(len(document.pairs) for document in self.documents)])
        self.token_count = int(self.token_offsets[-1])
        self.concept_count = int(self.concept_offsets[-1])
        self.pairs = _concatenate_indices(
            (document.pairs for document in self.documents), self.concept_offsets
        )

    @cached_property
    def mentions(self) -> Mentions:
        """The mentions of all documents."""
        parts = [document.mentions for document in self.documents]
        return Mentions(
            first_tokens=_concatenate_indices((part.first_tokens for part in parts), self.token_offsets),
            last_tokens=_concatenate_indices((part.last_tokens for part in parts), self.token_offsets),
            concept_indices=_concatenate_indices(
                (part.concept_indices for part in parts), self.concept_offsets
            ),
            sentence_indices=np.concatenate([part.sentence_indices for part in parts]),
        )

    @cached_property
    def mention_pairs(self) -> MentionPairs:
        """The mention pairs of all documents."""
        parts = [document.mention_pairs for document in self.documents]
        return MentionPairs(
            pair_indices=_concatenate_indices((part.pair_indices for part in parts), self.pair_offsets),
            head_mentions=_concatenate_indices((part.head_mentions for part in parts), self.mention_offsets),
            tail_mentions=_concatenate_indices((part.tail_mentions for part in parts), self.mention_offsets),
        )

    @property
    def piece_ids(self) -> np.ndarray:
        """The vocabulary id of each word piece."""
        return np.concatenate([document.piece_ids for document in self.documents])

    @property
    def token_widths(self) -> np.ndarray:
        """The number of word pieces in each token."""
        return np.concatenate([document.token_widths for document in self.documents])

    @property
    def token_types(self) -> np.ndarray:
        """The type id of each token."""
        return np.concatenate([document.token_types for document in self.documents])

    @property
    def type_mask(self) -> np.ndarray:
        """[pairs, relations]: whether the relation accepts the types of the pair."""
        return np.concatenate([document.type_mask for document in self.documents])

    @property
    def mention_pair_features(self) -> np.ndarray:
        """[mention pairs, FEATURE_COUNT]: the bucket of each feature."""
        return np.concatenate([document.mention_pair_features for document in self.documents])

    @cached_property
    def neighbourhoods(self) -> list[Neighbourhood]:
        """The neighbourhood of each document, or an empty list if the model uses no graph."""
        graph = self.inputs.context.neighbourhood_index
        if not graph:
            return []
        return [graph.sample_neighbourhood(self.inputs.edge_masks[index]) for index in self.document_indices]

    @cached_property
    def concept_has_edges(self) -> np.ndarray:
        """For each concept, whether it has a visible edge."""
        if not self.neighbourhoods:
            return np.zeros(self.concept_count, bool)
        return np.concatenate([neighbourhood.centre_indices for neighbourhood in self.neighbourhoods]) >= 0

    @cached_property
    def has_graph(self) -> np.ndarray:
        """For each pair, whether both its concepts have a visible edge."""
        return self.concept_has_edges[self.pairs].all(axis=1)


def _index_pairs(document: TokenizedDocument) -> dict[tuple[str, str], int]:
    concepts = document.concepts
    return {
        (concepts[head], concepts[tail]): index for index, (head, tail) in enumerate(document.pairs.tolist())
    }


def _concatenate_indices(index_arrays: Iterable[np.ndarray], offsets: np.ndarray) -> np.ndarray:
    """Concatenate one array for each document, adding the document's offset. The result is int64."""
    return np.concatenate(
        [indices + offset for indices, offset in zip(index_arrays, offsets[:-1], strict=True)]
    )
