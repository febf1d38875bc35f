"""The training loop, which runs one phase of any network."""

import math
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from torch import Tensor

from remapcli.core.errors import RemapError
from remapcli.core.logging import logger, track_progress
from remapcli.core.settings import PhaseSettings, Settings
from remapcli.modeling.base import TrainableModule
from remapcli.modeling.metadata import EpochResult
from remapcli.training import distributed
from remapcli.training.checkpoint import StateDict, TrainerState, load_checkpoint, save_checkpoint
from remapcli.training.distributed import FULL_BATCH

WARMUP_FRACTION = 0.1  # of the linear schedule
DECAY_PER_EPOCH = 0.9  # of the step schedule
MAX_GRADIENT_NORM = 5.0

LossFunction = Callable[..., Tensor]  # takes a network, a batch and the batch's labels


class TrainingDataset(Protocol):
    """The examples of either model level, as `Trainer` reads them."""

    @property
    def settings(self) -> Settings:
        """The settings that the model is trained with."""

    def sample_batches(self, epoch: int, batch_size: int, rng: np.random.Generator, /) -> list[np.ndarray]:
        """Return the example indices of each of the epoch's batches."""

    def collate_batch(
        self,
        indices: np.ndarray,
        views: Sequence[str],
        rng: np.random.Generator,
        rank_slice: slice = FULL_BATCH,
        /,
    ) -> tuple[Any, Tensor]:
        """Return the batch and the labels of the examples `indices[rank_slice]`."""

    def compute_validation_score(self, model: Any, views: Sequence[str], /) -> float:
        """Return the average precision on the validation examples."""


class _StepInputs(NamedTuple):
    batch: Any
    labels: Tensor
    batch_fraction: float  # this rank's fraction of the whole batch
    torch_seed: int


def create_optimizer(model: TrainableModule, views: Sequence[str], phase: PhaseSettings) -> torch.optim.Adam:
    """Create the optimizer for the parameters of `views`, and allocate their gradients."""
    parameters_by_rate: dict[float, list[Tensor]] = {}
    for name, parameter in model.get_view_parameters(views).items():
        # Gradients stay allocated, so the word embeddings' sparse gradient is added in place.
        parameter.grad = torch.zeros_like(parameter)
        rate = phase.encoder_learning_rate if ".transformer." in name else phase.learning_rate
        parameters_by_rate.setdefault(rate, []).append(parameter)
    groups = [
        {"params": parameters, "lr": rate, "peak_lr": rate} for rate, parameters in parameters_by_rate.items()
    ]
    return torch.optim.Adam(groups, weight_decay=phase.weight_decay, fused=True)


def compute_learning_rate_factor(phase: PhaseSettings, epoch: int, step: int, steps_per_epoch: int) -> float:
    """Compute the schedule's multiplier of the peak learning rate."""
    if phase.schedule == "step":
        return DECAY_PER_EPOCH**epoch
    progress = (epoch * steps_per_epoch + step + 0.5) / (phase.epochs * steps_per_epoch)
    return min(progress / WARMUP_FRACTION, (1 - progress) / (1 - WARMUP_FRACTION))


def take_step(
    model: TrainableModule,
    optimizer: torch.optim.Optimizer,
    batch: Any,
    labels: Tensor,
    loss: LossFunction,
    batch_fraction: float = 1,
) -> Tensor:
    """Update the parameters from one batch, and return the loss summed over the ranks.

    `batch_fraction` is the fraction of the whole batch that `batch` holds on this rank.
    """
    loss_value = labels.new_zeros(())
    if batch_fraction:
        with batch.inputs.device.autocast():
            loss_value = loss(model, batch, labels) * batch_fraction
        loss_value.backward()
        loss_value = loss_value.detach()
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    distributed.all_reduce_sum([loss_value, *(parameter.grad for parameter in parameters)])
    torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM, foreach=True)
    optimizer.step()
    optimizer.zero_grad(set_to_none=False)
    return loss_value


