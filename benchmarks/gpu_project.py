"""Time `remap run` and `remap predict` on a real project with CUDA, and compare the scores with the CPU's.

The project needs a gold set. Its cached predictions are deleted.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polars as pl

from remapcli.core.columns import PAIR, TRIPLET
from remapcli.core.formatting import format_rows

SAMPLE_SIZE = 500  # predicted edges, whose pairs are scored again on both devices
DEVICE_ENVIRONMENTS = {"cuda": {}, "cpu": {"CUDA_VISIBLE_DEVICES": ""}}


def run_command(project_directory, device, *arguments):
    """Run a command, log its duration, and return its standard output."""
    start_time = time.perf_counter()
    process = subprocess.run(
        [sys.executable, "-m", "remapcli", "-C", project_directory, *map(str, arguments)],
        env=os.environ | DEVICE_ENVIRONMENTS[device],
        stdout=subprocess.PIPE,
        check=True,
        text=True,
    )
    print(f"{arguments[0]} on {device}: {time.perf_counter() - start_time:.1f} s", file=sys.stderr)
    return process.stdout


def predict_edges(project_directory, device, *arguments):
    """Return the triplets and probabilities of `remap predict`, computed without the cache."""
    shutil.rmtree(project_directory / "predictions", ignore_errors=True)
    lines = run_command(project_directory, device, "predict", "--json", *arguments).splitlines()
    return pl.DataFrame(
        [{key: edge[key] for key in (*TRIPLET, "probability")} for edge in map(json.loads, lines)]
    )


def compare_devices(project_directory, pairs):
    """Score `pairs` on both devices, and summarize the differences between the probabilities."""
    with tempfile.TemporaryDirectory() as directory:
        pairs_path = Path(directory, "pairs.tsv")
        pairs.write_csv(pairs_path, separator="\t")
        cuda_edges = predict_edges(project_directory, "cuda", "--pairs", pairs_path)
        cpu_edges = predict_edges(project_directory, "cpu", "--pairs", pairs_path)
    edges = cuda_edges.join(cpu_edges, on=TRIPLET, suffix="_cpu")
    differences = (edges["probability"] - edges["probability_cpu"]).abs()
    return {
        "scores compared": len(edges),
        "mean difference": round(differences.mean(), 5),
        "largest difference": round(differences.max(), 5),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project_directory", type=Path)
    project_directory = parser.parse_args().project_directory
    print(run_command(project_directory, "cuda", "run"), flush=True)
    edges = predict_edges(project_directory, "cuda")
    if edges.is_empty():
        sys.exit("The model predicts no new edge, so there is nothing to compare.")
    pairs = edges.select(PAIR).sample(min(SAMPLE_SIZE, len(edges)), seed=0)
    print(format_rows([{"new edges": len(edges), **compare_devices(project_directory, pairs)}]))


if __name__ == "__main__":
    main()
