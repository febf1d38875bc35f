from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
import torch

from remapcli import Project
from remapcli.levels import create_pipeline
from remapcli.levels.document.dataset import prepare_document_dataset
from remapcli.levels.document.model import scorers, text_encoder
from remapcli.levels.document.model.inputs import SPECIAL_TOKEN_COUNT, DocumentBatch, DocumentInputs
from remapcli.levels.document.model.network import DocumentNetwork
from tests.helpers.abstracts import (
    CHEMICAL,
    DISEASE,
    OTHER_DISEASE,
    TRAIN_ABSTRACTS,
    format_abstract,
    format_corpus,
    format_graph,
    write_annotated_project,
)
from tests.helpers.bag_models import CPU

PAPER_SETTINGS = {"documents.graph": "tokens", "documents.scorer": "linear", "documents.collapse": False}
ARCHITECTURES = [
    {},
    PAPER_SETTINGS,
    PAPER_SETTINGS | {"documents.scorer": "biaffine"},
    {"documents.graph": "tokens"},
]
FIRST_DOCUMENT = np.arange(1)


def create_untrained_network(root, overrides):
    project = Project(root).with_overrides(overrides)
    artifacts = create_pipeline(project).ensure_artifacts("examples")
    transformer, dataset = prepare_document_dataset(project, artifacts, CPU)
    torch.manual_seed(0)
    return DocumentNetwork(dataset.inputs.context, transformer).eval(), dataset.inputs


def assert_logits_close(actual, expected):
    assert actual.keys() == expected.keys()
    for view in actual:
        np.testing.assert_allclose(actual[view], expected[view], atol=1e-4)


@pytest.fixture(scope="module")
def annotated_project_directory(tmp_path_factory, encoder_directory):
    return write_annotated_project(tmp_path_factory.mktemp("documents"), encoder_directory)


@pytest.mark.parametrize("overrides", ARCHITECTURES)
def test_logits_do_not_depend_on_batching_or_packed_bert(annotated_project_directory, overrides, monkeypatch):
    network, inputs = create_untrained_network(
        annotated_project_directory, overrides | {"documents.window": 24}
    )
    document_indices = np.arange(6)
    batched_logits = network.compute_logits(inputs, document_indices)
    single_logits = [network.compute_logits(inputs, np.array([index])) for index in document_indices]
    assert_logits_close(
        batched_logits,
        {view: np.concatenate([logits[view] for logits in single_logits]) for view in batched_logits},
    )
    monkeypatch.setattr(text_encoder, "is_plain_bert", lambda _: False)
    assert_logits_close(batched_logits, network.compute_logits(inputs, document_indices))


@pytest.mark.parametrize("overrides", [{}, PAPER_SETTINGS, {"documents.direct_edges": True}])
def test_logits_ignore_edges_that_cite_only_the_scored_document(annotated_project_directory, overrides):
    network, inputs = create_untrained_network(
        annotated_project_directory, overrides | {"documents.edges_per_node": 3}
    )
    examples = create_pipeline(Project(annotated_project_directory)).ensure_artifacts("examples")["examples"]
    document = examples.read("examples")[:1]

    def compute_logits(edges):
        context = replace(inputs.context, edges=pa.Table.from_pylist(edges))
        return network.compute_logits(DocumentInputs(context, document, CPU), FIRST_DOCUMENT)

    all_edges = inputs.context.edges.to_pylist()
    self_citing_edges = [{**edge, "documents": ["10000"]} for edge in all_edges[::3]]
    other_edges = [edge for index, edge in enumerate(all_edges) if index % 3]
    assert_logits_close(compute_logits(self_citing_edges + other_edges), compute_logits(other_edges))
    with pytest.raises(AssertionError):
        assert_logits_close(compute_logits(all_edges), compute_logits(other_edges))


