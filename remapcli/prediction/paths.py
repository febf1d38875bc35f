"""Short paths between two concepts in the graph, as in the REMAP paper's Figure 3."""

import heapq
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise

type StoredTriplet = tuple[str, str, str]  # in its stored direction, whichever way a path crosses it


class PathFinder:
    """An undirected adjacency index over triplets."""

    def __init__(self, triplets: Iterable[StoredTriplet]) -> None:
        self._adjacency: dict[str, dict[str, list[StoredTriplet]]] = defaultdict(dict)
        for triplet in sorted(triplets):
            head, _, tail = triplet
            pair_triplets = self._adjacency[head].setdefault(tail, [])
            pair_triplets.append(triplet)
            self._adjacency[tail][head] = pair_triplets

    def get_direct_edges(self, source: str, target: str) -> list[StoredTriplet]:
        """Return the triplets between two concepts, in either direction."""
        return self._adjacency[source].get(target, [])

    def find_paths(self, source: str, target: str, max_paths: int) -> list[dict[str, list]]:
        """Return paths of two edges and then of three, those through low-degree concepts first."""
        adjacency = self._adjacency
        source_neighbours = adjacency[source].keys() - {source, target}
        target_neighbours = adjacency[target].keys() - {source, target}
        two_hop = ((len(adjacency[middle]), middle) for middle in source_neighbours & target_neighbours)
        routes = [[source, middle, target] for _, middle in heapq.nsmallest(max_paths, two_hop)]
        three_hop = (
            (len(adjacency[first]) * len(adjacency[second]), first, second)
            for first in source_neighbours
            for second in target_neighbours.intersection(adjacency[first])
        )
        if len(routes) < max_paths:
            best_three_hop = heapq.nsmallest(max_paths - len(routes), three_hop)
            routes += [[source, first, second, target] for _, first, second in best_three_hop]
        return [
            {"concepts": route, "steps": [self.get_direct_edges(*ends) for ends in pairwise(route)]}
            for route in routes
        ]
