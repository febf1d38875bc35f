import pytest

from tests.linking.helpers import list_mentions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("breast and ovarian cancer", {"breast": "breast cancer"}),
        (
            "Breast, skin, bile duct, and/or ovarian cancers",
            {"Breast": "breast cancer", "bile duct": "bile duct cancer"},
        ),
        ("hepatitis B, C or E", {"C": "hepatitis C", "E": "hepatitis E"}),
        ("cancer of the ovary and breast", {"breast": "cancer of the breast"}),
        ("pain and muscle disorder", {}),
        ("It spares the breast and causes cancer.", {}),
        ("hepatitis B and a rash", {}),
    ],
)
def test_conjunct_is_completed_from_neighbouring_mention(text, expected):
    terms = [f"{site} cancer" for site in ("breast", "ovarian", "bile duct")]
    terms += [f"hepatitis {label}" for label in "ABCE"] + ["pain", "pain disorder", "muscle disorder"]
    terms += ["cancer of the breast", "cancer of the ovary"]
    mentions = list_mentions(terms, ["breast", text], "text", "concept_id")
    assert {span: name for span, name in mentions if len(span.split()) < len(name.split())} == expected
