import pytest

from remapcli.core.columns import SPANS
from tests.helpers.projects import read_table_rows
from tests.levels.bag.data.helpers import LEXICON


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            "Obesity causes gout and apnea in adults.",
            [("apnea", "gout"), ("apnea", "obesity"), ("gout", "obesity")],
        ),
        ("Chronic kidney disease is seen in adults.", []),
        (
            "Gout follows chronic kidney disease.",
            [("chronic kidney disease", "gout"), ("gout", "kidney disease")],
        ),
        ("Obesity causes gout.", []),
        ("Gout is gout, and it hurts.", []),
        ("We saw gout (obesity) in adults.", []),
        ("We saw gout (obesity was the cause).", [("gout", "obesity")]),
        ("Gout " + "and so on " * 200 + "apnea.", []),
        ({"title": "Gout", "text": "It is often due to obesity."}, [("gout", "obesity")]),
        ({"title": "Gout in kings", "text": "It is often due to obesity."}, []),
    ],
)
def test_pairs_include_only_eligible_mentions(make_project, document, expected):
    project = make_project(corpus=[document], lexicon=LEXICON, pairs={"titles": True})
    assert sorted(read_table_rows(project, "pairs", "head", "tail")) == expected


def test_pairs_mark_closest_mention_of_repeated_concept(make_project):
    document = {"title": "Gout", "text": "Gout hurts, and obesity causes gout."}
    project = make_project(corpus=[document], lexicon=LEXICON)
    assert read_table_rows(project, "pairs", *SPANS) == [(31, 35, 16, 23)]
