"""Sampling the graph within two hops of a document's concepts, without the edges that would leak its labels.

All documents and threads share one adjacency list, in which each node's edges have a fixed random order. A
document stores only the few edges that are hidden from it. A node's sample is its first visible edges, so the
result equals that of a graph without the hidden edges, including the sample sizes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.arrays import concatenate_ranges
from remapcli.core.relations import Schema


class DirectEdges(NamedTuple):
    """The visible edges between the two concepts of a candidate pair. Each array is [edges]."""

    pair_indices: np.ndarray
    relation_indices: np.ndarray  # directed from the pair's head to its tail
    citation_counts: np.ndarray  # excluding the document itself


@dataclass(frozen=True)
class EdgeMask:
    """The part of the graph that is hidden from one document. It is computed once for all epochs."""

    concept_nodes: np.ndarray  # [concepts]; -1 for a concept that is not in the graph
    hidden_edges: np.ndarray  # edge indices, sorted
    direct_edges: DirectEdges


@dataclass(frozen=True)
class Neighbourhood:
    """The nodes within one hop of a document's concepts, and the sampled edges of each, grouped by node."""

    nodes: np.ndarray  # [nodes], sorted
    degrees: np.ndarray  # [nodes], counting all visible edges
    edge_counts: np.ndarray  # [nodes], counting the sampled edges
    centre_indices: np.ndarray  # [concepts], into `nodes`; -1 for a concept with no visible edge
    target_nodes: np.ndarray  # [edges]
    target_degrees: np.ndarray  # [edges]
    relation_indices: np.ndarray  # [edges], directed towards the target

    @property
    def edge_starts(self) -> np.ndarray:
        """The index of each node's first edge."""
        return np.cumsum(self.edge_counts) - self.edge_counts


