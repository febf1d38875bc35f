import pytest
import torch

from remapcli.levels.bag.model.scorers import SCORERS

HEAD = torch.tensor([[1.0, 2.0]])
TAIL = torch.tensor([[3.0, -1.0]])


@pytest.mark.parametrize("name", SCORERS)
def test_scorer_is_batch_independent_asymmetric_and_trainable(name):
    torch.manual_seed(0)
    scorer = SCORERS[name](3, 8).train()
    head, tail = torch.randn(2, 5, 8)
    logits = scorer(head, tail)
    assert logits.shape == (5, 3)
    torch.testing.assert_close(scorer(head[2:3], tail[2:3]), logits[2:3])
    assert not torch.allclose(scorer(tail, head), logits)
    logits.sum().backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in scorer.parameters())


@pytest.mark.parametrize(
    ("name", "weights", "expected"),
    [
        ("linear", {"relations": [[1.0, 0, 2, 1]], "bias": [0.5]}, 1 + 6 - 1 + 0.5),
        ("transe", {"relations": [[1.0, -1]], "margin": 6.0}, 6 - ((1 + 1 - 3) ** 2 + (2 - 1 + 1) ** 2)),
        (
            "tucker",
            {"relations": [[2.0, 1]], "core": [[[1.0, 0], [0, 0]], [[0, 0], [5, 0]]]},
            2 * 1 * 3 + 5 * 2 * 3,
        ),
    ],
)
def test_scorer_matches_worked_example(name, weights, expected):
    scorer = SCORERS[name](1, 2)
    scorer.load_state_dict({key: torch.tensor(value) for key, value in weights.items()})
    assert scorer(HEAD, TAIL).item() == pytest.approx(expected)
