import numpy as np
import pyarrow as pa
import pytest
import torch

from remapcli.core.relations import DEFAULT_RELATIONS, Schema
from remapcli.core.settings import GraphSettings
from remapcli.levels.bag.model import graph_encoder
from remapcli.levels.bag.model.graph_encoder import GraphBatch, GraphEncoder
from remapcli.levels.bag.model.metapaths import Graph, resolve_meta_paths
from tests.helpers import dgl_oracle
from tests.helpers.bag_models import CPU
from tests.helpers.dgl_oracle import HEAD_COUNT, HEAD_SIZE, INPUT_SIZE, NODE_COUNT

SCHEMA = Schema(DEFAULT_RELATIONS)
META_PATHS = resolve_meta_paths(SCHEMA, ())
ALL_NODES = np.arange(NODE_COUNT)


@pytest.fixture(scope="module")
def triplets():
    return dgl_oracle.generate_triplets()


@pytest.fixture(scope="module")
def graph(triplets):
    rows = [{"head": str(head), "relation": relation, "tail": str(tail)} for head, relation, tail in triplets]
    return Graph(pa.array(map(str, ALL_NODES)), pa.Table.from_pylist(rows), SCHEMA)


@pytest.fixture(params=["project first", "aggregate first"])
def aggregation_order(request, monkeypatch):
    monkeypatch.setattr(graph_encoder, "DENSE_SPEEDUP", 1e9 if request.param == "project first" else 1e-9)


def build_encoder(**overrides):
    torch.manual_seed(0)
    settings = GraphSettings(heads=HEAD_COUNT, head_size=HEAD_SIZE, **overrides)
    encoder = GraphEncoder(torch.randn(NODE_COUNT, INPUT_SIZE), len(SCHEMA), len(META_PATHS), 6, settings)
    torch.nn.init.normal_(encoder.bias)
    return encoder.eval()


def test_graph_encoder_matches_dgl(triplets, graph, aggregation_order):
    arrays = dict(np.load(dgl_oracle.REFERENCE_PATH))
    assert np.array_equal(arrays.pop("triplets"), triplets)
    assert META_PATHS == dgl_oracle.META_PATHS
    reference = {name: torch.from_numpy(array) for name, array in arrays.items()}
    encoder = build_encoder(features=("records",), skip=False)
    weights = {
        "features": reference["features"],
        "attention": torch.stack([reference["attn_l"], reference["attn_r"]])[:, :, 0],
        "bias": reference["bias"].view_as(encoder.bias),
    }
    for path_index, weight in enumerate(reference["fc.weight"]):
        weights[f"weights.{path_index}"] = weight.view(HEAD_COUNT, HEAD_SIZE, INPUT_SIZE)
    encoder.load_state_dict(encoder.state_dict() | weights)
    batch = GraphBatch.from_graph(graph, ALL_NODES, META_PATHS, CPU)

    path_vectors = encoder.compute_path_vectors(encoder.get_node_inputs(batch), batch)
    expected_path_vectors = reference["outputs"]
    torch.testing.assert_close(path_vectors, expected_path_vectors, atol=1e-5, rtol=1e-4)
    path_vectors.square().sum().backward()
    gradients = torch.stack([weight.grad.flatten(0, 1) for weight in encoder.weights])
    torch.testing.assert_close(gradients, reference["gradient"], atol=1e-3, rtol=1e-3)

    hidden_layer, _, query = encoder.semantic
    hidden = torch.tanh(expected_path_vectors @ hidden_layer.weight.T + hidden_layer.bias)
    path_weights = (hidden @ query.weight.T).softmax(0)
    expected_vectors = encoder.project((path_weights * expected_path_vectors).sum(0))
    torch.testing.assert_close(encoder(batch), expected_vectors, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("nodes", [[7], [NODE_COUNT - 1], [[3, 20], [20, 5], [3, 3]]])
def test_graph_encoder_on_batch_matches_whole_graph(graph, aggregation_order, nodes):
    encoder = build_encoder()
    nodes = np.array(nodes)
    all_vectors = encoder(GraphBatch.from_graph(graph, ALL_NODES, META_PATHS, CPU))
    batch_vectors = encoder(GraphBatch.from_graph(graph, nodes, META_PATHS, CPU))
    torch.testing.assert_close(batch_vectors, all_vectors[nodes])
