import pytest

from remapcli import RemapError
from tests.helpers.graphs import format_mrrel_row, read_merged_triplets
from tests.helpers.projects import update_config


def test_configured_predicates_extend_and_override_defaults(make_graph_project):
    rows = [
        format_mrrel_row("B", "cause_of", "A"),
        format_mrrel_row("C", "induces", "A"),
        format_mrrel_row("D", "mimics", "A"),
    ]
    predicates = {"Cause of": "may_be_caused_by", "induces": "NA", "mimics": "ddx"}
    project = make_graph_project({"MRREL.RRF": "".join(rows)}, predicates=predicates)
    assert read_merged_triplets(project) == [("A", "ddx", "D"), ("B", "may_cause", "A")]
    with pytest.raises(RemapError, match=r"predicates.mimics: unknown relation 'dxd'"):
        read_merged_triplets(update_config(project.root, predicates={"mimics": "dxd"}))


def test_reversed_default_inverts_relation_without_named_inverse(make_graph_project):
    mrrel = format_mrrel_row("drug", "may_be_treated_by", "gout")
    project = make_graph_project({"MRREL.RRF": mrrel}, relations={"treats": {}})
    assert read_merged_triplets(project) == [("drug", "treats", "gout")]


def test_empty_graph_error_lists_unmapped_predicates(make_graph_project):
    project = make_graph_project({"MRREL.RRF": format_mrrel_row("B", "part_of", "A")})
    with pytest.raises(RemapError, match=r"no usable triplet.*part_of \(1\).*\[predicates\]"):
        read_merged_triplets(project)
