"""Record the outputs and gradients of DGL's layers on a small graph, as a reference for the graph encoder.

DGL has no build for a current Python, so this script needs its own environment: Python 3.11, with torch,
dgl==1.1.3, psutil, packaging and setuptools<70.
"""

import os
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

REFERENCE_PATH = Path(__file__).parents[1] / "saved" / "dgl.npz"
NODE_COUNT = 40
INPUT_SIZE = 12
HEAD_COUNT = 3
HEAD_SIZE = 5
# The directed relations are ddx, may_cause and may_be_caused_by.
META_PATHS = [(0,), (1,), (2,), (0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (2, 0), (2, 2)]


def generate_triplets():
    """Generate the graph's edges. The last node has none."""
    rng = np.random.default_rng(0)
    pairs = rng.integers(NODE_COUNT - 1, size=(90, 2)).tolist()
    return [(head, rng.choice(["ddx", "may_cause"]).item(), tail) for head, tail in pairs if head != tail]


def reverse_edges(edges):
    return [(tail, head) for head, tail in edges]


def main():
    os.environ["DGLBACKEND"] = "pytorch"
    import dgl
    from dgl.nn import GATConv

    triplets = generate_triplets()
    ddx_edges = [(head, tail) for head, relation, tail in triplets if relation == "ddx"]
    cause_edges = [(head, tail) for head, relation, tail in triplets if relation == "may_cause"]
    edges_by_relation = [ddx_edges + reverse_edges(ddx_edges), cause_edges, reverse_edges(cause_edges)]
    graph = dgl.heterograph(
        {("n", str(index), "n"): edges for index, edges in enumerate(edges_by_relation)}, {"n": NODE_COUNT}
    )
    torch.manual_seed(0)
    features = torch.randn(NODE_COUNT, INPUT_SIZE)
    records = []
    for path in META_PATHS:
        layer = GATConv(INPUT_SIZE, HEAD_SIZE, HEAD_COUNT, activation=F.elu)
        torch.nn.init.normal_(layer.bias)
        # A node receives messages from the far ends of the paths that start at it.
        path_graph = dgl.reverse(dgl.metapath_reachable_graph(graph, [str(index) for index in path]))
        outputs = layer(dgl.add_self_loop(dgl.remove_self_loop(path_graph)), features).flatten(1)
        outputs.square().sum().backward()
        records.append(layer.state_dict() | {"outputs": outputs.detach(), "gradient": layer.fc.weight.grad})
    arrays = {name: torch.stack([record[name] for record in records]) for name in records[0]}
    np.savez(REFERENCE_PATH, triplets=triplets, features=features, **arrays)


if __name__ == "__main__":
    main()
