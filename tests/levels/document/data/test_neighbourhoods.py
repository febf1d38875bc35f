import random
import sys
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pyarrow as pa
import pytest

from remapcli.core.relations import Relation, Schema
from remapcli.levels.document.data.neighbourhoods import NeighbourhoodIndex

NODES = [f"n{index}" for index in range(40)]


def generate_edges(rng):
    node_weights = range(len(NODES), 0, -1)
    pairs = {tuple(rng.choices(NODES, node_weights, k=2)) for _ in range(rng.choice([30, 300]))}
    edges = [
        {
            "head": head,
            "relation": rng.choice("rs"),
            "tail": tail,
            "documents": rng.sample("abc", rng.randrange(3)),
        }
        for head, tail in sorted(pairs)
        if head != tail
    ]
    return rng.sample(edges, len(edges))


def sample_neighbourhood(edges, concepts, pairs, max_edges_per_node, keep_direct_edges=False):
    schema = Schema({"r": Relation(), "s": Relation(symmetric=True)})
    index = NeighbourhoodIndex(pa.Table.from_pylist(edges), NODES, schema, max_edges_per_node)
    mask = index.build_edge_mask("a", concepts, pairs, keep_direct_edges=keep_direct_edges)
    return index.sample_neighbourhood(mask)


@pytest.mark.parametrize("keep_direct_edges", [False, True])
@pytest.mark.parametrize("seed", range(20))
def test_neighbourhood_equals_that_of_graph_without_hidden_edges(seed, keep_direct_edges):
    rng = random.Random(seed)
    edges = generate_edges(rng)
    concepts = [*rng.sample(NODES, 5), "absent"]
    pairs = np.argwhere(np.tri(len(concepts), k=-1))

    def is_visible(edge):
        is_direct = {edge["head"], edge["tail"]} <= set(concepts)
        return edge["documents"] != ["a"] and (not is_direct or (keep_direct_edges and edge["documents"]))

    visible_edges = list(filter(is_visible, edges))
    actual = sample_neighbourhood(edges, concepts, pairs, 4, keep_direct_edges)
    expected = sample_neighbourhood(visible_edges, concepts, pairs[:0], 4)
    for name, values in vars(actual).items():
        np.testing.assert_array_equal(values, getattr(expected, name), name)
    assert actual.edge_counts.max() <= 4

    uncapped = sample_neighbourhood(edges, concepts, pairs, 100, keep_direct_edges)
    oracle = nx.Graph((edge["head"], edge["tail"]) for edge in visible_edges)
    ego_graphs = (nx.ego_graph(oracle, concept, 2) for concept in concepts if concept in oracle)
    assert {NODES[node] for node in (*uncapped.nodes, *uncapped.target_nodes)} == set().union(*ego_graphs)


def test_sample_neighbourhood_is_thread_safe():
    rng = np.random.default_rng(0)
    edges = [
        {"head": NODES[head], "relation": "r", "tail": NODES[tail], "documents": [str(edge_index % 7)]}
        for edge_index, (head, tail) in enumerate(rng.integers(len(NODES), size=(300, 2)))
    ]
    index = NeighbourhoodIndex(pa.Table.from_pylist(edges), NODES, Schema({"r": Relation()}), 4)
    masks = [
        index.build_edge_mask(str(mask_index % 7), NODES[:2], np.array([[0, 1]])) for mask_index in range(700)
    ]

    def sample_targets(mask):
        return index.sample_neighbourhood(mask).target_nodes.tolist()

    switch_interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(4) as pool:
            assert list(pool.map(sample_targets, masks)) == list(map(sample_targets, masks))
    finally:
        sys.setswitchinterval(switch_interval)
