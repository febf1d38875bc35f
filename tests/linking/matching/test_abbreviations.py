import pytest

from remapcli.linking.matching import matcher
from tests.linking.helpers import list_mentions

RA = "rheumatoid arthritis"
MS = "multiple sclerosis"


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (
            ["Rheumatoid arthritis (RA) causes anemia (Doe et al., 2001).", "RA is common, says Doe."],
            [RA, RA, "anemia", RA],
        ),
        (["RA in men", "In rheumatoid arthritis (RA; n = 4), ra."], [RA, RA, RA]),
        (["Mass spectrometry (MS) detected anemia.", "MS is quick."], ["anemia"]),
        (["MS is common."], []),
        (["MS is common.", "Multiple sclerosis is rare."], [MS, MS]),
        (["The heart's usual size (HUS) varies.", "HUS is large."], []),
        (["HUS is rare."], ["uremic syndrome"]),
        (["Severe anemias (SAs) recur.", "One SA did."], ["anemia"] * 3),
        (["Type 2 anemia (T2-A) recurs.", "T2-A did, T2 not."], ["anemia"] * 3),
        (["Anemia (Table) and anemia (HIV, CMV).", "Table HIV"], ["anemia"] * 2),
    ],
)
def test_abbreviation_follows_its_definition(texts, expected):
    concepts = [RA, f"{MS}|MS", "anemia", "uremic syndrome|HUS"]
    assert list_mentions(concepts, texts, "concept_id", document_indices=[0] * len(texts)) == [
        (name,) for name in expected
    ]


def test_abbreviation_is_scoped_to_its_document(monkeypatch):
    monkeypatch.setattr(matcher, "TEXT_BATCH_SIZE", 1)
    texts = ["RA", "Rheumatoid arthritis (RA).", "x", "RA", "The right atrium (RA).", "RA"]
    assert list_mentions([RA], texts, "sentence", document_indices=[0, 1, 1, 1, 2, 2]) == [(1,), (1,), (3,)]
