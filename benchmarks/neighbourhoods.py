"""Time two-hop neighbourhoods for 80,000 documents on a generated graph of CTD's size, against networkx."""

import argparse
import gc
import resource
import time
from itertools import combinations, islice

import numpy as np
import pyarrow as pa

from remapcli.core.relations import Relation, Schema
from remapcli.levels.document.data.neighbourhoods import NeighbourhoodIndex

CHEMICAL_COUNT = 15_000  # The first nodes are chemicals, which are the heads of all edges.
NODE_COUNT = 75_000
EDGE_COUNT = 2_400_000
MAX_EDGES_PER_NODE = 100
RELATIONS = [f"r{index}" for index in range(14)]


def sample_zipf(rng, low, high, shape):
    """Sample integers in [low, high) by Zipf's law, so that the first few nodes are hubs."""
    weights = 1 / np.arange(1, high - low + 1) ** 0.9
    return low + rng.choice(high - low, shape, p=weights / weights.sum())


def generate_dataset(document_count):
    """Return the edge table, the node names, and the concepts of each document."""
    rng = np.random.default_rng(0)
    candidate_heads = sample_zipf(rng, 0, CHEMICAL_COUNT, 2 * EDGE_COUNT)
    candidate_tails = sample_zipf(rng, CHEMICAL_COUNT, NODE_COUNT, 2 * EDGE_COUNT)
    pair_codes = np.unique(candidate_heads * NODE_COUNT + candidate_tails)
    heads, tails = np.divmod(rng.permutation(pair_codes)[:EDGE_COUNT], NODE_COUNT)
    node_names = pa.array(map(str, range(NODE_COUNT)))
    citations = pa.array(rng.integers(document_count, size=EDGE_COUNT)).cast(pa.string())
    edges = {
        "head": node_names.take(heads),
        "relation": pa.array(RELATIONS).take(rng.integers(len(RELATIONS), size=EDGE_COUNT)),
        "tail": node_names.take(tails),
        "documents": pa.ListArray.from_arrays(np.arange(EDGE_COUNT + 1), citations),
    }
    chemicals = sample_zipf(rng, 0, CHEMICAL_COUNT, (document_count, 4))
    other_concepts = sample_zipf(rng, CHEMICAL_COUNT, NODE_COUNT, (document_count, 8))
    document_concepts = [
        [str(node) for node in dict.fromkeys(row)] for row in np.hstack([chemicals, other_concepts]).tolist()
    ]
    return pa.table(edges), node_names.to_pylist(), document_concepts


def run_remap(edges, nodes, document_concepts):
    """Return the edge count of each neighbourhood. The edges are materialised, as they are for a batch."""
    schema = Schema(dict.fromkeys(RELATIONS, Relation()))
    index = NeighbourhoodIndex(edges, nodes, schema, MAX_EDGES_PER_NODE)
    masks = [
        index.build_edge_mask(str(document_index), concepts, np.argwhere(np.tri(len(concepts), k=-1)))
        for document_index, concepts in enumerate(document_concepts)
    ]
    return [len(index.sample_neighbourhood(mask).target_nodes) for mask in masks]


class NetworkxSampler:
    """The baseline. Like remap, it takes each node's first edges, which is faster than a random sample."""

    def __init__(self, edges):
        import networkx as nx

        self.graph = nx.Graph()
        self.edges_by_document = {}
        for head, relation, tail, (document_key,) in zip(*edges.to_pydict().values(), strict=True):
            self.graph.add_edge(head, tail, relation=relation)
            self.edges_by_document.setdefault(document_key, []).append((head, tail))
        # The views of networkx are several times slower than its plain dicts.
        self.adjacency = dict(self.graph.adjacency())

    def sample_neighbourhood(self, document_key, concepts):
        """Return the sampled edges of each node within one hop of `concepts`."""
        direct_edges = [pair for pair in combinations(concepts, 2) if self.graph.has_edge(*pair)]
        hidden_neighbours = {}
        for head, tail in [*direct_edges, *self.edges_by_document.get(document_key, ())]:
            hidden_neighbours.setdefault(head, set()).add(tail)
            hidden_neighbours.setdefault(tail, set()).add(head)

        def sample_edges(node):
            excluded_nodes = hidden_neighbours.get(node, ())
            visible_edges = (
                (node, neighbour, attributes)
                for neighbour, attributes in self.adjacency[node].items()
                if neighbour not in excluded_nodes
            )
            return list(islice(visible_edges, MAX_EDGES_PER_NODE))

        centres = [node for node in concepts if node in self.graph]
        nodes = {*centres, *(neighbour for node in centres for _, neighbour, _ in sample_edges(node))}
        return [edge for node in nodes for edge in sample_edges(node)]


def main():
    """Time both implementations, and check that their neighbourhoods have the same sizes."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, default=80_000)
    parser.add_argument("--sample", type=int, default=300)
    arguments = parser.parse_args()
    edges, nodes, document_concepts = generate_dataset(arguments.documents)
    start_time = time.process_time()
    remap_sizes = run_remap(edges, nodes, document_concepts)
    remap_seconds = time.process_time() - start_time
    peak_gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    _, degrees = np.unique(edges["head"].to_numpy(), return_counts=True)
    print(
        f"{len(edges):,} edges, {degrees.max():,} at the largest hub, "
        f"{np.mean(remap_sizes):,.0f} in a neighbourhood"
    )
    print(f"remap: {remap_seconds:.1f} s including indexing, {peak_gigabytes:.2f} GB including generation")

    sampler = NetworkxSampler(edges)
    gc.disable()  # Otherwise, garbage collection over the graph's objects dominates the time.
    start_time = time.process_time()
    networkx_sizes = [
        len(sampler.sample_neighbourhood(str(document_index), concepts))
        for document_index, concepts in enumerate(document_concepts[: arguments.sample])
    ]
    networkx_seconds = (time.process_time() - start_time) * len(document_concepts) / len(networkx_sizes)
    assert networkx_sizes == remap_sizes[: len(networkx_sizes)]
    print(
        f"networkx: {networkx_seconds:,.0f} s extrapolated from {len(networkx_sizes)} documents, "
        f"excluding graph construction: {networkx_seconds / remap_seconds:.0f}x"
    )


if __name__ == "__main__":
    main()
