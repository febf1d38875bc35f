"""Pair features against their definitions, on a graph small enough to verify by inspection."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest

from remapcli import Project
from remapcli.core.relations import DEFAULT_RELATIONS, Relation, Schema
from remapcli.levels.bag.model import feature_extractor
from remapcli.levels.bag.model.feature_extractor import PairFeatureExtractor
from remapcli.levels.bag.model.features import EdgeDependency
from remapcli.levels.bag.model.metapaths import Graph
from remapcli.levels.bag.model.resources import GraphResources
from tests.helpers.bag_models import build_untrained_remap

CONCEPT_IDS = list("abcxy")
EDGES = [
    ("a", "may_cause", "x"),
    ("x", "may_cause", "b"),
    ("a", "may_cause", "y"),
    ("y", "may_cause", "b"),
    ("a", "ddx", "y"),
]


def build_table(header, rows):
    return pa.table([list(column) for column in zip(*rows, strict=True)], names=header.split())


def extract_features(pairs, relations=DEFAULT_RELATIONS):
    vectors = np.random.default_rng(0).normal(size=(5, 4)).astype(np.float32).tolist()
    resources = GraphResources(
        concepts=build_table("concept_id name semantic_types", [(name, name, ["T"]) for name in CONCEPT_IDS]),
        edges=build_table("head relation tail", EDGES),
        hierarchy=build_table("child parent", [("c", "x")]),
        associations=build_table("head tail documents", [("a", "b", 3), ("a", "c", 1)]),
        topics=build_table(
            "topic concept_id heading weight", [("a", "b", "causes", 200), ("a", "b", None, 300)]
        ),
        vectors=pa.table(
            {
                "concept_id": CONCEPT_IDS,
                "names": vectors,
                "records": pa.nulls(5, pa.list_(pa.float32())),
                "contexts": vectors,
            }
        ),
    )
    schema = Schema(relations)
    concept_indices = resources.get_concept_indices([concept for pair in pairs for concept in pair]).reshape(
        -1, 2
    )
    graph = Graph(resources.concept_ids, resources.edges, schema)
    return PairFeatureExtractor(resources).extract_features(concept_indices, graph)


def test_extract_features_counts_two_edge_paths_by_relation():
    features = extract_features(["ab"])
    is_path_column = [column.edge_dependency == EdgeDependency.BOTH for column in features.columns]
    forward_counts, reverse_counts = features.values[0][:, is_path_column]
    # [the target's edge, the source's edge], each in the order ddx, may_cause, may_be_caused_by
    expected = np.array([[0, 0, 0], [0, 0, 0], [1, 2, 0]])
    assert forward_counts[:9].reshape(3, 3).tolist() == expected.tolist()
    assert reverse_counts[:9].reshape(3, 3).tolist() == expected.T.tolist()


def test_extract_features_is_independent_of_other_pairs_and_block_size(monkeypatch):
    pairs = ["ab", "ba", "ac", "a?", "xy"]
    batch_values = extract_features(pairs).values
    assert batch_values[0] == pytest.approx(batch_values[1, ::-1], nan_ok=True)
    monkeypatch.setattr(feature_extractor, "MAX_BLOCK_CELLS", 1)
    for pair, expected in zip(pairs, batch_values, strict=True):
        assert extract_features([pair]).values[0] == pytest.approx(expected, nan_ok=True, abs=1e-6)


def test_extract_features_uses_name_and_parent_of_concept_outside_graph():
    features = extract_features(["ac", "a?"])
    is_graph_column = [column.evidence == "graph" for column in features.columns]
    known_values, unknown_values = np.nan_to_num(features.values[:, 0][:, is_graph_column])
    assert (known_values != unknown_values).sum() > 5


def test_build_matrix_sets_edge_features_of_isolated_concept_to_nan():
    features = extract_features(["ac"])
    matrix = features.build_matrix(np.arange(1), "fused", is_isolated=np.array([[False, True]]))
    forward_values, reverse_values = matrix[0, :, : len(features.columns)]
    dependencies = np.array([column.edge_dependency for column in features.columns])
    assert np.isnan(reverse_values[dependencies != EdgeDependency.NONE]).all()
    assert np.isnan(forward_values[dependencies == EdgeDependency.BOTH]).all()
    assert forward_values[:3].tolist() == [1, 2, 0]


def test_feature_count_is_linear_in_relation_count():
    relations = DEFAULT_RELATIONS | {f"r{index}": Relation() for index in range(12)}
    assert len(extract_features(["ab"], relations).columns) < 30 * 27


def test_text_view_ignores_edges_and_graph_view_ignores_corpus(example_directory):
    _, dataset = build_untrained_remap(Project(example_directory))
    inputs = dataset.inputs
    schema = inputs.context.schema
    resources = inputs.context.resources
    rows = np.arange(len(inputs.pairs))
    is_isolated = np.zeros((len(rows), 2), bool)

    def build_matrices(resources: GraphResources, edges):
        graph = Graph(resources.concept_ids, edges, schema)
        features = PairFeatureExtractor(resources).extract_features(inputs.concept_indices, graph)
        return {
            view: np.nan_to_num(features.build_matrix(rows, view, is_isolated)) for view in ("text", "graph")
        }

    original = build_matrices(resources, resources.edges)
    with_fewer_edges = build_matrices(resources, resources.edges[:20])
    assert np.array_equal(with_fewer_edges["text"], original["text"])
    assert not np.array_equal(with_fewer_edges["graph"], original["graph"])
    with_less_text = build_matrices(
        replace(resources, associations=resources.associations[:20]), resources.edges
    )
    assert not np.array_equal(with_less_text["text"], original["text"])
    assert np.array_equal(with_less_text["graph"], original["graph"])
