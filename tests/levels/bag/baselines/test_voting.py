import pytest
import torch

from remapcli.levels.bag.baselines.voting import aggregate_votes


def test_each_sentence_votes_for_most_probable_relation_or_none():
    probabilities = torch.tensor([[0.9, 0.8], [0.2, 0.6], [0.1, 0.1], [0.6, 0.0], [0.3, 0.3]])
    bag_indices = torch.tensor([0, 0, 0, 0, 1])
    vote_fractions = aggregate_votes(probabilities, bag_indices, 2).sigmoid()
    assert vote_fractions.flatten().tolist() == pytest.approx([0.5, 0.25, 0, 0], abs=0.011)