@pytest.mark.parametrize("direct_edges", [False, True])
def test_graph_logits_use_direct_edge_only_when_enabled(tmp_path, encoder_directory, direct_edges):
    relation, head, tail = TRAIN_ABSTRACTS[0].relations[0]
    graph = format_graph(
        [abstract for abstract in TRAIN_ABSTRACTS if (relation, head, tail) not in abstract.relations]
    )
    graph_logits = []
    for triplets in (graph, graph + f"{head}\t{relation}\t{tail}\t999\n"):
        root = write_annotated_project(tmp_path, encoder_directory, triplets=triplets)
        network, inputs = create_untrained_network(root, {"documents.direct_edges": direct_edges})
        graph_logits.append(network.compute_logits(inputs, FIRST_DOCUMENT)["graph"])
    assert np.allclose(*graph_logits, equal_nan=True) != direct_edges


def test_graph_tokens_share_position_ids_with_their_mentions(annotated_project_directory):
    _, inputs = create_untrained_network(annotated_project_directory, PAPER_SETTINGS)
    batch = DocumentBatch(inputs, FIRST_DOCUMENT)
    layout = text_encoder.build_window_layout(batch, has_graph_tokens=True)
    is_graph_token = layout.embedding_indices >= batch.token_count + SPECIAL_TOKEN_COUNT
    is_mention_start = np.isin(layout.embedding_indices, batch.mentions.first_tokens)
    np.testing.assert_array_equal(layout.position_ids[is_graph_token], layout.position_ids[is_mention_start])


def test_neighbourhood_encoder_matches_dense_gcn(annotated_project_directory):
    network, inputs = create_untrained_network(annotated_project_directory, {})
    nodes = inputs.context.nodes
    mask = inputs.edge_masks[0]
    adjacency = torch.eye(len(nodes))
    for edge_index, edge in enumerate(inputs.context.edges.to_pylist()):
        head = nodes.index(edge["head"])
        tail = nodes.index(edge["tail"])
        adjacency[[head, tail], [tail, head]] += float(edge_index not in mask.hidden_edges)
    scale = adjacency.sum(1) ** -0.5
    adjacency = scale[:, None] * adjacency * scale
    first_layer, second_layer = network.graph.layers
    expected = second_layer(adjacency @ first_layer(adjacency @ network.graph.nodes).relu())
    torch.testing.assert_close(
        network.graph(DocumentBatch(inputs, FIRST_DOCUMENT)), expected[mask.concept_nodes]
    )


@pytest.mark.parametrize("overrides", [{}, PAPER_SETTINGS])
@pytest.mark.parametrize("filler", ["The pain is common.", "and"])
def test_long_document_keeps_all_pairs_and_is_encoded_once(tmp_path, encoder_directory, overrides, filler):
    segments = [CHEMICAL, *[filler] * 1500, DISEASE, "and", OTHER_DISEASE]
    corpus = format_abstract(1, segments, [("causes", CHEMICAL, OTHER_DISEASE)]) + format_corpus(
        TRAIN_ABSTRACTS
    )
    root = write_annotated_project(tmp_path, encoder_directory, corpus=corpus)
    network, inputs = create_untrained_network(root, overrides)
    encoded_token_counts = []

    def record_token_count(_module, _arguments, outputs):
        token_states, _ = outputs
        encoded_token_counts.append(len(token_states))

    network.encoder.register_forward_hook(record_token_count)
    logits = network.compute_logits(inputs, FIRST_DOCUMENT)[network.views[0]]
    assert np.isfinite(logits).any(axis=1).tolist() == [True, True]
    assert encoded_token_counts == [inputs.documents[0].token_count]
    assert inputs.documents[0].token_count > 1500


def test_context_scorer_chunking_preserves_logits_and_gradients(annotated_project_directory, monkeypatch):
    results = []
    for max_elements in (scorers.MAX_ATTENTION_ELEMENTS, 40):
        monkeypatch.setattr(scorers, "MAX_ATTENTION_ELEMENTS", max_elements)
        network, inputs = create_untrained_network(annotated_project_directory, {})
        logits = network(DocumentBatch(inputs, np.arange(3)))["text"]
        logits.sum().backward()
        results.append((logits, network.scorer.query.weight.grad))
    torch.testing.assert_close(*results)
