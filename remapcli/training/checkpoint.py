"""Checkpoints: one safetensors file per phase, replaced atomically.

No random state is stored, because every step derives its seed from its epoch and its index.
"""

from pathlib import Path

import msgspec
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from remapcli.core.errors import RemapError
from remapcli.core.files import write_atomically
from remapcli.modeling.metadata import EpochResult

StateDict = dict[str, Tensor]

_STATE_METADATA_KEY = "position"


class TrainerState(msgspec.Struct):
    """The next step of a phase, and the results so far."""

    epoch: int = 0
    step: int = 0
    loss: float = 0.0  # summed over the current epoch's steps
    seconds: float = 0.0  # spent on the current epoch
    history: list[EpochResult] = msgspec.field(default_factory=list)


def save_checkpoint(path: Path, state: TrainerState, **groups: StateDict) -> None:
    """Write `state` and the named groups of tensors to `path`."""
    tensors = {
        f"{group_name}/{name}": tensor
        for group_name, group in groups.items()
        for name, tensor in group.items()
    }
    with write_atomically(path) as temporary_path:
        save_file(tensors, temporary_path, {_STATE_METADATA_KEY: msgspec.json.encode(state).decode()})


def load_checkpoint(path: Path) -> tuple[TrainerState, dict[str, StateDict]]:
    """Read what `save_checkpoint` wrote. If `path` does not exist, return the initial state and no groups."""
    groups: dict[str, StateDict] = {}
    if not path.exists():
        return TrainerState(), groups
    try:
        with safe_open(path, "pt") as file:
            for key in file.keys():  # noqa: SIM118
                group_name, name = key.split("/", 1)
                groups.setdefault(group_name, {})[name] = file.get_tensor(key).clone()
            return msgspec.json.decode(file.metadata()[_STATE_METADATA_KEY], type=TrainerState), groups
    except (SafetensorError, msgspec.DecodeError) as error:
        raise RemapError(f"{path} is corrupt ({error}). Delete it to train from the start.") from None
