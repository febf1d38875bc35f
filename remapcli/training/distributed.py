"""Data-parallel training under torchrun. Each rank takes a slice of every batch, and only rank 0 writes."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

from remapcli.core.logging import logger

FULL_BATCH = slice(0, None)
COLLECTIVE_TIMEOUT = timedelta(days=1)  # The other ranks wait while rank 0 builds the artifacts.


@contextmanager
def init_process_group() -> Iterator[None]:
    """Join torchrun's process group for the duration of the context. Ranks above 0 log only errors."""
    backend = "gloo"
    if torch.cuda.is_available():
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        backend = "cpu:gloo,cuda:nccl"
    dist.init_process_group(backend, timeout=COLLECTIVE_TIMEOUT)
    if get_rank() != 0:
        logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        dist.destroy_process_group()


def get_rank() -> int:
    """Return this process's rank, which is 0 without a process group."""
    return dist.get_rank() if dist.is_initialized() else 0


def get_rank_slice(batch_size: int) -> slice:
    """Return this rank's slice of a batch. It may be empty if `batch_size` is less than the world size."""
    world_size = dist.get_world_size() if dist.is_initialized() else 1
    rank = get_rank()
    return slice(math.ceil(batch_size * rank / world_size), math.ceil(batch_size * (rank + 1) / world_size))


def all_reduce_sum(tensors: Sequence[Tensor]) -> None:
    """Sum each tensor over the ranks, in place, with one collective operation."""
    if not dist.is_initialized():
        return
    buffer = torch.cat([tensor.flatten() for tensor in tensors])
    dist.all_reduce(buffer)
    for tensor, total in zip(tensors, buffer.split([tensor.numel() for tensor in tensors]), strict=True):
        tensor.copy_(total.view_as(tensor))


def broadcast_scalar(value: float) -> float:
    """Return rank 0's `value` on every rank, once all ranks have called this function."""
    tensor = torch.tensor(value if get_rank() == 0 else 0.0, dtype=torch.float64)
    all_reduce_sum([tensor])
    return tensor.item()


def wait_for_ranks() -> None:
    """Block until all ranks have called this function."""
    broadcast_scalar(0)
