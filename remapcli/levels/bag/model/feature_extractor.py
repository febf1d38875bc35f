"""Pair features from a model's resources: graph paths, embedding similarities and corpus counts.

No feature reveals whether a concept is a page's title, or which source lists it. Saved trees and networks
refer to features by position, so the order in which they are generated is part of the model format.
"""

from collections import Counter
from collections.abc import Iterator
from functools import reduce
from operator import add

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from remapcli.levels.bag.data.pmi import compute_ppmi_matrix, compute_smoothed_ppmi
from remapcli.levels.bag.model.features import (
    EdgeDependency,
    FeatureColumn,
    PairFeatures,
    normalize_l2,
    reduce_segments,
)
from remapcli.levels.bag.model.metapaths import MAX_RELATIONS_FOR_MIXED_PATHS, Graph
from remapcli.levels.bag.model.resources import GraphResources
from remapcli.modeling.parallel import map_in_threads

MAX_SEMANTIC_TYPES = 8  # Only the most frequent types get an indicator feature.
NEAREST_NEIGHBOUR_COUNT = 20
TOPIC_WEIGHT_SCALE = 100  # the stored weight of a document in which the topic is the most frequent concept
MAX_BLOCK_CELLS = 1_000_000  # of a dense [targets, nodes] block

type Feature = tuple[FeatureColumn, np.ndarray]  # one value for each directed pair


class _PairBlock:
    """Directed pairs with few enough distinct targets for a dense [distinct targets, nodes] matrix.

    Such a matrix, flattened, is a *profile*: it holds one measure of how each node relates to each target.
    An *aggregator* is a sparse matrix whose product with a profile gives, for each pair, a weighted sum of
    its target's profile over the neighbours of its source.
    """

    def __init__(self, sources: np.ndarray, targets: np.ndarray, node_count: int) -> None:
        self.sources = sources
        self.distinct_targets, self._target_indices = np.unique(targets, return_inverse=True)
        self._node_count = node_count

    def build_aggregator(self, neighbour_weights: sparse.csr_array) -> sparse.csr_array:
        """Return the aggregator [pairs, distinct targets * nodes] of a [concepts, nodes] matrix."""
        weights = neighbour_weights[self.sources]
        offsets = np.repeat(self._target_indices * self._node_count, np.diff(weights.indptr))
        shape = (len(self.sources), len(self.distinct_targets) * self._node_count)
        return sparse.csr_array((weights.data, weights.indices + offsets, weights.indptr), shape)

    def build_profile(self, target_rows: sparse.csr_array) -> np.ndarray:
        """Return the profile of a matrix that has one row for each distinct target."""
        return target_rows[:, : self._node_count].toarray().ravel()


