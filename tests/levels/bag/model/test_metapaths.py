import numpy as np
import pyarrow as pa
import pytest

from remapcli import RemapError
from remapcli.core.relations import DEFAULT_RELATIONS, Schema
from remapcli.levels.bag.model.metapaths import Graph, resolve_meta_paths

SCHEMA = Schema(DEFAULT_RELATIONS)


def test_resolve_meta_paths_defaults_to_the_papers_ten():
    paths = resolve_meta_paths(SCHEMA, ())
    names = {"-".join(("DDx", "MC", "MBC")[index] for index in path) for path in paths}
    two_hop_names = {"DDx-MC", "DDx-MBC", "MC-DDx", "MBC-DDx", "DDx-DDx", "MC-MC", "MBC-MBC"}
    assert names == {"DDx", "MC", "MBC"} | two_hop_names


def test_resolve_meta_paths_accepts_only_schema_labels():
    assert resolve_meta_paths(SCHEMA, [["may cause", "ddx"]]) == [(1, 0)]
    with pytest.raises(RemapError, match="meta_paths"):
        resolve_meta_paths(SCHEMA, [["treats"]])


@pytest.mark.parametrize(("target", "expected_nodes"), [(0, [0, 1, 2]), (4, [4])])
def test_subgraph_has_only_reachable_nodes(target, expected_nodes):
    edges = pa.table({"head": ["a", "b", "c"], "relation": ["may_cause"] * 3, "tail": ["b", "c", "d"]})
    graph = Graph(pa.array(list("abcde")), edges, SCHEMA)
    assert (
        graph.extract_subgraph(np.array([target]), resolve_meta_paths(SCHEMA, ())).nodes.tolist()
        == expected_nodes
    )