class NeighbourhoodIndex:
    """The graph, indexed by node, by node pair and by cited document."""

    def __init__(
        self, edges: pa.Table, nodes: Sequence[str], schema: Schema, max_edges_per_node: int
    ) -> None:
        """Index `edges`, which has `head`, `relation`, `tail` and `documents`, and is in sampling order."""
        self.max_edges_per_node = max_edges_per_node
        self.relation_count = len(schema)
        self._node_indices = {node: index for index, node in enumerate(nodes)}
        self._node_count = len(nodes)
        node_names = pa.array(nodes, pa.string())
        relation_names = pa.array([directed.relation for directed in schema.directed_relations])
        self._heads = pc.index_in(edges["head"], node_names).to_numpy().astype(np.int32)
        self._tails = pc.index_in(edges["tail"], node_names).to_numpy().astype(np.int32)
        self._relations = pc.index_in(edges["relation"], relation_names).to_numpy().astype(np.int16)
        self._inverse_relations = np.array(schema.inverse_indices, np.int16)[self._relations]

        # The adjacency list, in CSR form. Before sorting, entries 2i and 2i + 1 are edge i's two ends.
        sources = _interleave_arrays(self._heads, self._tails)
        order = np.argsort(sources, kind="stable")
        self._adjacent_edges = (order // 2).astype(np.int32)
        self._adjacent_nodes = _interleave_arrays(self._tails, self._heads)[order]
        self._adjacent_relations = _interleave_arrays(self._relations, self._inverse_relations)[order]
        self._degrees = np.bincount(sources, minlength=len(nodes)).astype(np.int32)
        self._adjacency_starts = np.cumsum(self._degrees) - self._degrees

        pair_codes = self._encode_pairs(self._heads, self._tails)
        self._edges_by_pair = np.argsort(pair_codes, kind="stable")
        self._sorted_pair_codes = pair_codes[self._edges_by_pair]

        citation_lists = edges["documents"].combine_chunks()
        citations = citation_lists.flatten().dictionary_encode()
        self._citation_counts = pc.list_value_length(citation_lists).to_numpy()
        self._document_indices = {key: index for index, key in enumerate(citations.dictionary.to_pylist())}
        citing_edges = np.repeat(np.arange(len(edges)), self._citation_counts)
        self._edges_by_document = citing_edges[np.argsort(citations.indices)]
        self._document_offsets = np.cumsum([0, *np.bincount(citations.indices.to_numpy())])

    def build_edge_mask(
        self,
        document_key: str,
        concepts: Sequence[str],
        pairs: np.ndarray,
        *,
        keep_direct_edges: bool = False,
    ) -> EdgeMask:
        """Hide the edges that cite only this document, and those between its candidate pairs.

        Args:
            pairs: [pairs, 2] indices into `concepts`.
            keep_direct_edges: Whether an edge between a pair stays visible if it cites another document.
        """
        concept_nodes = np.array([self._node_indices.get(concept, -1) for concept in concepts], np.int32)
        citing_edges = self._get_citing_edges(document_key)
        head_nodes, tail_nodes = concept_nodes[pairs].T
        pair_edges, pair_indices = self._find_pair_edges(head_nodes, tail_nodes)
        if keep_direct_edges:
            other_citation_counts = self._citation_counts[pair_edges] - np.isin(pair_edges, citing_edges)
        else:
            other_citation_counts = np.zeros(len(pair_edges), int)
        is_visible = other_citation_counts > 0
        hidden_edges = np.union1d(
            citing_edges[self._citation_counts[citing_edges] == 1], pair_edges[~is_visible]
        )

        visible_edges = pair_edges[is_visible]
        pair_indices = pair_indices[is_visible]
        is_forward = self._heads[visible_edges] == head_nodes[pair_indices]
        relations = np.where(
            is_forward, self._relations[visible_edges], self._inverse_relations[visible_edges]
        )
        direct_edges = DirectEdges(pair_indices, relations, other_citation_counts[is_visible])
        return EdgeMask(concept_nodes, hidden_edges, direct_edges)

    def sample_neighbourhood(self, mask: EdgeMask) -> Neighbourhood:
        """Sample two hops from the document's concepts, with at most `max_edges_per_node` edges of a node."""
        degrees = self._degrees.copy()
        np.subtract.at(degrees, np.append(self._heads[mask.hidden_edges], self._tails[mask.hidden_edges]), 1)
        has_edges = mask.concept_nodes >= 0
        has_edges[has_edges] = degrees[mask.concept_nodes[has_edges]] > 0
        centre_nodes = mask.concept_nodes[has_edges]
        first_hop_entries = self._sample_entries(centre_nodes, degrees, mask.hidden_edges)
        nodes = np.union1d(centre_nodes, self._adjacent_nodes[first_hop_entries])
        entries = self._sample_entries(nodes, degrees, mask.hidden_edges)
        target_nodes = self._adjacent_nodes[entries]
        return Neighbourhood(
            nodes=nodes,
            degrees=degrees[nodes],
            edge_counts=degrees[nodes].clip(max=self.max_edges_per_node),
            centre_indices=np.where(has_edges, np.searchsorted(nodes, mask.concept_nodes), -1),
            target_nodes=target_nodes,
            target_degrees=degrees[target_nodes],
            relation_indices=self._adjacent_relations[entries],
        )

    def _encode_pairs(self, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        """Return one integer for each unordered pair of nodes. It is negative if either node is -1."""
        return np.minimum(heads, tails).astype(np.int64) * self._node_count + np.maximum(heads, tails)

    def _get_citing_edges(self, document_key: str) -> np.ndarray:
        index = self._document_indices.get(document_key)
        if index is None:
            return self._edges_by_document[:0]
        return self._edges_by_document[self._document_offsets[index] : self._document_offsets[index + 1]]

    def _find_pair_edges(self, heads: np.ndarray, tails: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the edges that join a pair of nodes in either direction, and the pair index of each."""
        pair_codes = self._encode_pairs(heads, tails)
        starts = np.searchsorted(self._sorted_pair_codes, pair_codes, "left")
        edge_counts = np.searchsorted(self._sorted_pair_codes, pair_codes, "right") - starts
        edges = self._edges_by_pair[concatenate_ranges(starts, edge_counts)]
        return edges, np.repeat(np.arange(len(pair_codes)), edge_counts)

    def _sample_entries(
        self, nodes: np.ndarray, visible_degrees: np.ndarray, hidden_edges: np.ndarray
    ) -> np.ndarray:
        """Return the indices in the adjacency list of each node's first visible edges."""
        sample_sizes = visible_degrees[nodes].clip(max=self.max_edges_per_node)
        starts = self._adjacency_starts[nodes]
        entries = concatenate_ranges(starts, sample_sizes)
        output_starts = np.cumsum(sample_sizes) - sample_sizes
        hidden_counts = self._degrees[nodes] - visible_degrees[nodes]
        # Only the few nodes with a hidden edge need filtering.
        for index in np.flatnonzero(hidden_counts):
            sample_size = sample_sizes[index]
            candidates = np.arange(starts[index], starts[index] + sample_size + hidden_counts[index])
            edges = self._adjacent_edges[candidates]
            is_visible = hidden_edges.take(hidden_edges.searchsorted(edges), mode="clip") != edges
            output_start = output_starts[index]
            entries[output_start : output_start + sample_size] = candidates[is_visible][:sample_size]
        return entries


def _interleave_arrays(even_values: np.ndarray, odd_values: np.ndarray) -> np.ndarray:
    return np.stack([even_values, odd_values], axis=1).ravel()
