"""A worked example with one pair and two relations.

labels r = (1, 0)    text p = (0.8, 0.3)    graph p = (0.6, 0.1)    best p = (0.8, 0.1), by equation 15

Softmax of the probabilities (equations 12 and 16):
    text and graph both differ by 0.5, so both give (0.622459, 0.377541)
    best differs by 0.7, and gives (0.668188, 0.331812)
A second, wrong graph prediction p = (0.2, 0.9) gives (0.331812, 0.668188).
"""

import pytest
import torch

from remapcli.core.settings import TrainSettings
from remapcli.levels.bag.losses import (
    compute_cross_entropy,
    compute_kl_divergence,
    compute_total_loss,
    select_best_logits,
)

LABELS = torch.tensor([[1.0, 0.0]])
TEXT_LOGITS = torch.tensor([[0.8, 0.3]]).logit()
GRAPH_LOGITS = torch.tensor([[0.6, 0.1]]).logit()
WRONG_LOGITS = torch.tensor([[0.2, 0.9]]).logit()
TEXT_LOSS = 0.579818  # -ln 0.8 - ln 0.7
GRAPH_LOSS = 0.616186  # -ln 0.6 - ln 0.9
WRONG_LOSS = 3.912023  # -ln 0.2 - ln 0.1
BEST_LOSS = 0.328504  # -ln 0.8 - ln 0.9
KL_TEXT_WRONG = 0.172714  # 0.331812 ln(0.331812 / 0.622459) + 0.668188 ln(0.668188 / 0.377541)
KL_WRONG_TEXT = 0.176062  # 0.622459 ln(0.622459 / 0.331812) + 0.377541 ln(0.377541 / 0.668188)
KL_BEST_TEXT = 0.004617  # 0.622459 ln(0.622459 / 0.668188) + 0.377541 ln(0.377541 / 0.331812)


def assert_close(actual, expected):
    assert actual.squeeze().tolist() == pytest.approx(expected, abs=2e-5)


def compute_loss(graph_logits, has_graph_evidence=True, **settings):
    logits = {"text": TEXT_LOGITS, "graph": graph_logits}
    has_evidence = {"text": torch.tensor([True]), "graph": torch.tensor([has_graph_evidence])}
    return compute_total_loss(logits, has_evidence, LABELS, TrainSettings(**settings))


def test_cross_entropy_matches_equations_10_and_11():
    assert_close(compute_cross_entropy(TEXT_LOGITS, LABELS), TEXT_LOSS)
    assert_close(compute_cross_entropy(GRAPH_LOGITS, LABELS), GRAPH_LOSS)


def test_kl_divergence_has_argument_order_of_equation_13():
    assert_close(compute_kl_divergence(TEXT_LOGITS, WRONG_LOGITS), KL_TEXT_WRONG)
    assert_close(compute_kl_divergence(WRONG_LOGITS, TEXT_LOGITS), KL_WRONG_TEXT)


def test_select_best_logits_matches_equation_15():
    assert_close(select_best_logits(TEXT_LOGITS, GRAPH_LOGITS, LABELS).sigmoid(), [0.8, 0.1])
    assert_close(select_best_logits(TEXT_LOGITS, GRAPH_LOGITS, 1 - LABELS).sigmoid(), [0.6, 0.3])


def test_total_loss_of_plain_variant_sums_both_sides():
    assert_close(compute_loss(GRAPH_LOGITS, variant="plain"), TEXT_LOSS + GRAPH_LOSS)


def test_total_loss_of_variant_m_matches_equation_14():
    expected = TEXT_LOSS + WRONG_LOSS + 0.25 * (KL_TEXT_WRONG + KL_WRONG_TEXT)
    assert_close(compute_loss(WRONG_LOGITS, variant="M"), expected)


def test_total_loss_of_variant_b_matches_equation_18():
    expected = TEXT_LOSS + GRAPH_LOSS + BEST_LOSS + 0.25 * 2 * KL_BEST_TEXT
    assert_close(compute_loss(GRAPH_LOGITS, variant="B"), expected)
    # Here the text side is best on both relations, so only the graph side diverges from the best.
    weighted_loss = compute_loss(WRONG_LOGITS, variant="B", best_weight=2, divergence_weight=3)
    assert_close(weighted_loss, TEXT_LOSS + WRONG_LOSS + 2 * TEXT_LOSS + 3 * KL_TEXT_WRONG)


def test_total_loss_without_graph_evidence_is_text_loss():
    assert_close(compute_loss(GRAPH_LOGITS, has_graph_evidence=False, variant="B"), TEXT_LOSS)


def test_total_loss_is_mean_over_pairs_and_finite_for_extreme_logits():
    logits = {"text": torch.cat([TEXT_LOGITS, torch.tensor([[-1000.0, 0.0]])])}
    has_evidence = {"text": torch.ones(2, dtype=bool)}
    loss = compute_total_loss(logits, has_evidence, LABELS.repeat(2, 1), TrainSettings())
    assert loss.item() == pytest.approx((TEXT_LOSS + 1000.693147) / 2)
