"""Dropout that is cheap on a CPU, where torch's random number generation takes a quarter of a step."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

_INT16_VALUE_COUNT = 2**16


def apply_dropout(values: Tensor, rate: float) -> Tensor:
    """Zero each element with probability `rate`, and scale the others by 1 / (1 - rate)."""
    if not rate:
        return values
    if not values.is_cpu:
        return F.dropout(values, rate)
    # Each random int64 supplies the int16 samples of four elements.
    random_bits = torch.empty(math.ceil(values.numel() / 4), dtype=torch.int64).random_(-(2**63), None)
    samples = random_bits.view(torch.int16)[: values.numel()].view(values.shape)
    threshold = min(round(rate * _INT16_VALUE_COUNT), _INT16_VALUE_COUNT - 1) - _INT16_VALUE_COUNT // 2
    keep_mask = samples.ge_(threshold)
    return (values * keep_mask.to(values.dtype)).mul_(1 / (1 - rate))
