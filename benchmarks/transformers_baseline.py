"""The baseline for training on a CPU: transformers' own model, batched by length, at remap's precision.

It runs in a separate process, with torch's default caches: `transformers_baseline.py BATCHES_FILE`.
"""

import sys
from itertools import product

import torch
import torch.nn.functional as F
from common import time_call
from torch import nn
from transformers import AutoModel
from transformers.utils import logging

TRIAL_STEPS = 3
ATTENTION_IMPLEMENTATIONS = ("sdpa", "eager")
GROUP_SIZES = (4, 8, 16, 32)  # the number of sentences that are padded together
DEFAULT_CONFIGURATION = ("sdpa", 32)


class TransformersBaseline(nn.Module):
    """A transformer with entity markers, attention over each bag, and a linear classifier."""

    def __init__(self, implementation, group_size, *, encoder, marker_count, relation_count, dropout, bf16):
        super().__init__()
        self.group_size = group_size
        self.bf16 = bf16
        self.transformer = AutoModel.from_pretrained(encoder, attn_implementation=implementation).train(
            dropout
        )
        self.vocabulary_size = self.transformer.config.vocab_size
        self.transformer.resize_token_embeddings(self.vocabulary_size + marker_count, mean_resizing=False)
        hidden_size = self.transformer.config.hidden_size
        self.attention = nn.Linear(2 * hidden_size, 1)
        self.classifier = nn.Linear(2 * hidden_size, relation_count)
        self.optimizer = torch.optim.Adam(self.parameters(), lr=1e-4, fused=True)

    def take_step(self, token_ids, mask, marker_positions, pair_indices, labels):
        """Train on sentences that are sorted by length, truncating each group to its longest sentence."""
        token_ids = torch.where(token_ids < 0, self.vocabulary_size - 1 - token_ids, token_ids)
        outputs = []
        with torch.autocast("cpu", torch.bfloat16, self.bf16):
            for start in range(0, len(token_ids), self.group_size):
                group = slice(start, start + self.group_size)
                length = mask[group].sum(1).max()
                states = self.transformer(token_ids[group, :length], attention_mask=mask[group, :length])[0]
                marker_states = states[torch.arange(len(states))[:, None], marker_positions[group]]
                outputs.append(marker_states.flatten(1).float())
        vectors = torch.cat(outputs)
        is_in_bag = pair_indices == torch.arange(len(labels))[:, None]
        weights = torch.where(is_in_bag, self.attention(vectors.tanh()).T, -1e9).softmax(1)
        F.binary_cross_entropy_with_logits(self.classifier(weights @ vectors), labels).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 5.0)
        self.optimizer.step()
        self.optimizer.zero_grad()

    def time_steps(self, batches):
        """Return the seconds of the steps after the first, which is a warm-up."""
        self.take_step(**batches[0])
        return time_call(lambda: [self.take_step(**batch) for batch in batches[1:]])


def main(batches_path):
    """Print the seconds of the default configuration, and of the fastest one in a short trial."""
    logging.disable_progress_bar()
    model_options, batches = torch.load(batches_path)

    def time_trial(configuration):
        return TransformersBaseline(*configuration, **model_options).time_steps(batches[: 1 + TRIAL_STEPS])

    fastest_configuration = min(product(ATTENTION_IMPLEMENTATIONS, GROUP_SIZES), key=time_trial)
    for implementation, group_size in (DEFAULT_CONFIGURATION, fastest_configuration):
        seconds = TransformersBaseline(implementation, group_size, **model_options).time_steps(batches)
        print(seconds, f"{implementation} attention, groups of {group_size}")


if __name__ == "__main__":
    main(sys.argv[1])
