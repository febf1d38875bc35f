"""The base class of the bag level's neural networks, with batched inference."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from remapcli.core.logging import track_progress
from remapcli.levels.bag.model.inputs import ModelContext, PairBatch, PairInputs
from remapcli.modeling.base import TrainableModule, ViewLogits
from remapcli.modeling.parallel import map_in_threads

MAX_BATCH_PAIRS = 512
MAX_BATCH_SENTENCES = 1024  # A larger bag is not split.


class BagNetwork(TrainableModule):
    """A network whose `forward` maps a `PairBatch` to logits [pairs, relations] for each of its views."""

    views: tuple[str, ...]
    allows_one_sided = False  # whether it can score a pair in which only one concept has edges
    inverse_indices: Tensor

    def __init__(self, context: ModelContext) -> None:
        super().__init__()
        inverse_indices = torch.tensor(context.schema.inverse_indices)
        self.register_buffer("inverse_indices", inverse_indices, persistent=False)

    def symmetrize_logits(self, logits: Tensor) -> Tensor:
        """Average [pairs, 2 directions, relations] over the directions, so a pair's order has no effect."""
        return (logits[:, 0] + logits[:, 1].index_select(1, self.inverse_indices)) / 2

    def score_pairs(self, scorer: nn.Module, head_vectors: Tensor, tail_vectors: Tensor) -> Tensor:
        """Apply `scorer` to both directions in float32, and return symmetrized logits.

        Args:
            head_vectors: [pairs, 2 concepts, size], each concept in the role of head.
            tail_vectors: The same shape, each concept in the role of tail.
        """
        with torch.autocast(head_vectors.device.type, enabled=False):
            logits = scorer(head_vectors.flatten(0, 1).float(), tail_vectors.flip(1).flatten(0, 1).float())
            return self.symmetrize_logits(logits.unflatten(0, (-1, 2)))

    def compute_logits(
        self, inputs: PairInputs, rows: np.ndarray, views: Sequence[str] = (), *, max_sentences: int = 0
    ) -> ViewLogits:
        """Return logits [rows, relations] for `views`, all by default. See `run_inference`."""
        return self.run_inference(self, inputs, rows, views or self.views, max_sentences)

    def run_inference(
        self,
        forward: Callable[[PairBatch], dict[str, Tensor]],
        inputs: PairInputs,
        rows: np.ndarray,
        views: Sequence[str],
        max_sentences: int = 0,
    ) -> dict[str, np.ndarray]:
        """Run `forward` on batches of `rows` in evaluation mode, and concatenate its outputs.

        A view's output is NaN for a pair that lacks its evidence.

        Args:
            max_sentences: The size of a fixed-seed sample of each bag, or 0 to use every sentence.
        """
        self.eval()
        sentence_counts = np.minimum(inputs.bag_sizes[rows], max_sentences or np.inf) * ("text" in views)
        batches = _split_into_batches(rows, sentence_counts)

        def run_batch(batch_rows: np.ndarray) -> dict[str, np.ndarray]:
            rng = np.random.default_rng(0) if max_sentences else None
            with torch.no_grad(), inputs.device.autocast():
                tensors = forward(PairBatch(inputs, batch_rows, views, rng, max_sentences))
            return {name: tensor.float().cpu().numpy() for name, tensor in tensors.items()}

        results = map_in_threads(run_batch, batches, on_cpu=inputs.device.is_cpu)
        batch_outputs = list(track_progress(results, "scoring", total=len(batches), unit=" batches"))
        names = list(batch_outputs[0]) if batch_outputs else views
        # This sets the shape when there are no rows, and promotes the outputs to float64.
        empty = np.zeros((0, len(self.inverse_indices)))
        outputs = {
            name: np.concatenate([empty, *(output[name] for output in batch_outputs)]) for name in names
        }
        for view in views:
            outputs[view][~inputs.has_evidence(rows, view, one_sided=self.allows_one_sided)] = np.nan
        return outputs


def _split_into_batches(rows: np.ndarray, sentence_counts: np.ndarray) -> list[np.ndarray]:
    """Split `rows` in order, so that each batch is bounded in both sentences and pairs."""
    if not len(rows):
        return []
    costs = np.maximum(sentence_counts, MAX_BATCH_SENTENCES // MAX_BATCH_PAIRS)
    batch_indices = np.cumsum(costs) // MAX_BATCH_SENTENCES
    return np.split(rows, np.flatnonzero(np.diff(batch_indices)) + 1)
