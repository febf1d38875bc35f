"""Time remap and its baselines side by side."""

import os
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

from common import create_parser, measure_process, open_temporary_project, time_call

import remapcli
from remapcli.core.formatting import format_rows
from remapcli.levels import create_pipeline

JOINT_BATCH_SIZE = 4
TEXT_STEP_COUNT = 30
INITIAL_ENVIRONMENT = dict(os.environ)  # before remap's modules set any variable


def make_result_row(task, remap_seconds, baseline_seconds):
    """Return a row of the printed table."""
    return {
        "task": task,
        "remap, s": round(remap_seconds, 2),
        "baseline, s": round(baseline_seconds, 2),
        "speedup": round(baseline_seconds / remap_seconds, 1),
    }


def time_stage(root, command, baseline_task):
    """Time a remap command with one worker, and the corresponding task of the spaCy baseline."""
    shutil.rmtree(root / "artifacts", ignore_errors=True)
    if baseline_task == "link":
        remapcli.build_corpus(remapcli.Project(root))
    remap_seconds, _, _ = measure_process("-m", "remapcli", command, "-C", root, "--workers", "1")
    baseline_seconds, _, _ = measure_process(
        Path(__file__).with_name("spacy_baseline.py"), baseline_task, root
    )
    return [make_result_row(command, remap_seconds, baseline_seconds)]


def build_untrained_model(root, **model_settings):
    """Return an untrained REMAP network and its dataset, without patient records."""
    from remapcli.levels.bag.model.remap import Remap
    from remapcli.levels.bag.preparation import prepare_bag_dataset
    from remapcli.modeling.device import Device

    device = Device.select()
    project = remapcli.Project(root, overrides={"inputs": {"ehr": []}, "model": model_settings})
    transformer, dataset = prepare_bag_dataset(
        project, create_pipeline(project).ensure_artifacts("bags"), device
    )
    return Remap(dataset.inputs.context, transformer).to(device.torch_device).train(), dataset


def time_text_steps(root, encoder, step_count):
    """Time the first steps of the text phase, with the default settings."""
    import numpy as np
    import torch
    from paper_baseline import pad_text_batch

    from remapcli.levels.bag.losses import compute_bag_loss
    from remapcli.training.trainer import create_optimizer, take_step

    model, dataset = build_untrained_model(root, encoder=encoder)
    settings = dataset.settings
    optimizer = create_optimizer(model, ["text"], settings.train.text)
    epoch = dataset.sample_batches(0, settings.train.text.batch_size, np.random.default_rng(0))
    batch_indices = epoch[: step_count + 1]  # The first step is a warm-up.

    def collate_batch(indices):
        return dataset.collate_batch(indices, ["text"], np.random.default_rng(0))

    def run_steps(batches):
        for indices in batches:
            take_step(model, optimizer, *collate_batch(indices), compute_bag_loss)

    run_steps(batch_indices[:1])
    remap_seconds = time_call(partial(run_steps, batch_indices[1:]))

    padded_batches = []
    for batch, labels in map(collate_batch, batch_indices):
        token_ids, mask = pad_text_batch(batch.text, settings.text.max_tokens)
        padded_batches.append(
            {
                "token_ids": token_ids,
                "mask": mask,
                "marker_positions": batch.text.marker_positions,
                "pair_indices": batch.text.pair_indices,
                "labels": labels,
            }
        )
    model_options = {
        "encoder": encoder,
        "marker_count": len(model.text.markers),
        "relation_count": len(dataset.inputs.context.schema),
        "dropout": settings.text.dropout,
        "bf16": dataset.inputs.device.bf16,
    }
    torch.save((model_options, padded_batches), root / "batches.pt")
    command = [sys.executable, Path(__file__).with_name("transformers_baseline.py"), root / "batches.pt"]
    sentence_count = sum(len(batch["token_ids"]) for batch in padded_batches[1:])
    rows = []
    for line in subprocess.check_output(command, env=INITIAL_ENVIRONMENT, text=True).splitlines():
        baseline_seconds, configuration = line.split(" ", 1)
        task = f"training on {sentence_count:,} sentences: {configuration}"
        rows.append(make_result_row(task, remap_seconds, float(baseline_seconds)))
    return rows


def time_joint_steps(root, encoder, step_count):
    """Time a joint step over 4 bags. Without records, the node features have the paper's 1,000 dimensions."""
    import numpy as np
    from paper_baseline import PaperBaseline
    from transformers import AutoModel

    from remapcli.core.columns import SIDES
    from remapcli.levels.bag.losses import compute_bag_loss
    from remapcli.training.trainer import create_optimizer, take_step

    model, dataset = build_untrained_model(root, preset="paper", encoder=encoder)
    model.tie_relation_vectors()
    optimizer = create_optimizer(model, SIDES, dataset.settings.train.joint)
    baseline = PaperBaseline(model, dataset.inputs.context, AutoModel.from_pretrained(encoder)).train()
    rng = np.random.default_rng(0)
    folds = dataset.sample_batches(0, len(dataset.labels), rng)
    rows = []
    for description, min_bag_size in (("bags of any size", 1), ("bags of 12 sentences", 12)):
        remap_times = []
        baseline_times = []
        for step in range(step_count + 1):  # The first step is a warm-up.
            fold = folds[step % len(folds)]
            candidates = fold[dataset.inputs.bag_sizes[fold] >= min_bag_size]
            indices = rng.choice(candidates, JOINT_BATCH_SIZE, replace=False)
            batch, labels = dataset.collate_batch(indices, SIDES, np.random.default_rng(step))
            # remap's time includes building the batch's tensors.
            remap_times.append(
                time_call(partial(take_step, model, optimizer, batch, labels, compute_bag_loss))
            )
            baseline_times.append(
                time_call(partial(baseline.take_step, [baseline.convert_batch(batch, labels)]))
            )
        remap_seconds = float(np.mean(remap_times[1:]))
        baseline_seconds = float(np.mean(baseline_times[1:]))
        rows.append(make_result_row(f"joint step, {description}", remap_seconds, baseline_seconds))
    return rows


def main():
    """Run the selected benchmarks and print their table."""
    argument_parser = create_parser(__doc__)
    argument_parser.add_argument("--only", choices=["corpus", "link", "training", "step"])
    argument_parser.add_argument("--steps", type=int, default=6)
    arguments = argument_parser.parse_args()
    rows = []
    with open_temporary_project(arguments.data) as root:
        benchmarks = {
            "corpus": partial(time_stage, root, "build-corpus", "split"),
            "link": partial(time_stage, root, "link-entities", "link"),
            "training": partial(time_text_steps, root, arguments.encoder, TEXT_STEP_COUNT),
            "step": partial(time_joint_steps, root, arguments.encoder, arguments.steps),
        }
        for name, run_benchmark in benchmarks.items():
            if arguments.only in (None, name):
                rows += run_benchmark()
    print(format_rows(rows))


if __name__ == "__main__":
    main()
