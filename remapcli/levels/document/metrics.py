"""Metrics for document-level relations, as in the neighbourhood paper's Table 3."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from remapcli.core.relations import Schema
from remapcli.evaluation.metrics import Metrics, compute_group_metrics, group_relation_indices

MACRO_AVERAGED_METRICS = ("accuracy", "precision", "recall", "f1", "average_precision")


@dataclass(frozen=True)
class ScoredCandidates:
    """One row for each candidate pair, then one with zero scores for each true label without a candidate."""

    document_indices: np.ndarray  # [rows]
    labels: np.ndarray  # [rows, relations]
    scores: np.ndarray  # [rows, relations]

    @classmethod
    def from_candidates(
        cls,
        document_indices: np.ndarray,
        labels: np.ndarray,
        scores: np.ndarray,
        unreachable_labels: Sequence[tuple[int, str]],
        schema: Schema,
    ) -> ScoredCandidates:
        """Append a row for each of `unreachable_labels`, which are a document index and a relation."""
        unreachable_documents = [document_index for document_index, _ in unreachable_labels]
        relation_indices = [schema.get_index(relation) or 0 for _, relation in unreachable_labels]
        one_hot_labels = np.eye(len(schema), dtype=bool)[relation_indices]
        return cls(
            np.append(document_indices, unreachable_documents).astype(int),
            np.concatenate([labels, one_hot_labels]),
            np.concatenate([scores, np.zeros(one_hot_labels.shape)]),
        )

    def compute_metrics(
        self, threshold: float, schema: Schema, relation_indices: Collection[int] | None = None
    ) -> dict[str, Metrics]:
        """Return the metrics "micro", "macro" and those of each relation.

        The macro average covers the relations that have a true label.

        Args:
            relation_indices: The directed relations to evaluate. By default, all are evaluated.
        """
        groups = group_relation_indices(schema, relation_indices, by_relation=True)
        relation_metrics = compute_group_metrics(self.labels, self.scores, threshold, groups)
        micro = relation_metrics.pop("micro")
        supported_metrics = [metrics for metrics in relation_metrics.values() if metrics["support"]]
        macro = {
            name: float(np.mean([metrics[name] for metrics in supported_metrics] or 0))
            for name in MACRO_AVERAGED_METRICS
        }
        return {"micro": micro, "macro": {**macro, "support": micro["support"]}, **relation_metrics}
