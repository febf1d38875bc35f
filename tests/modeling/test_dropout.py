import pytest
import torch

from remapcli.modeling.dropout import apply_dropout


@pytest.mark.parametrize("rate", [0.1, 0.5])
def test_apply_dropout_zeroes_at_rate_and_preserves_mean(rate):
    torch.manual_seed(0)
    outputs = apply_dropout(torch.ones(40_001, 4), rate)
    assert (outputs == 0).float().mean(0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert outputs.mean().item() == pytest.approx(1, abs=0.01)
