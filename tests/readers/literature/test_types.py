import pytest

from remapcli.readers.literature.types import parse_concept_ids


@pytest.mark.parametrize(
    ("identifier", "entity_type", "expected"),
    [
        ("-", "Chemical", []),
        ("D1|-1", "Disease", ["D1"]),
        ("D1+D2", "Disease", ["D1", "D2"]),
        ("12(Tax:10090);13,12", "Gene", ["12", "13"]),
        ("p|SUB|A|1|G", "ProteinMutation", ["p|SUB|A|1|G"]),
    ],
)
def test_parse_concept_ids_splits_all_but_variant_identifiers(identifier, entity_type, expected):
    assert parse_concept_ids(identifier, entity_type) == expected