class PairFeatureExtractor:
    """Computes the features that do not depend on a pair's sentences."""

    def __init__(self, resources: GraphResources) -> None:
        self._node_count = len(resources.nodes)
        self._embeddings = {space: normalize_l2(vectors) for space, vectors in resources.embeddings.items()}

        self._parents = resources.build_concept_matrix(resources.hierarchy, "child", "parent")
        self._children = sparse.csr_array(self._parents.T)
        self._normalized_children = sparse.diags_array(1 / (self._children.sum(axis=1) + 1)) @ self._children

        document_counts = resources.build_concept_matrix(resources.associations, "head", "tail", "documents")
        self._cooccurrence_counts = sparse.csr_array(document_counts + document_counts.T)
        self._frequencies = self._cooccurrence_counts.sum(axis=1)
        self._ppmi = compute_ppmi_matrix(self._cooccurrence_counts)
        self._topic_weights = _build_topic_matrices(resources)
        self._type_indicators = _build_type_indicators(resources)

        joint_embeddings = normalize_l2(np.hstack([self._embeddings["names"], self._embeddings["contexts"]]))
        self._nearest_neighbours = {
            "graph": _find_nearest_nodes(self._embeddings["names"], self._node_count),
            "fused": _find_nearest_nodes(joint_embeddings, self._node_count),
        }

    def extract_features(self, pairs: np.ndarray, graph: Graph) -> PairFeatures:
        """Return the features of `pairs`, [pairs, 2] concept indices, using only the edges of `graph`."""
        sources = pairs.ravel()
        targets = pairs[:, ::-1].ravel()
        adjacency = [
            sparse.csr_array(matrix[:, : self._node_count], dtype=np.float32) for matrix in graph.adjacency
        ]
        normalized_adjacency = [_normalize_adjacency(matrix) for matrix in adjacency]

        def extract_block(rows: np.ndarray) -> list[Feature]:
            block = _PairBlock(sources[rows], targets[rows], self._node_count)
            aggregators = [block.build_aggregator(matrix) for matrix in adjacency]
            return [
                *self._generate_source_features(sources[rows], graph),
                *self._generate_direct_features(sources[rows], targets[rows]),
                *self._generate_path_features(block, aggregators, adjacency, normalized_adjacency),
                *self._generate_neighbour_relatedness_features(block, aggregators),
                *self._generate_neighbour_similarity_features(block, aggregators),
                *self._generate_similar_edge_features(block, adjacency),
            ]

        blocks = _split_by_target(targets, max(1, MAX_BLOCK_CELLS // self._node_count))
        values = None
        for rows, features in zip(blocks, map_in_threads(extract_block, blocks), strict=True):
            columns, column_values = zip(*features, strict=True)
            if values is None:
                values = np.empty((len(sources), len(columns)), np.float32)
            values[rows] = np.stack(column_values, axis=1)
        assert values is not None
        return PairFeatures(values.reshape(len(pairs), 2, -1), list(columns))

    def _generate_source_features(self, sources: np.ndarray, graph: Graph) -> Iterator[Feature]:
        """Yield the source's degrees, its nearest neighbours' mean log degrees, its type and its counts."""
        for degrees in graph.degrees.T:
            yield FeatureColumn("graph", EdgeDependency.SOURCE, is_pairwise=False), degrees[sources]
        for evidence, nearest_neighbours in self._nearest_neighbours.items():
            weights = nearest_neighbours[sources]
            total_weights = weights.sum(axis=1).clip(min=1e-9)
            for weighted_sums in (weights @ np.log1p(graph.degrees[: self._node_count])).T:
                yield FeatureColumn(evidence, is_pairwise=False), weighted_sums / total_weights
        for has_type in self._type_indicators:
            yield FeatureColumn("any", is_pairwise=False), has_type[sources]
        for evidence, matrix in (
            ("graph", self._parents),
            ("graph", self._children),
            ("text", self._cooccurrence_counts),
        ):
            nonzero_counts = matrix.indptr[sources + 1] - matrix.indptr[sources]
            yield FeatureColumn(evidence, is_pairwise=False), nonzero_counts
        yield FeatureColumn("text", is_pairwise=False), self._frequencies[sources]

    def _generate_direct_features(self, sources: np.ndarray, targets: np.ndarray) -> Iterator[Feature]:
        """Yield the two concepts' cosine similarities and co-occurrence statistics."""
        for evidence, space in (("any", "names"), ("graph", "records"), ("text", "contexts")):
            source_vectors = self._embeddings[space][sources]
            target_vectors = self._embeddings[space][targets]
            has_vectors = source_vectors.any(axis=1) & target_vectors.any(axis=1)
            similarities = np.where(has_vectors, (source_vectors * target_vectors).sum(axis=1), np.nan)
            yield FeatureColumn(evidence, include_reverse=False), similarities

        # Text features are read only for a pair with a sentence, so its count is at least 1, even if that
        # sentence comes from a new corpus.
        counts = self._cooccurrence_counts[targets, sources].clip(min=1)
        marginals = self._frequencies.astype(np.float64)
        ppmi = compute_smoothed_ppmi(
            counts, marginals[sources].clip(min=1), marginals[targets].clip(min=1), marginals.sum()
        )
        yield FeatureColumn("text", include_reverse=False), ppmi
        yield FeatureColumn("text"), counts / (self._frequencies[sources] + 1)
        for topic_weights in self._topic_weights:
            yield FeatureColumn("text"), topic_weights[targets, sources] / TOPIC_WEIGHT_SCALE

    def _generate_path_features(
        self,
        block: _PairBlock,
        aggregators: list[sparse.csr_array],
        adjacency: list[sparse.csr_array],
        normalized_adjacency: list[sparse.csr_array],
    ) -> Iterator[Feature]:
        """Yield counts of two-edge paths, and degree-normalized counts of two- and three-edge paths."""
        normalized_aggregators = [block.build_aggregator(matrix) for matrix in normalized_adjacency]
        # With many relations, only a path's first edge keeps its type, to avoid thousands of columns.
        if len(adjacency) > MAX_RELATIONS_FOR_MIXED_PATHS:
            adjacency = [reduce(add, adjacency)]
            normalized_adjacency = [reduce(add, normalized_adjacency)]

        targets = block.distinct_targets
        # The aggregators supply the edge from the source, and each matrix the walk from the target.
        walks = [(aggregators, matrix[targets]) for matrix in adjacency]
        walks += [(normalized_aggregators, matrix[targets]) for matrix in normalized_adjacency]
        walks += [
            (normalized_aggregators, last_edge[targets] @ middle_edge[: self._node_count])
            for last_edge in normalized_adjacency
            for middle_edge in normalized_adjacency
        ]
        for first_edge_aggregators, target_rows in walks:
            profile = block.build_profile(target_rows)
            for aggregator in first_edge_aggregators:
                yield FeatureColumn("graph", EdgeDependency.BOTH, include_reverse=False), aggregator @ profile

    def _generate_neighbour_relatedness_features(
        self, block: _PairBlock, aggregators: list[sparse.csr_array]
    ) -> Iterator[Feature]:
        """Yield how the source's neighbours relate to the target in the hierarchy and in the corpus."""
        targets = block.distinct_targets
        parents = self._parents[targets]
        inverse_frequencies = sparse.diags_array(1 / (self._frequencies[targets] + 1))
        for evidence, target_rows in (
            ("graph", parents + parents @ self._parents),  # parents and grandparents
            ("graph", self._children[targets]),
            ("graph", parents @ self._normalized_children),  # siblings
            ("fused", self._ppmi[targets]),
            ("fused", inverse_frequencies @ self._cooccurrence_counts[targets]),
        ):
            profile = block.build_profile(target_rows)
            for aggregator in aggregators:
                yield FeatureColumn(evidence, EdgeDependency.SOURCE), aggregator @ profile

    def _generate_neighbour_similarity_features(
        self, block: _PairBlock, aggregators: list[sparse.csr_array]
    ) -> Iterator[Feature]:
        """Yield the maximum, mean and sum of fourth powers of the neighbours' similarity to the target."""
        for evidence, space in (("graph", "names"), ("fused", "contexts")):
            column = FeatureColumn(evidence, EdgeDependency.SOURCE)
            vectors = self._embeddings[space]
            profile = (vectors[block.distinct_targets] @ vectors[: self._node_count].T).ravel()
            for aggregator in aggregators:
                similarities = profile[aggregator.indices]
                degrees = np.diff(aggregator.indptr)
                fourth_powers = np.square(np.square(similarities.clip(min=0)))
                yield column, reduce_segments(np.maximum, similarities, degrees)
                yield column, reduce_segments(np.add, similarities, degrees) / np.maximum(degrees, 1)
                yield column, reduce_segments(np.add, fourth_powers, degrees)

    def _generate_similar_edge_features(
        self, block: _PairBlock, adjacency: list[sparse.csr_array]
    ) -> Iterator[Feature]:
        """Yield weighted counts of the edges between the two concepts' nearest neighbours."""
        for evidence, nearest_neighbours in self._nearest_neighbours.items():
            aggregator = block.build_aggregator(nearest_neighbours)
            target_neighbours = nearest_neighbours[block.distinct_targets]
            for matrix in adjacency:
                profile = block.build_profile(target_neighbours @ matrix[: self._node_count])
                yield FeatureColumn(evidence, include_reverse=False), aggregator @ profile


def _normalize_adjacency(matrix: sparse.csr_array) -> sparse.csr_array:
    """Divide each edge by the square root of its endpoints' degrees, to discount paths through hubs."""
    row_scales = sparse.diags_array((matrix.sum(axis=1) + 1) ** -0.5)
    column_scales = sparse.diags_array((matrix.sum(axis=0) + 1) ** -0.5)
    return sparse.csr_array(row_scales @ matrix @ column_scales, dtype=np.float32)


def _split_by_target(targets: np.ndarray, max_distinct_targets: int) -> list[np.ndarray]:
    """Split the indices of `targets` into blocks with at most `max_distinct_targets` distinct values."""
    order = np.argsort(targets, kind="stable")
    block_indices = np.unique_inverse(targets[order]).inverse_indices // max_distinct_targets
    return np.split(order, np.flatnonzero(np.diff(block_indices)) + 1)


def _build_topic_matrices(resources: GraphResources) -> list[sparse.csr_array]:
    """Return [topic, concept] weights for the rows with a null heading, then for each heading."""
    topics = resources.topics
    headings = sorted(pc.unique(topics["heading"]).drop_null().to_pylist())
    row_filters = [pc.field("heading").is_null(), *(pc.field("heading") == heading for heading in headings)]
    return [
        resources.build_concept_matrix(topics.filter(row_filter), "topic", "concept_id", "weight")
        for row_filter in row_filters
    ]


def _build_type_indicators(resources: GraphResources) -> list[np.ndarray]:
    """Return a mask [concepts] for each of the most frequent semantic types."""
    types = np.array(
        [resources.marker_types.get(concept_id, 0) for concept_id in resources.concept_ids.to_pylist()]
    )
    return [types == type_index for type_index, _ in Counter(types.tolist()).most_common(MAX_SEMANTIC_TYPES)]


def _find_nearest_nodes(vectors: np.ndarray, node_count: int) -> sparse.csr_array:
    """Return [concepts, nodes] with the cubed cosine similarity of each concept's nearest other nodes."""
    neighbour_count = min(NEAREST_NEIGHBOUR_COUNT, node_count)

    def search_block(concept_indices: np.ndarray) -> sparse.csr_array:
        similarities = (vectors[concept_indices] @ vectors[:node_count].T).clip(min=0)
        node_rows = np.flatnonzero(concept_indices < node_count)
        similarities[node_rows, concept_indices[node_rows]] = 0
        neighbours = np.argpartition(similarities, -neighbour_count, axis=1)[:, -neighbour_count:]
        weights = np.take_along_axis(similarities, neighbours, 1).ravel() ** 3
        row_offsets = np.arange(len(concept_indices) + 1) * neighbour_count
        return sparse.csr_array((weights, neighbours.ravel(), row_offsets), similarities.shape)

    block_count = 1 + len(vectors) * node_count // (10 * MAX_BLOCK_CELLS)
    blocks = np.array_split(np.arange(len(vectors)), block_count)
    return sparse.vstack(list(map_in_threads(search_block, blocks)), format="csr")
