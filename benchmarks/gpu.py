"""Time a joint epoch at the paper's size against the paper's implementation, on a GPU if there is one.

The data and the base-sized encoder are generated, so nothing is downloaded.
"""

import argparse
import tempfile
import time
from copy import deepcopy
from functools import partial
from pathlib import Path

import formats
import numpy as np
import polars as pl
import torch
from common import prepare_project
from generated import SyntheticWorld, join_groups, sample_zipf
from paper_baseline import PaperBaseline
from transformers import BertConfig, BertModel, BertTokenizer

import remapcli
from remapcli.core.columns import SIDES
from remapcli.core.formatting import format_rows
from remapcli.levels import create_pipeline
from remapcli.levels.bag.losses import compute_bag_loss
from remapcli.levels.bag.model.remap import Remap
from remapcli.levels.bag.preparation import prepare_bag_dataset
from remapcli.modeling.device import Device
from remapcli.training.checkpoint import TrainerState
from remapcli.training.trainer import Trainer

BAG_COUNT = 31_037
NODE_COUNT = 9_182
EDGE_COUNT = 96_913
MAX_SENTENCES = 12
VOCABULARY_SIZE = 31_090  # SciBERT's
SAMPLE_STEP_COUNT = 20  # for the warm-up, and for the figures that are scaled to the epoch
PAPER_BATCH_SIZE = 4  # The paper accumulates the gradients of four such batches in each step.


