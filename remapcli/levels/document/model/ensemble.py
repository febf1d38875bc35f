"""The document model's ensemble of a network and boosted trees."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from torch import Tensor

from remapcli.levels.document.model.inputs import DocumentBatch, DocumentInputs, DocumentModelContext
from remapcli.levels.document.model.network import DocumentNetwork
from remapcli.levels.document.model.trees import DocumentTrees
from remapcli.modeling.blend import MemberLogits, compute_probabilities
from remapcli.modeling.metadata import Blend


def blend_logits(blends: Mapping[str, Blend], member_logits: MemberLogits) -> dict[str, np.ndarray]:
    """Return the probabilities of each view. Without a graph, "fused" equals "text"."""
    probabilities = compute_probabilities(blends, member_logits)
    if "fused" in probabilities:
        return probabilities
    return {**probabilities, "fused": probabilities["text"]}


@dataclass(frozen=True)
class DocumentEnsemble:
    """A trained document model, whose members are scored on the same batches."""

    context: DocumentModelContext
    network: DocumentNetwork
    trees: DocumentTrees | None

    def iter_scored_batches(
        self, inputs: DocumentInputs, document_indices: np.ndarray
    ) -> Iterator[tuple[DocumentBatch, MemberLogits, Tensor]]:
        """Yield each batch, the members' logits for it, and the network's outputs for its mention pairs."""
        for batch, logits, mention_pair_outputs in self.network.iter_scored_batches(inputs, document_indices):
            assert mention_pair_outputs is not None
            member_logits = {"network": logits}
            if self.trees:
                member_logits["trees"] = {"text": self.trees.compute_logits(batch)}
            yield batch, member_logits, mention_pair_outputs

    def compute_logits(self, inputs: DocumentInputs, document_indices: np.ndarray) -> MemberLogits:
        """Return logits [pairs, relations] for each member and view, with the pairs in document order."""
        batch_logits = [logits for _, logits, _ in self.iter_scored_batches(inputs, document_indices)]
        empty_logits = np.zeros((0, len(self.context.schema)))
        member_views = {"network": self.network.views}
        if self.trees:
            member_views["trees"] = ("text",)
        return {
            member: {
                view: np.concatenate([empty_logits, *(logits[member][view] for logits in batch_logits)])
                for view in views
            }
            for member, views in member_views.items()
        }
