"""A saved document-level model."""

from functools import cached_property
from typing import TYPE_CHECKING, override

from remapcli.prediction.saved_model import SavedModel

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from remapcli.levels.document.model.ensemble import DocumentEnsemble


class DocumentSavedModel(SavedModel):
    """A model directory that holds a `DocumentEnsemble`."""

    @cached_property
    def ensemble(self) -> DocumentEnsemble:
        """The ensemble, loaded on first use."""
        from remapcli.levels.document.model.serialization import load_document_ensemble

        return load_document_ensemble(self.directory, self.metadata, self.device)

    @cached_property
    def training_text_hashes(self) -> pl.Series:
        """The text hashes of the training documents."""
        import polars as pl

        return pl.DataFrame(self.read_table("documents")).filter(split="train")["digest"]

    @cached_property
    def quantile_map(self) -> tuple[np.ndarray, np.ndarray]:
        """Matching quantiles of the logits of unlabelled pairs, in training and in unseen documents."""
        table = self.read_table("lift")
        return table["trained"].to_numpy(), table["unseen"].to_numpy()

    @property
    def has_partial_labels(self) -> bool:
        """Whether the training labels were assumed to list only some of the true relations."""
        return self.settings.documents.labelled_share != 1

    @override
    def get_precision_targets(self) -> np.ndarray:
        return self.held_out.probabilities if self.has_partial_labels else self.held_out.labels

    @override
    def describe_probability(self) -> str:
        description = "A probability is the chance that the edge's best document states it."
        if not self.has_partial_labels:
            return description
        labelled_fraction = float(self.settings.documents.labelled_share)
        return (
            f"{description} Your labels are taken to list {labelled_fraction:.0%} of that, "
            "so the plots below understate precision."
        )
