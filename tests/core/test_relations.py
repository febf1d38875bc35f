from remapcli.core.relations import DEFAULT_RELATIONS, Relation, Schema


def test_get_index_normalizes_case_and_separators():
    schema = Schema(DEFAULT_RELATIONS)
    labels = ["DDx", "May Cause", " may-be caused_by ", "na"]
    assert [schema.get_index(label) for label in labels] == [0, 1, 2, None]


def test_relation_without_named_inverse_has_two_directions():
    schema = Schema({"treats": Relation(head_types=("drug",), tail_types=("disease",))})
    assert schema.labels == ["treats"]
    assert schema.inverse_indices == [1, 0]
    forward, inverse = schema.directed_relations
    assert forward.accepts_types(["drug"], ["disease"])
    assert not inverse.accepts_types(["drug"], ["disease"])
