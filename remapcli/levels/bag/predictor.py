"""Applying a bag-level model to a corpus."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import override

import polars as pl

from remapcli.core.columns import PAIR, SIDES, TRIPLET
from remapcli.core.counters import apply_filters
from remapcli.core.files import lock_directory
from remapcli.core.logging import logger
from remapcli.evaluation.gold import GoldFiles
from remapcli.evaluation.result import Evaluation
from remapcli.graph.labelled_pairs import sort_pair
from remapcli.graph.reviews import apply_reviews
from remapcli.levels.bag.candidates import compute_bag_fingerprints, select_new_pairs
from remapcli.levels.bag.data.partitions import collect_pair_bags, partition_bags
from remapcli.levels.bag.edge_filters import filter_edges
from remapcli.levels.bag.edges import build_edge_table, rank_sentences
from remapcli.levels.bag.gold import read_gold_pairs
from remapcli.levels.bag.saved_model import STORED_STAGES, BagSavedModel
from remapcli.levels.bag.score_cache import ScoreCache, build_score_table
from remapcli.pipeline.executor import run_scoring
from remapcli.pipeline.runner import Pipeline
from remapcli.prediction.edges import (
    add_triplet_columns,
    explode_relations,
    remove_reviewed,
    sort_by_probability,
)
from remapcli.prediction.explanation import Explanation, build_explanation
from remapcli.prediction.predictor import Predictor
from remapcli.prediction.saved_model import Pairs
from remapcli.storage.artifacts import Artifact


class BagPredictor(Predictor[BagSavedModel]):
    """Ranks the pairs that share a sentence, caching each pair's scores by the fingerprint of its bag."""

    @override
    def _pin_model_lexicon(self, pipeline: Pipeline) -> Pipeline:
        return replace(
            pipeline, pinned_artifacts={name: self.saved_model.directory / name for name in STORED_STAGES}
        )

    @cached_property
    @override
    def artifacts(self) -> dict[str, Artifact]:
        optional_stages = filter(self.pipeline.can_build, ["triplets"])
        return self.pipeline.ensure_artifacts("pairs", "corpus", "lexicon", "hierarchy", *optional_stages)

    @cached_property
    @override
    def lexicon(self) -> Artifact:
        return self.pipeline.ensure_artifacts("lexicon")["lexicon"]

    @cached_property
    @override
    def known_edges(self) -> pl.DataFrame:
        """The project's current graph, and the model's graph with its held-out edges."""
        tables = [self.saved_model.read_table("known")]
        if "triplets" in self.artifacts:
            tables.append(self.artifacts["triplets"].read("triplets", TRIPLET))
        return apply_reviews(pl.concat(map(pl.DataFrame, tables)).unique(maintain_order=True), self.reviews)

    @override
    def predict_new_edges(
        self, min_probability: float, concept_id: str | None = None
    ) -> tuple[pl.DataFrame, Counter[str]]:
        if "trees" not in self.saved_model.settings.model.members:
            logger.warning(
                "This model has no trees to score its training negatives out of fold, so those rank too low."
            )
        counts: Counter[str] = Counter()
        fingerprints = compute_bag_fingerprints(self.artifacts, concept_id)
        pairs = select_new_pairs(fingerprints, self.known_edges, self.schema, self.artifacts, counts)
        cache = ScoreCache(self.output_directory)
        with lock_directory(self.output_directory, "predicting"):
            with cache.prepare_tasks(self.saved_model, pairs, self.artifacts) as tasks:
                run_scoring(self.project, tasks)
            scores = cache.read_scores(pairs)
            counts["pruned by the first pass"] = int(scores["pruned"].sum())
            if concept_id is None:
                cache.compact_files(scores)
            rows = explode_relations(scores, self.schema, min_probability)
            rows = apply_filters(rows, {"reviewed": partial(remove_reviewed, reviews=self.reviews)}, counts)
            edges = self._build_filtered_edges(rows, pairs.join(rows, on=PAIR, how="semi"), counts)
        counts["edges"] = len(edges)
        return edges, counts

    @override
    def score_pairs(self, pairs: Pairs, min_probability: float = 0) -> pl.DataFrame:
        pair_table = _build_pair_table(pairs)
        bags = collect_pair_bags(pair_table.rows(), self.artifacts)
        scores = build_score_table(self.saved_model, pair_table, bags, prune=False)
        if unscored_count := sum(not any(probabilities) for probabilities in scores["fused"].to_list()):
            logger.warning(
                "%d of the pairs have neither a sentence nor an edge, or fit no relation.", unscored_count
            )
        return self._build_edges(explode_relations(scores, self.schema, min_probability), bags)

    @override
    def score_all_candidates(self) -> pl.DataFrame:
        pairs = compute_bag_fingerprints(self.artifacts).select(PAIR).rows()
        if not pairs:
            min_words = self.saved_model.settings.pairs.min_words
            logger.warning("No sentence of %d words or more names two concepts.", min_words)
        return self.score_pairs(pairs)

    @override
    def explain_pair(self, pair: tuple[str, str], *, full: bool) -> Explanation:
        pair_table = _build_pair_table([pair])
        bags = collect_pair_bags([pair], self.artifacts)
        fingerprint = compute_bag_fingerprints(self.artifacts, pair[0]).join(pair_table, on=PAIR)
        scores = ScoreCache(self.output_directory).read_scores(fingerprint)
        if scores.is_empty() or (full and scores["pruned"][0]):
            scores = build_score_table(self.saved_model, pair_table, bags, prune=False)
        rows = explode_relations(scores, self.schema).sort("fused", descending=True, maintain_order=True)
        sentences = rank_sentences(rows.head(1), bags, self.schema)
        edges = self._build_edges(rows, bags)
        return build_explanation(pair, edges, sentences, self.known_edges, self.concept_names, self.schema)

    @override
    def attach_evidence(self, decisions: pl.DataFrame) -> pl.DataFrame:
        bags = collect_pair_bags(decisions.select(PAIR).unique().rows(), self.artifacts)
        unknown_columns = {  # The held-out table stores only fused probabilities.
            **dict.fromkeys(SIDES, pl.lit(None, pl.Float32)),
            **dict.fromkeys(("has_text", "has_graph", "pruned"), pl.lit(False)),
            "effects": pl.lit([], pl.List(pl.Float32)),
        }
        return self._build_edges(
            add_triplet_columns(decisions.with_columns(**unknown_columns), self.schema), bags
        )

    @override
    def evaluate_gold(
        self, gold_files: GoldFiles, relations: Sequence[str], target_precision: float
    ) -> Evaluation:
        from remapcli.levels.bag.evaluation import evaluate_pairs

        gold = read_gold_pairs(gold_files, self.schema, relations)
        artifacts = self.pipeline.ensure_artifacts("pairs", "corpus", "lexicon")
        return evaluate_pairs(self.project, artifacts, gold, self.saved_model, target_precision)

    def _build_filtered_edges(
        self, rows: pl.DataFrame, pairs: pl.DataFrame, counts: Counter[str]
    ) -> pl.DataFrame:
        """Filter the edges and attach their evidence, holding one partition of sentences at a time."""
        tables = []
        with partition_bags(pairs, self.artifacts, self.output_directory) as partitions:
            for partition in partitions:
                bags = partition.read_bags()
                partition_rows = rows.join(partition.pairs, on=PAIR, how="semi")
                partition_rows = filter_edges(partition_rows, bags, self.schema, self.concept_names, counts)
                tables.append(self._build_edges(partition_rows, bags))
        return sort_by_probability(pl.concat(tables))

    def _build_edges(self, rows: pl.DataFrame, bags: pl.DataFrame) -> pl.DataFrame:
        return build_edge_table(rows, bags, self.schema, self.concept_names)


def _build_pair_table(pairs: Pairs) -> pl.DataFrame:
    """Return the distinct unordered pairs, sorted, with the lesser id as `head`."""
    return pl.DataFrame(
        sorted({sort_pair(*pair) for pair in pairs}), dict.fromkeys(PAIR, pl.String), orient="row"
    )
