"""Majority voting over the sentences of each bag."""

import torch
from torch import Tensor

TIE_BREAK_WEIGHT = 0.01


def aggregate_votes(probabilities: Tensor, bag_indices: Tensor, pair_count: int) -> Tensor:
    """Return the logit [pairs, relations] of each relation's fraction of the votes.

    A sentence votes for its most probable relation, unless having no relation is at least as probable. The
    mean probability breaks ties.

    Args:
        probabilities: [sentences, relations].
        bag_indices: [sentences], the index of each sentence's pair.
    """
    max_probabilities = probabilities.amax(1, keepdim=True)
    no_relation_probabilities = (1 - probabilities).prod(1, keepdim=True)
    votes = (probabilities == max_probabilities) & (max_probabilities > no_relation_probabilities)
    soft_votes = torch.lerp(votes.to(probabilities.dtype), probabilities, TIE_BREAK_WEIGHT)
    totals = soft_votes.new_zeros(pair_count, soft_votes.shape[1]).index_add(0, bag_indices, soft_votes)
    bag_sizes = bag_indices.bincount(minlength=pair_count).clamp(min=1)
    return (totals / bag_sizes[:, None]).logit(eps=1e-6)
