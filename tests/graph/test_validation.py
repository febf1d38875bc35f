import pytest

from remapcli.core.relations import Relation, Schema
from remapcli.graph.validation import find_rejection_reason


@pytest.mark.parametrize(
    ("head", "tail", "expected_reason"),
    [
        ("aspirin", "gout", None),
        ("untyped", "gout", None),
        ("gout", "aspirin", "wrong argument type"),
        ("gout", "gout", "self-loop"),
    ],
)
def test_find_rejection_reason_checks_self_loop_then_types(head, tail, expected_reason):
    schema = Schema({"treats": Relation(head_types=("drug",), tail_types=("disease",))})
    semantic_types = {"aspirin": ["drug"], "gout": ["disease"]}
    relation_index = schema.get_index("treats")
    assert find_rejection_reason(head, relation_index, tail, schema, semantic_types) == expected_reason
