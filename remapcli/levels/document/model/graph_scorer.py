"""Scoring candidate pairs from the graph alone, by their GCN embeddings and the paths between them."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.sparse import csr_array
from torch import Tensor, nn

from remapcli.core.arrays import concatenate_ranges
from remapcli.levels.document.data.neighbourhoods import DirectEdges, Neighbourhood
from remapcli.levels.document.model.graph_encoder import compute_edge_weights
from remapcli.levels.document.model.inputs import DocumentBatch
from remapcli.modeling.dropout import apply_dropout

DROPOUT_RATE = 0.3


class GraphScorer(nn.Module):
    """A feed-forward network over a pair's path features and concept embeddings."""

    def __init__(
        self, graph_relation_count: int, embedding_size: int, hidden_size: int, relation_count: int
    ) -> None:
        super().__init__()
        self.graph_relation_count = graph_relation_count
        self.paths = nn.Linear(9 * graph_relation_count + 2, hidden_size)
        self.vectors = nn.Linear(3 * embedding_size, hidden_size)
        self.out = nn.Linear(hidden_size, relation_count)

    def forward(self, batch: DocumentBatch, concept_embeddings: Tensor) -> Tensor:
        """Return logits [pairs, relations]."""
        inputs = batch.inputs
        dropout_rate = DROPOUT_RATE if self.training else 0.0
        path_features = [
            compute_path_features(
                neighbourhood,
                inputs.edge_masks[document_index].direct_edges,
                inputs.documents[document_index].pairs,
                self.graph_relation_count,
                inputs.context.settings.documents.edges_per_node,
            )
            for neighbourhood, document_index in zip(
                batch.neighbourhoods, batch.document_indices, strict=True
            )
        ]
        head_concepts, tail_concepts = batch.pairs.T
        heads = concept_embeddings.index_select(0, inputs.device.to_tensor(head_concepts))
        tails = concept_embeddings.index_select(0, inputs.device.to_tensor(tail_concepts))
        pair_embeddings = apply_dropout(torch.cat([heads, tails, heads * tails], 1), dropout_rate)
        hidden = self.paths(inputs.device.to_tensor(np.concatenate(path_features))) + self.vectors(
            pair_embeddings
        )
        return self.out(apply_dropout(F.gelu(hidden), dropout_rate))


def compute_path_features(
    neighbourhood: Neighbourhood,
    direct_edges: DirectEdges,
    pairs: np.ndarray,
    relation_count: int,
    max_edges_per_node: int,
) -> np.ndarray:
    """Return log-scaled features [pairs, 9 * relation_count + 2] of one document's candidate pairs.

    The first columns are the citation counts of the direct edges, by relation. Each concept of the pair then
    adds its degree and, by relation, its edge count, its edge fraction, and the weights of the two-hop and
    three-hop paths that reach it from the other concept.
    """
    concept_count = len(neighbourhood.centre_indices)
    node_count = len(neighbourhood.nodes)
    # Arrays over nodes get an extra, empty row, which the centre index -1 of a concept with no edge selects.
    centres = neighbourhood.centre_indices
    centre_degrees = np.append(neighbourhood.degrees, [0])[centres]
    centre_edge_counts = np.append(neighbourhood.edge_counts, [0])[centres]
    centre_edges = concatenate_ranges(np.append(neighbourhood.edge_starts, [0])[centres], centre_edge_counts)

    weights = compute_edge_weights(neighbourhood, max_edges_per_node)
    sources = np.repeat(np.arange(node_count), neighbourhood.edge_counts)
    targets = np.searchsorted(neighbourhood.nodes, neighbourhood.target_nodes)
    inner_edges = np.flatnonzero(np.append(neighbourhood.nodes, [-1])[targets] == neighbourhood.target_nodes)
    adjacency = csr_array(
        (weights[inner_edges], (sources[inner_edges], targets[inner_edges])), (node_count + 1, node_count + 1)
    )
    one_hop = adjacency[centres].toarray()  # [concepts, nodes + 1]
    two_hops = one_hop @ adjacency

    # The last hop of a path is split by relation: one row for each concept and relation.
    edge_concepts = np.repeat(np.arange(concept_count), centre_edge_counts)
    last_hop_rows = edge_concepts * relation_count + neighbourhood.relation_indices[centre_edges]
    row_count = concept_count * relation_count
    last_hop = csr_array(
        (weights[centre_edges], (last_hop_rows, targets[centre_edges])), (row_count, node_count + 1)
    )
    relation_edge_counts = np.bincount(last_hop_rows, minlength=row_count).reshape(
        concept_count, relation_count
    )
    path_weights = [  # each [end concepts, relations, start concepts]
        (last_hop @ prefix.T).reshape(concept_count, relation_count, concept_count)
        for prefix in (one_hop, two_hops)
    ]

    # The constant factors bring the features to similar ranges.
    direct_citations = np.zeros((len(pairs), relation_count))
    direct_citations[direct_edges.pair_indices, direct_edges.relation_indices] = (
        3 * direct_edges.citation_counts
    )
    columns: list[np.ndarray] = [direct_citations]
    heads, tails = pairs.T
    for starts, ends in ((heads, tails), (tails, heads)):
        columns.append(centre_degrees[ends, None])
        columns.append(relation_edge_counts[ends])
        columns.append(10 * relation_edge_counts[ends] / centre_edge_counts[ends, None].clip(min=1))
        columns.extend(1000 * paths[ends, :, starts] for paths in path_weights)
    return (np.log1p(np.concatenate(columns, axis=1)) / 2).astype(np.float32)
