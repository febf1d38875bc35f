"""The document level's positive-unlabelled loss."""

import torch
import torch.nn.functional as F
from torch import Tensor

from remapcli.levels.document.model.inputs import DocumentBatch
from remapcli.levels.document.model.network import DocumentNetwork


def compute_positive_unlabelled_loss(logits: Tensor, labels: Tensor, labelled_fraction: float) -> Tensor:
    """Return each pair's negative log-likelihood, if a true relation is labelled with `labelled_fraction`.

    The loss of an unlabelled relation is at most -log(1 - labelled_fraction), however high its logit. With a
    fraction of 1, this is binary cross-entropy.

    Args:
        labels: [pairs, relations]: 1 is true, 0 is unlabelled, -1 is known to be false, and NaN is ignored.
    """
    # With p = sigmoid(logit) and c = labelled_fraction: -log(p) if true, -log(1 - p) if false, and
    # -log(1 - c * p) if unlabelled.
    log_unlabelled_probability = torch.where(labels < 0, 0, 1 - labelled_fraction).log()
    losses = F.softplus(logits) - torch.where(
        labels > 0, logits, F.softplus(logits + log_unlabelled_probability)
    )
    return (losses * ~labels.isnan()).sum(1)


def compute_document_loss(network: DocumentNetwork, batch: DocumentBatch, labels: Tensor) -> Tensor:
    """Return the loss summed over the views and pairs of `batch`, and averaged over its documents."""
    settings = batch.inputs.context.settings.documents
    labelled_fraction = 1.0 if settings.loss == "cross_entropy" else float(settings.labelled_share)
    logits = network(batch)
    view_losses = [
        compute_positive_unlabelled_loss(logits[view], labels, labelled_fraction).sum()
        for view in batch.views
    ]
    return torch.stack(view_losses).sum() / len(batch.document_indices)
