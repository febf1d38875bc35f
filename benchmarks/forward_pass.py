"""Time remap's BERT forward pass against transformers' own, for training and for scoring.

The encoder has the shape of MiniLM-L6 and random weights, so nothing is downloaded. On a CPU the figures
are the CPU time of one thread.
"""

import argparse
import statistics
import time
from functools import partial
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
from transformers import AutoModel, BertConfig

from remapcli.core.formatting import format_rows
from remapcli.levels.bag.model import text_encoder
from remapcli.levels.bag.model.entity_markers import MarkedSentences
from remapcli.levels.bag.model.text_encoder import TextBatch, TextEncoder
from remapcli.modeling.device import Device

MINILM_SHAPE = {
    "hidden_size": 384,
    "num_hidden_layers": 6,
    "num_attention_heads": 12,
    "intermediate_size": 1536,
}
MAX_TOKENS = 96


class Workload(NamedTuple):
    """The number of batches, and the number of sentences in each."""

    batch_count: int
    training_batch_size: int
    scoring_batch_size: int


GPU_WORKLOAD = Workload(40, 96, 1024)  # the batch sizes of the default settings
CPU_WORKLOAD = Workload(3, 32, 64)  # A forward pass on a CPU holds at most about 64 sentences.


def generate_batch(sentence_count, vocabulary_size, device, rng):
    """Generate sentences with log-normal lengths, fitted to those of marked sentences from PubMed."""
    lengths = rng.lognormal(np.log(60), 0.45, sentence_count).astype(int).clip(12, MAX_TOKENS)
    positions = rng.integers(lengths[:, None], size=(sentence_count, 2))
    token_ids = rng.integers(1, vocabulary_size, lengths.sum())
    sentences = MarkedSentences(token_ids, np.append(0, lengths.cumsum()), positions)
    indices = np.arange(sentence_count)
    return TextBatch.from_sentences(sentences, indices, positions, indices, sentence_count, device)


def time_pass(encoder, batch, device, *, uses_transformers):
    """Return the seconds of a forward pass and, in training mode, of the backward pass."""
    read_clock = time.process_time if device.is_cpu else time.perf_counter
    with patch.object(text_encoder, "is_plain_bert", return_value=not uses_transformers):
        start_time = read_clock()
        with torch.set_grad_enabled(encoder.training), device.autocast():
            outputs = encoder.encode_markers(batch)
        if encoder.training:
            outputs.square().mean().backward()
        if not device.is_cpu:
            torch.cuda.synchronize()
        return read_clock() - start_time


def compare_passes(task, encoder, batches, device):
    """Time each implementation on each batch in turn, and return a table row."""

    def time_transformers(implementation, batch):
        encoder.transformer.set_attn_implementation(implementation)
        return time_pass(encoder, batch, device, uses_transformers=True)

    timers = {
        "remap": partial(time_pass, encoder, device=device, uses_transformers=False),
        "transformers, sdpa": partial(time_transformers, "sdpa"),
        "transformers, eager": partial(time_transformers, "eager"),
    }
    # On a GPU the warm-up covers every shape, as the first steps of a training run do.
    for batch in batches[:1] if device.is_cpu else batches:
        for timer in timers.values():
            timer(batch)
    times = {name: [] for name in timers}
    for batch in batches:
        for name, timer in timers.items():
            times[name].append(timer(batch))
    mean_times = {name: statistics.mean(seconds) for name, seconds in times.items()}
    baseline_seconds = min(mean_times["transformers, sdpa"], mean_times["transformers, eager"])
    row = {"task": task} | {f"{name}, ms": round(1000 * seconds, 1) for name, seconds in mean_times.items()}
    return row | {"speedup": round(baseline_seconds / mean_times["remap"], 2)}


def main():
    """Print the time per batch of each task."""
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--precision", choices=["auto", "bf16", "fp32"], default="auto")
    device = Device.select(argument_parser.parse_args().precision)
    torch.set_num_threads(1)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    config = BertConfig(**MINILM_SHAPE)
    encoder = TextEncoder(AutoModel.from_config(config, add_pooling_layer=False), 1, 1, dropout=True)
    for parameter in encoder.to(device.torch_device).parameters():
        parameter.grad = torch.zeros_like(parameter)  # as the trainer allocates them

    workload = CPU_WORKLOAD if device.is_cpu else GPU_WORKLOAD

    def generate_batches(batch_size):
        return [
            generate_batch(batch_size, config.vocab_size, device, rng) for _ in range(workload.batch_count)
        ]

    training_batches = generate_batches(workload.training_batch_size)
    scoring_batches = generate_batches(workload.scoring_batch_size)
    rows = [compare_passes("training with dropout", encoder.train(), training_batches, device)]
    encoder.transformer.eval()
    rows.append(compare_passes("training", encoder, training_batches, device))
    rows.append(compare_passes("scoring", encoder.eval(), scoring_batches, device))
    print(device if device.is_cpu else f"{torch.cuda.get_device_name()}, {device}")
    print(format_rows(rows))


if __name__ == "__main__":
    main()
