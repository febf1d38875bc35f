"""The losses of the REMAP paper. Logits and labels are [pairs, relations]."""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor

from remapcli.core.columns import SIDES
from remapcli.core.settings import TrainSettings
from remapcli.levels.bag.model.inputs import PairBatch
from remapcli.levels.bag.model.network import BagNetwork


def compute_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return each pair's binary cross-entropy, ignoring labels that are NaN.

    These are equations 10, 11 and 17, with the minus sign that the paper omits.
    """
    label_weights = ~labels.isnan() * 1.0
    losses = F.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), label_weights, reduction="none")
    return losses.sum(1)


def compute_kl_divergence(first_logits: Tensor, second_logits: Tensor) -> Tensor:
    """Return each pair's Σ second · log(second / first): equation 13, with its order of arguments.

    As in equations 12 and 16, each distribution is a softmax of probabilities, not of logits.
    """
    log_first = first_logits.sigmoid().log_softmax(1)
    log_second = second_logits.sigmoid().log_softmax(1)
    return (log_second.exp() * (log_second - log_first)).sum(1)


def select_best_logits(text_logits: Tensor, graph_logits: Tensor, labels: Tensor) -> Tensor:
    """Return the larger logit for a positive label and the smaller for a negative one (equation 15)."""
    return torch.where(
        labels > 0, torch.maximum(text_logits, graph_logits), torch.minimum(text_logits, graph_logits)
    )


def compute_alignment_loss(
    text_logits: Tensor, graph_logits: Tensor, labels: Tensor, settings: TrainSettings
) -> Tensor:
    """Return the term that variant M (equation 14) or B (equation 18) adds to each pair's loss."""
    if settings.variant == "M":
        text_divergence = compute_kl_divergence(text_logits, graph_logits)
        graph_divergence = compute_kl_divergence(graph_logits, text_logits)
        return settings.divergence_weight * (text_divergence + graph_divergence)
    best_logits = select_best_logits(text_logits, graph_logits, labels)
    text_divergence = compute_kl_divergence(best_logits, text_logits)
    graph_divergence = compute_kl_divergence(best_logits, graph_logits)
    divergence = text_divergence + graph_divergence
    best_loss = compute_cross_entropy(best_logits, labels)
    return settings.best_weight * best_loss + settings.divergence_weight * divergence


def compute_total_loss(
    logits: Mapping[str, Tensor], has_evidence: Mapping[str, Tensor], labels: Tensor, settings: TrainSettings
) -> Tensor:
    """Return the mean loss of a batch.

    Args:
        logits: By view.
        has_evidence: A mask [pairs] for each view. A pair adds nothing to a term whose evidence it lacks.
    """
    terms = [compute_cross_entropy(logits[view], labels) * has_evidence[view] for view in logits]
    if tuple(logits) == SIDES and settings.variant != "plain":
        alignment_loss = compute_alignment_loss(logits["text"], logits["graph"], labels, settings)
        is_complete = has_evidence["text"] & has_evidence["graph"] & ~labels.isnan().any(1)
        terms.append(alignment_loss * is_complete)
    return torch.stack(terms).sum() / len(labels)


def compute_bag_loss(network: BagNetwork, batch: PairBatch, labels: Tensor) -> Tensor:
    """Run `network` on `batch` and return the mean loss."""
    has_evidence = {view: batch.has_evidence(view) for view in batch.views}
    return compute_total_loss(network(batch), has_evidence, labels, batch.inputs.context.settings.train)
