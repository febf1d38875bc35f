import json

import numpy as np
import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.bag_models import build_untrained_remap, load_pair_scorer
from tests.helpers.predictions import get_triplet, predict_edges, read_split_pairs
from tests.helpers.projects import format_tsv, read_table_rows, update_config

REVIEW_HEADER = "head relation tail verdict"


def write_reviews(root):
    """Review two predicted may_cause edges. Return the project, the accepted pair and the rejected pair."""
    gold_pairs = read_split_pairs(root, "gold")
    accepted_pair, rejected_pair, *_ = (
        (head, tail)
        for head, relation, tail in map(get_triplet, predict_edges(root))
        if relation == "may_cause" and head < tail and frozenset((head, tail)) not in gold_pairs
    )
    accepted_head, accepted_tail = accepted_pair
    rejected_head, rejected_tail = rejected_pair
    (root / "reviews.tsv").write_text(
        format_tsv(
            REVIEW_HEADER,
            (accepted_head, "may_cause", accepted_tail, "reject"),
            (accepted_head, "may_cause", accepted_tail, "Accept"),  # The later verdict takes precedence.
            (rejected_tail, "may be caused by", rejected_head, "no"),
            ("gout", "ddx", "fever", ""),
        )
    )
    return update_config(root, inputs={"reviews": "reviews.tsv"}), accepted_pair, rejected_pair


def test_predict_omits_only_reviewed_directed_relation(trained_directory):
    _, (accepted_head, accepted_tail), (rejected_head, rejected_tail) = write_reviews(trained_directory)
    triplets = set(map(get_triplet, predict_edges(trained_directory)))
    assert (accepted_head, "may_cause", accepted_tail) not in triplets
    assert (rejected_head, "may_cause", rejected_tail) not in triplets
    assert (rejected_head, "ddx", rejected_tail) in triplets
    assert (rejected_tail, "may_cause", rejected_head) in triplets


def test_evaluate_reports_precision_of_reviews(trained_directory, run_cli):
    write_reviews(trained_directory)
    result = run_cli("evaluate", "-C", trained_directory, "--gold", "reviews.tsv", "--json")
    expected = {"precision": 0.5, "reviewed": 2}
    assert json.loads(result.out) == {"reviews": {"micro": expected, "may_cause": expected}}


def test_reviews_label_one_relation_in_next_training(trained_directory):
    project, accepted_pair, rejected_pair = write_reviews(trained_directory)
    _, dataset = build_untrained_remap(project)
    pair_indices = np.array([dataset.inputs.pairs.index(pair) for pair in (accepted_pair, rejected_pair)])
    _, labels = dataset.collate_batch(pair_indices, ["text"], np.random.default_rng(0))
    assert np.array_equal(labels, [[np.nan, 1, np.nan], [np.nan, 0, np.nan]], equal_nan=True)
    sampled_indices = np.concatenate(dataset.sample_batches(1, 8, np.random.default_rng(0)))
    assert set(pair_indices) <= set(sampled_indices)

    head, tail = accepted_pair
    assert (head, "may_cause", tail) in read_table_rows(project, "edges", "head", "relation", "tail")
    score_pairs = load_pair_scorer(project, remapcli.train(project))
    assert np.isfinite(score_pairs([accepted_pair]).probabilities["fused"]).all()


def test_predict_reports_line_of_invalid_verdict(trained_directory):
    (trained_directory / "reviews.tsv").write_text(format_tsv(REVIEW_HEADER, "gout ddx fever maybe"))
    with pytest.raises(RemapError, match="line 2: the verdict 'maybe' must be accept or reject"):
        remapcli.predict(update_config(trained_directory, inputs={"reviews": "reviews.tsv"}))
