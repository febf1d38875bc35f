import numpy as np
import pytest
import torch

from remapcli.levels.bag.losses import compute_cross_entropy
from remapcli.levels.document.losses import compute_positive_unlabelled_loss


def test_positive_unlabelled_loss_equals_cross_entropy_for_complete_labels():
    logits = torch.tensor([[-2.0, 0.5, 30.0, 1.0]])
    labels = torch.tensor([[1, 0, 0, torch.nan]])
    torch.testing.assert_close(
        compute_positive_unlabelled_loss(logits, labels, 1.0), compute_cross_entropy(logits, labels)
    )


def test_positive_unlabelled_loss_is_bounded_unless_label_is_rejected():
    logits = torch.tensor([[30.0]])
    unlabelled_loss = compute_positive_unlabelled_loss(logits, torch.zeros(1, 1), 0.75)
    rejected_loss = compute_positive_unlabelled_loss(logits, -torch.ones(1, 1), 0.75)
    assert unlabelled_loss.item() == pytest.approx(-np.log(0.25), abs=1e-4)
    assert rejected_loss.item() == pytest.approx(30)
