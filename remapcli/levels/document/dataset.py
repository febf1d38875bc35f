"""The document level's training and validation data, and its batching."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from msgspec.structs import replace
from scipy.special import expit
from torch import Tensor

from remapcli.core.errors import RemapError
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.core.settings import Settings
from remapcli.evaluation.metrics import compute_average_precision
from remapcli.levels.document.data.metadata import ExamplesMetadata, read_relations
from remapcli.levels.document.model.inputs import DocumentBatch, DocumentInputs, DocumentModelContext
from remapcli.levels.document.model.network import DocumentNetwork
from remapcli.levels.document.model.tokenization import get_primary_type
from remapcli.modeling.device import Device
from remapcli.modeling.pretrained import load_pretrained
from remapcli.storage.artifacts import Artifact
from remapcli.training.distributed import FULL_BATCH

# The fraction of a document's relations that a database lists for it. This is SSR-PU's published prior.
PARTIAL_LABEL_FRACTION = 1 / 3


class DocumentDataset:
    """The training and validation documents of the examples artifact, with their labels.

    Attributes:
        labels: [pairs, relations] for each document: 1 is true, 0 is unlabelled, -1 is rejected by a curator,
            and NaN is unknown or excluded by the pair's types.
        unreachable_labels: The document index and relation of each validation label that has no candidate.
    """

    def __init__(self, context: DocumentModelContext, examples: Artifact, device: Device) -> None:
        documents = examples.read("examples")
        self.settings = context.settings
        self.inputs = DocumentInputs(context, documents, device)
        self.labels = [
            np.where(document.type_mask & is_fully_labelled, 0, np.nan).astype(np.float16)
            for document, is_fully_labelled in zip(
                self.inputs.documents, documents["whole"].to_pylist(), strict=True
            )
        ]
        self.unreachable_labels: list[tuple[int, str]] = []
        self._assign_labels(examples.read("labels").filter(pc.field("split") != "gold").to_pylist())
        is_training = pc.equal(documents["split"], "train").to_numpy()
        has_pairs = self.inputs.pair_counts > 0
        self.training_indices = np.flatnonzero(is_training & has_pairs)
        self.validation_indices = np.flatnonzero(~is_training & has_pairs)
        self._check_positive_labels("training", self.training_indices)
        self._check_positive_labels("validation", self.validation_indices)

    def get_positive_mask(self, document_indices: np.ndarray) -> np.ndarray:
        """Return [pairs, relations]: which labels of the documents are true."""
        return np.concatenate([self.labels[index] for index in document_indices]) == 1

    def sample_batches(self, epoch: int, batch_size: int, rng: np.random.Generator) -> list[np.ndarray]:
        """Shuffle the training documents, and split their indices into batches of nearly equal size."""
        batch_count = math.ceil(len(self.training_indices) / batch_size)
        return np.array_split(rng.permutation(self.training_indices), batch_count)

    def collate_batch(
        self,
        indices: np.ndarray,
        views: Sequence[str],
        rng: np.random.Generator,
        rank_slice: slice = FULL_BATCH,
    ) -> tuple[DocumentBatch, Tensor]:
        """Return the batch of the documents `indices[rank_slice]`, and its labels [pairs, relations]."""
        document_indices = indices[rank_slice]
        labels = np.concatenate([self.labels[index] for index in document_indices]).astype(np.float32)
        return DocumentBatch(self.inputs, document_indices, views), self.inputs.device.to_tensor(labels)

    def compute_validation_score(self, network: DocumentNetwork, views: Sequence[str]) -> float:
        """Return the average precision of the first of `views` on the validation documents."""
        view = views[0]
        logits = network.compute_logits(self.inputs, self.validation_indices, [view])[view]
        labels = self.get_positive_mask(self.validation_indices)
        return compute_average_precision(labels, np.nan_to_num(expit(logits)))

    def _assign_labels(self, labels: Sequence[Mapping[str, Any]]) -> None:
        document_indices = {key: index for index, key in enumerate(self.inputs.keys)}
        locations = self.inputs.locate_labels(labels)
        for label, (document_index, pair_index, relation_index) in zip(labels, locations, strict=True):
            if document_index >= 0:
                value = np.nan if label["value"] is None else 2 * label["value"] - 1
                self.labels[document_index][pair_index, relation_index] = value
            elif label["split"] == "validation" and label["relation"] in self.inputs.context.schema:
                # A labelled document that the corpus lacks gets a new index.
                document_index = document_indices.setdefault(label["key"], len(document_indices))
                self.unreachable_labels.append((document_index, label["relation"]))

    def _check_positive_labels(self, split: str, document_indices: np.ndarray) -> None:
        positive_count = sum(int((self.labels[index] == 1).sum()) for index in document_indices)
        if not positive_count:
            raise RemapError(
                f"no {split} label has both its concepts mentioned in its document. Check that labels and "
                "mentions use the same ids, and check any head_types and tail_types under [relations]."
            )
        logger.info("%s %s labels have both their concepts mentioned.", f"{positive_count:,}", split)


def prepare_document_dataset(
    project: Project, artifacts: Mapping[str, Artifact], device: Device
) -> tuple[Any, DocumentDataset]:
    """Load the pre-trained transformer and the dataset.

    The dataset's settings have `relations` and `documents.labelled_share` resolved from the examples.
    """
    examples = artifacts["examples"]
    settings = _resolve_settings(project.settings, examples)
    transformer, tokenizer = load_pretrained(settings.model.encoder, project.root, device)
    edges = examples.read("edges")
    context = DocumentModelContext(
        settings=settings,
        tokenizer=tokenizer,
        max_position_embeddings=transformer.config.max_position_embeddings,
        types=_list_training_types(examples),
        nodes=sorted({*pc.unique(edges["head"]).to_pylist(), *pc.unique(edges["tail"]).to_pylist()}),
        relations=sorted(pc.unique(edges["relation"]).to_pylist()),
        edges=edges,
    )
    return transformer, DocumentDataset(context, examples, device)


def _resolve_settings(settings: Settings, examples: Artifact) -> Settings:
    labelled_fraction = settings.documents.labelled_share
    if labelled_fraction == "auto":
        has_partial_labels = examples.read_metadata(ExamplesMetadata).has_partial_labels
        labelled_fraction = PARTIAL_LABEL_FRACTION if has_partial_labels else 1.0
    if labelled_fraction < 1:
        logger.info(
            "Labels are assumed to list %.0f%% of the true relations. "
            "If they list all, set documents.labelled_share = 1.",
            100 * labelled_fraction,
        )
    return replace(
        settings,
        relations=read_relations(examples),
        documents=replace(settings.documents, labelled_share=labelled_fraction),
    )


def _list_training_types(examples: Artifact) -> list[str]:
    """Return the distinct primary types of the training documents' mentions, sorted."""
    documents = examples.read("examples", ["mentions", "split"]).filter(pc.field("split") == "train")
    mention_types = pc.unique(pc.struct_field(pc.list_flatten(documents["mentions"]), "type"))
    return sorted(set(map(get_primary_type, mention_types.to_pylist())))