def write_inputs(directory):
    """Write a project's inputs and its encoder, and return its [inputs] table.

    Half of the bags belong to edges. A bag has from one sentence to hundreds, of about 40 tokens each.
    """
    world = SyntheticWorld(NODE_COUNT, 2 * EDGE_COUNT, terms_per_concept=1)
    rng = world.rng
    names = world.concepts["name"]
    edge_order = rng.permutation(len(world.edges))
    # Every node's first edge is moved to the front, so that the graph has all nodes.
    _, first_occurrences = np.unique(world.edge_endpoints[:, edge_order].T, return_index=True)
    edge_order = np.append(edge_order[first_occurrences // 2], edge_order)
    edge_order = pl.Series(edge_order).unique(maintain_order=True).to_numpy()
    # The first EDGE_COUNT pairs form the graph. The pairs with sentences lie on both sides of that index.
    mentioned_pairs = edge_order[EDGE_COUNT - BAG_COUNT * 3 // 4 : EDGE_COUNT + 2 * BAG_COUNT]
    bag_sizes = 1 + rng.lognormal(2, 1.2, len(mentioned_pairs)).astype(int)
    heads, tails = world.edge_endpoints[:, np.repeat(mentioned_pairs, bag_sizes)]

    def generate_phrases():
        word_counts = rng.lognormal(2.1, 0.6, len(heads)).astype(int) + 2
        return join_groups(
            world.words[sample_zipf(rng, VOCABULARY_SIZE // 2, word_counts.sum(), 0.3)], word_counts
        )

    texts = "The " + generate_phrases() + " " + names[heads] + " "
    texts = texts + generate_phrases() + " " + names[tails] + " " + generate_phrases() + "."
    words = pl.concat([world.words[: VOCABULARY_SIZE // 2], names.str.split(" ").explode().alias("word")])
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", *words.unique(maintain_order=True)]
    tokenizer = BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    tokenizer.save_pretrained(directory / "bert")
    BertModel(BertConfig(vocab_size=VOCABULARY_SIZE)).save_pretrained(directory / "bert")
    lexicon = world.concepts.select(concept_id="id", term="name")
    return {
        "corpus": formats.write_text(directory / "corpus.jsonl", [texts.to_frame("text").write_ndjson()]),
        "lexicon": formats.write_table(directory / "lexicon.tsv", lexicon),
        "triplets": formats.write_table(directory / "triplets.tsv", world.edges[edge_order[:EDGE_COUNT]]),
    }


def time_on_device(function, device):
    """Return the seconds until `function` has returned and the device has finished its work."""
    if not device.is_cpu:
        torch.cuda.synchronize()
    start_time = time.perf_counter()
    function()
    if not device.is_cpu:
        torch.cuda.synchronize()
    return time.perf_counter() - start_time


def measure_peak_flops(device):
    """Measure the floating-point operations per second of a large matrix product."""
    size = 2048 if device.is_cpu else 8192
    matrix = torch.randn(
        size, size, device=device.torch_device, dtype=torch.bfloat16 if device.bf16 else None
    )
    return 2 * size**3 / min(time_on_device(lambda: matrix @ matrix, device) for _ in range(20))


def estimate_step_flops(transformer, dataset, batches):
    """Estimate a step's useful operations: 6 per unpadded token and parameter of the transformer's layers."""
    rng = np.random.default_rng(0)
    token_count = 0
    for indices in batches:
        batch, _ = dataset.collate_batch(indices, SIDES, rng)
        token_count += sum(int(mask.sum()) for mask in batch.text.masks)
    parameter_count = sum(parameter.numel() for parameter in transformer.encoder.parameters())
    return 6 * parameter_count * token_count / len(batches)


def time_baseline_step(baseline, dataset, batches):
    """Return the mean seconds of the baseline's steps after the first, which is a warm-up."""
    rng = np.random.default_rng(0)
    step_times = []
    for indices in batches:
        micro_batches = [
            baseline.convert_batch(
                *dataset.collate_batch(indices[start : start + PAPER_BATCH_SIZE], SIDES, rng)
            )
            for start in range(0, len(indices), PAPER_BATCH_SIZE)
        ]
        step_times.append(time_on_device(partial(baseline.take_step, micro_batches), dataset.inputs.device))
    return float(np.mean(step_times[1:]))


def time_joint_epoch(root, preset, device, max_steps):
    """Time `Trainer` over `BAG_COUNT` bags, or over `max_steps` steps and scale, and return a table row."""
    overrides = {
        "model": {"preset": preset},
        "text": {"max_sentences": MAX_SENTENCES},
        "negatives": {"ratio": 1.0, "record_share": 0.0},
    }
    project = remapcli.Project(root, overrides=overrides)
    transformer, dataset = prepare_bag_dataset(
        project, create_pipeline(project).ensure_artifacts("bags"), device
    )
    baseline_transformer = deepcopy(transformer)
    context = dataset.inputs.context
    model = Remap(context, transformer).to(device.torch_device)
    model.tie_relation_vectors()
    phase = project.settings.train.joint
    trainer = Trainer(model, dataset, "joint", SIDES, phase, root / f"{preset}.safetensors", compute_bag_loss)

    batches = dataset.sample_batches(0, phase.batch_size, np.random.default_rng(0))
    step_count = int(np.searchsorted(np.cumsum(list(map(len, batches))), BAG_COUNT)) + 1
    batches = batches[:step_count]
    timed_batches = batches[:max_steps]
    sample_batches = timed_batches[:SAMPLE_STEP_COUNT]
    trainer.run_steps(sample_batches)  # This warms up, and tokenizes the sentences.
    trainer.state = TrainerState()
    step_seconds = time_on_device(partial(trainer.run_steps, timed_batches), device) / len(timed_batches)
    flops = estimate_step_flops(transformer, dataset, sample_batches) / step_seconds
    row = {
        "preset": preset,
        "bags": sum(map(len, batches)),
        "nodes": len(context.resources.nodes),
        "steps": len(batches),
        "epoch, s": round(step_seconds * len(batches), 1),
        "model FLOPs utilization": f"{flops / measure_peak_flops(device):.0%}",
        "paper's implementation, s": "",
        "speedup": "",
    }
    if preset == "paper":
        baseline = PaperBaseline(model, context, baseline_transformer).train()
        baseline_step_seconds = time_baseline_step(baseline, dataset, batches[: len(sample_batches) + 1])
        row["paper's implementation, s"] = round(baseline_step_seconds * len(batches))
        row["speedup"] = round(baseline_step_seconds / step_seconds, 1)
    return row


def main():
    """Time both presets and print their table."""
    argument_parser = argparse.ArgumentParser(description=__doc__)
    argument_parser.add_argument("--steps", type=int, help="time this many steps, and scale to the epoch")
    arguments = argument_parser.parse_args()
    device = Device.select()
    with tempfile.TemporaryDirectory() as directory:
        root = prepare_project(Path(directory), write_inputs, model={"encoder": "bert"})
        rows = [time_joint_epoch(root, preset, device, arguments.steps) for preset in ("default", "paper")]
    print(device if device.is_cpu else f"{torch.cuda.get_device_name()}, {device}")
    print(format_rows(rows))


if __name__ == "__main__":
    main()
