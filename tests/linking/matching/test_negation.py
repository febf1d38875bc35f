import pytest

from tests.linking.helpers import list_mentions


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("There was no sign of asthma, anemia or acne.", [True, True, True]),
        ("Acne does not cause asthma in adults.", [False, True]),
        ("No asthma, but anemia.", [True, False]),
        ("Asthma was ruled out; anemia cannot be ruled out.", [True, False]),
        ("It causes not only asthma but acne.", [False, False]),
        ("Migraine without aura and asthma", [False, False]),
        ("No drug has yet been approved in any country for asthma.", [False]),
    ],
)
def test_cue_negates_mentions_in_its_scope(text, expected):
    mentions = list_mentions(
        ["asthma", "anemia", "acne", "migraine without aura"], ["He said no", text], "negated"
    )
    assert [negated for (negated,) in mentions] == expected
