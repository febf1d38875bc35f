"""Time `predict` in a trained project against scoring pair by pair, and estimate what pruning loses.

It deletes the project's saved predictions first.
"""

import argparse
import shutil
import time
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
from common import measure_command

import remapcli
from remapcli.commands.predictors import create_predictor, open_project_model
from remapcli.core.columns import PAIR
from remapcli.levels.bag.candidates import compute_bag_fingerprints, select_new_pairs
from remapcli.levels.bag.data.partitions import collect_pair_bags
from remapcli.levels.bag.score_cache import ScoreCache, build_score_table

BASELINE_TOKEN_COUNT = 256


def read_bags(predictor, pairs):
    """Return the sentences of `pairs` in the predictor's corpus."""
    return collect_pair_bags(pairs.select(PAIR).rows(), predictor.artifacts)


def time_baseline_sentence(predictor, pairs):
    """Return the seconds per sentence of the encoder alone, with one padded transformers call per pair."""
    import torch
    from transformers import AutoModel, AutoTokenizer

    encoder_name = predictor.saved_model.settings.model.encoder
    encoder = AutoModel.from_pretrained(encoder_name).eval()
    tokenizer = AutoTokenizer.from_pretrained(encoder_name)
    bags = read_bags(predictor, pairs)
    start_time = time.perf_counter()
    with torch.inference_mode():
        for _, bag in bags.group_by(PAIR):
            tokens = tokenizer(
                bag["text"].to_list(),
                padding="max_length",
                truncation=True,
                max_length=BASELINE_TOKEN_COUNT,
                return_tensors="pt",
            )
            encoder(**tokens)
    return (time.perf_counter() - start_time) / len(bags)


def count_accepted_edges(predictor, scores):
    """Count the fused probabilities that reach the model's decision threshold."""
    threshold = predictor.saved_model.metadata.calibration.decision_threshold
    return int((np.array(scores["fused"].to_list()) >= threshold).sum())


def estimate_lost_edges(predictor, pruned_scores, sample_size):
    """Estimate how many edges the full model accepts among the pruned pairs.

    It scores the `sample_size` most probable pairs, and a random sample of that size from the rest.
    """
    pruned_scores = pruned_scores.sort(pl.col("fused").list.max(), descending=True)
    lost_count = 0
    for stratum in (pruned_scores.head(sample_size), pruned_scores.slice(sample_size)):
        sample = stratum.sample(min(sample_size, len(stratum)), seed=0)
        if not sample.is_empty():
            scores = build_score_table(
                predictor.saved_model, sample, read_bags(predictor, sample), prune=False
            )
            lost_count += count_accepted_edges(predictor, scores) * len(stratum) / len(sample)
    return lost_count


def main():
    """Print the time of `predict`, that of the baseline, and the recall of pruning."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", type=Path)
    parser.add_argument("--timed", type=int, default=200, help="pairs to time the baseline on")
    parser.add_argument(
        "--checked", type=int, default=1500, help="pruned pairs to score in full, in each of two strata"
    )
    arguments = parser.parse_args()
    project = remapcli.Project(arguments.project)
    predictor = create_predictor(project, open_project_model(project))
    fingerprints = compute_bag_fingerprints(predictor.artifacts)
    pairs = select_new_pairs(
        fingerprints, predictor.known_edges, predictor.schema, predictor.artifacts, Counter()
    )

    shutil.rmtree(predictor.output_directory, ignore_errors=True)
    seconds, _, megabytes = measure_command(arguments.project, "predict")
    print(f"predict: {len(pairs):,} pairs in {seconds:.0f} s and {megabytes:,.0f} MB", flush=True)

    sentence_count = len(read_bags(predictor, pairs))
    timed_pairs = pairs.sample(min(arguments.timed, len(pairs)), seed=0)
    baseline_seconds = sentence_count * time_baseline_sentence(predictor, timed_pairs)
    print(f"pair by pair: {sentence_count:,} pair-sentences in about {baseline_seconds:,.0f} s")
    print(f"that is {baseline_seconds / seconds:.0f} times as long", flush=True)

    scores = ScoreCache(predictor.output_directory).read_scores(pairs)
    accepted_count = count_accepted_edges(predictor, scores)
    lost_count = estimate_lost_edges(predictor, scores.filter("pruned"), arguments.checked)
    print(f"pruned {scores['pruned'].mean():.1%} of the pairs")
    print(f"kept {accepted_count:,} accepted edges and lost about {lost_count:,.0f}")
    if accepted_count or lost_count:
        print(f"recall of pruning: {accepted_count / (accepted_count + lost_count):.1%}")


if __name__ == "__main__":
    main()