class Trainer:
    """Trains the parameters of `views` for one phase, resuming from the checkpoint if there is one.

    The checkpoint of a finished phase holds its best epoch's weights, so fitting it again only loads them.
    """

    def __init__(
        self,
        model: TrainableModule,
        dataset: TrainingDataset,
        name: str,
        views: Sequence[str],
        phase: PhaseSettings,
        checkpoint_path: Path,
        loss: LossFunction,
    ) -> None:
        self.model = model
        self.dataset = dataset
        self.name = name
        self.views = views
        self.phase = phase
        self.checkpoint_path = checkpoint_path
        self.loss = loss
        self.settings = dataset.settings
        self.optimizer = create_optimizer(model, views, phase)
        self.state, saved_groups = load_checkpoint(checkpoint_path)
        self._best_weights: StateDict = saved_groups.get("best", {})
        self._last_save_time = time.monotonic()
        self._last_timer_update = self._last_save_time
        if "model" in saved_groups:
            self._load_weights(saved_groups["model"])
            self._load_optimizer_state(saved_groups["optimizer"])
            logger.info(
                "Resuming from a checkpoint: %s phase, epoch %d, step %d.",
                name,
                self.state.epoch + 1,
                self.state.step + 1,
            )
        elif saved_groups:
            logger.info("Resuming from a checkpoint: the %s phase is finished.", name)

    def fit(self) -> list[EpochResult]:
        """Train until the last epoch or an early stop, and restore the best epoch's weights."""
        while not self._is_finished():
            step_count = self._run_epoch()
            self._finish_epoch(step_count)
        self._load_weights(self._best_weights)
        self.model.zero_grad()
        return self.state.history

    def run_steps(self, batches: Sequence[np.ndarray]) -> None:
        """Train on the current epoch's `batches` of example indices, starting at `state.step`.

        Raises:
            RemapError: If the loss is not finite.
        """
        state = self.state
        self.model.train()
        losses: list[Tensor] = []  # They stay on the device, so that a step does not synchronize with it.
        description = f"{self.name} epoch {state.epoch + 1}/{self.phase.epochs}"
        steps = (self._prepare_step(step, batches[step]) for step in range(state.step, len(batches)))
        for inputs in track_progress(
            steps, description, initial=state.step, total=len(batches), unit=" steps"
        ):
            torch.manual_seed(inputs.torch_seed)
            factor = compute_learning_rate_factor(self.phase, state.epoch, state.step, len(batches))
            for group in self.optimizer.param_groups:
                group["lr"] = group["peak_lr"] * factor
            losses.append(
                take_step(
                    self.model, self.optimizer, inputs.batch, inputs.labels, self.loss, inputs.batch_fraction
                )
            )
            state.step += 1
            is_save_due = time.monotonic() - self._last_save_time >= self.settings.train.checkpoint_seconds
            if is_save_due or state.step == len(batches):
                state.loss = sum(torch.stack(losses).tolist(), state.loss)
                losses.clear()
                if not math.isfinite(state.loss):
                    raise RemapError(
                        f"the loss is not finite in {description}. "
                        f"Lower the learning rates under [train.{self.name}]."
                    )
            if is_save_due:
                self._save_checkpoint()

    def _run_epoch(self) -> int:
        """Run the remaining steps of the current epoch, and return the epoch's step count."""
        rng = np.random.default_rng(self._get_epoch_seed())
        batches = self.dataset.sample_batches(self.state.epoch, self.phase.batch_size, rng)
        self.run_steps(batches)
        return len(batches)

    def _get_epoch_seed(self) -> list[int]:
        return [self.settings.train.seed, zlib.crc32(self.name.encode()), self.state.epoch]

    def _prepare_step(self, step: int, indices: np.ndarray) -> _StepInputs:
        """Collate this rank's slice of a batch, with random draws that depend only on the step."""
        rng = np.random.default_rng([*self._get_epoch_seed(), step + 1])
        torch_seed = int(rng.integers(2**63)) ^ distributed.get_rank()
        rank_slice = distributed.get_rank_slice(len(indices))
        batch_fraction = len(indices[rank_slice]) / len(indices)
        if not batch_fraction:  # A rank with an empty slice must still contribute its zero gradients.
            rank_slice = slice(0, 1)
        batch, labels = self.dataset.collate_batch(indices, self.views, rng, rank_slice)
        return _StepInputs(batch, labels, batch_fraction, torch_seed)

    def _finish_epoch(self, step_count: int) -> None:
        """Validate on rank 0, record the epoch's result, and save a checkpoint."""
        score = 0.0
        if distributed.get_rank() == 0:
            score = self.dataset.compute_validation_score(self.model, self.views)
        score = distributed.broadcast_scalar(score)
        self._update_timer()
        state = self.state
        result = EpochResult(
            self.name, state.epoch + 1, state.loss / step_count, score, round(state.seconds, 1)
        )
        self.state = TrainerState(result.epoch, history=[*state.history, result])
        if self._count_epochs_since_best() == 0:
            self._best_weights = self._copy_weights()
        logger.info(
            "%s epoch %d/%d: loss %.3f, validation average precision %.3f, %.0f s",
            self.name,
            result.epoch,
            self.phase.epochs,
            result.loss,
            score,
            result.seconds,
        )
        self._save_checkpoint()

    def _is_finished(self) -> bool:
        return self.state.epoch >= self.phase.epochs or self._count_epochs_since_best() >= self.phase.patience

    def _count_epochs_since_best(self) -> int:
        """Count the epochs after the best one. Of tied epochs, the latest is the best."""
        scores = [result.average_precision for result in self.state.history]
        return int(np.argmax(scores[::-1])) if scores else 0

    def _update_timer(self) -> None:
        now = time.monotonic()
        self.state.seconds += now - self._last_timer_update
        self._last_timer_update = now

    def _copy_weights(self) -> StateDict:
        parameters = self.model.get_view_parameters(self.views)
        return {name: value.detach().to("cpu", copy=True).contiguous() for name, value in parameters.items()}

    def _load_weights(self, weights: StateDict) -> None:
        parameters = self.model.get_view_parameters(self.views)
        for name, value in weights.items():
            parameters[name].data.copy_(value)

    def _flatten_optimizer_state(self) -> StateDict:
        return {
            f"{parameter_index}/{key}": value.cpu()
            for parameter_index, parameter_state in self.optimizer.state_dict()["state"].items()
            for key, value in parameter_state.items()
        }

    def _load_optimizer_state(self, flat_state: StateDict) -> None:
        state: dict[int, StateDict] = {}
        for name, value in flat_state.items():
            parameter_index, key = name.split("/")
            state.setdefault(int(parameter_index), {})[key] = value
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})

    def _save_checkpoint(self) -> None:
        self._update_timer()
        if distributed.get_rank() == 0:
            groups = {"best": self._best_weights}
            if not self._is_finished():
                groups["optimizer"] = self._flatten_optimizer_state()
                groups["model"] = self._copy_weights()
            save_checkpoint(self.checkpoint_path, self.state, **groups)
        self._last_save_time = time.monotonic()
