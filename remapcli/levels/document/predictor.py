"""Applying a document-level model to a corpus."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import override

import polars as pl

from remapcli.core.columns import PAIR, TRIPLET
from remapcli.core.counters import RowFilter, apply_filters
from remapcli.core.logging import logger
from remapcli.evaluation.gold import GoldFiles
from remapcli.evaluation.result import Evaluation
from remapcli.exporting.pubtator import format_pubtator
from remapcli.graph.hierarchy import remove_ancestor_pairs
from remapcli.graph.pair_hashing import SORTED_PAIR_EXPRESSIONS
from remapcli.graph.reviews import apply_reviews
from remapcli.levels.document.edges import (
    attach_passage_texts,
    build_document_triplets,
    build_edge_table,
    rank_documents,
)
from remapcli.levels.document.saved_model import DocumentSavedModel
from remapcli.levels.document.score_cache import ConceptGroups, DocumentScoreCache
from remapcli.levels.document.scoring import score_documents
from remapcli.linking.identifiers import match_ids, normalize_ids, resolve_concept_ids
from remapcli.pipeline.runner import Pipeline
from remapcli.prediction.edges import DIRECTED_TRIPLET, remove_reviewed
from remapcli.prediction.explanation import Explanation, build_explanation
from remapcli.prediction.predictor import Predictor
from remapcli.prediction.saved_model import Pairs
from remapcli.storage.artifacts import Artifact


class DocumentPredictor(Predictor[DocumentSavedModel]):
    """Scores every document, and aggregates the documents' relations into edges."""

    @override
    def _pin_model_lexicon(self, pipeline: Pipeline) -> Pipeline:
        # Mentions that are linked with the model's glossary must not replace the project's own.
        return replace(
            pipeline,
            pinned_artifacts={"lexicon": self.saved_model.directory / "glossary"},
            write_directory=self.output_directory / "artifacts",
        )

    @cached_property
    @override
    def artifacts(self) -> dict[str, Artifact]:
        """The glossary, which also has the annotations' concepts, is substituted for `lexicon`."""
        optional_stages = (
            () if self.project.frozen else filter(self.pipeline.can_build, ("triplets", "hierarchy"))
        )
        artifacts = self.pipeline.ensure_artifacts("corpus", "entities", "glossary", *optional_stages)
        return artifacts | {"lexicon": artifacts["glossary"]}

    @cached_property
    @override
    def lexicon(self) -> Artifact:
        return self.artifacts["glossary"]

    @cached_property
    @override
    def known_edges(self) -> pl.DataFrame:
        """The model's graph and training labels, and the project's current graph."""
        tables = [self.saved_model.read_table("graph"), self.saved_model.read_table("labels")]
        if "triplets" in self.artifacts:
            tables.append(self.artifacts["triplets"].read("triplets", TRIPLET))
        triplets = pl.concat(map(pl.DataFrame, tables))
        node_ids = pl.concat([triplets["head"], triplets["tail"]]).unique(maintain_order=True).to_list()
        concept_ids = match_ids(node_ids, node_ids) | resolve_concept_ids(
            self.lexicon, node_ids, include_names=True
        )
        triplets = triplets.with_columns(pl.col(PAIR).replace(concept_ids)).unique(maintain_order=True)
        return apply_reviews(triplets, self.reviews)

    @override
    def predict_new_edges(
        self, min_probability: float, concept_id: str | None = None
    ) -> tuple[pl.DataFrame, Counter[str]]:
        def count_edges(rows: pl.DataFrame) -> int:
            return rows.filter(pl.col("fused") >= min_probability).n_unique(DIRECTED_TRIPLET)

        filters: dict[str, RowFilter] = {
            "in the graph or the labels": self._remove_known_pairs,
            "reviewed": partial(remove_reviewed, reviews=self.reviews),
            "ancestor and descendant": self._remove_ancestor_pairs,
            "every passage that states it is negated": pl.col("affirmed"),
        }
        rows = self._collect_triplets(min_probability, None if concept_id is None else [[concept_id]])
        counts = Counter({"edges that documents state": count_edges(rows)})
        rows = apply_filters(rows, filters, counts, count_edges)
        counts["edges"] = count_edges(rows)
        return self._build_edges(rows, min_probability), counts

    @override
    def score_pairs(self, pairs: Pairs, min_probability: float = 0) -> pl.DataFrame:
        return self._build_edges(self._collect_pair_triplets(pairs, min_probability), min_probability)

    @override
    def score_all_candidates(self) -> pl.DataFrame:
        edges = self._build_edges(self._collect_triplets(0), 0)
        if edges.is_empty():
            logger.warning("The text names no two concepts that fit a relation.")
        return edges

    @override
    def explain_pair(self, pair: tuple[str, str], *, full: bool) -> Explanation:
        rows = self._collect_pair_triplets([pair], 0)
        edges = self._build_edges(rows, 0)
        best_edge_rows = rows.join(edges.head(1), left_on=DIRECTED_TRIPLET, right_on=TRIPLET, how="semi")
        passages = attach_passage_texts(rank_documents(best_edge_rows), self._load_texts)
        return build_explanation(pair, edges, passages, self.known_edges, self.concept_names, self.schema)

    @override
    def attach_evidence(self, decisions: pl.DataFrame) -> pl.DataFrame:
        """Score the decisions' documents again, since the model directory stores no passages."""
        examples = self.pipeline.open_artifact("examples")
        if examples is None:
            return self.score_pairs([])
        documents = pl.DataFrame(examples.read("examples")).join(decisions, on="key", how="semi")
        documents = documents.with_columns(doc=pl.int_range(pl.len(), dtype=pl.Int32))
        scores = score_documents(self.saved_model, documents).with_columns(shard=pl.lit(""))
        rows = build_document_triplets(scores, self.schema, self._concept_ids, 0)
        decisions = decisions.join(documents.select("key", "doc"), on="key")
        decisions = decisions.with_columns(pl.col(PAIR).replace(self._concept_ids))
        rows = rows.join(decisions, on=["doc", *PAIR, "relation_index"], how="semi")
        # A concept that only a validation file mentions is not in the glossary, so its mention names it.
        mentions = (
            documents.select("text", "mentions").explode("mentions").unnest("mentions").drop_nulls("key")
        )
        concept_names = dict(mentions.select("key", _slice_text(pl.col("text"))).rows()) | self.concept_names

        def load_texts(passages: pl.DataFrame) -> pl.DataFrame:
            return passages.with_columns(_slice_text(pl.lit(documents["text"][passages["doc"]])))

        return build_edge_table(rows, 0, concept_names, load_texts)

    @override
    def evaluate_gold(
        self, gold_files: GoldFiles, relations: Sequence[str], target_precision: float
    ) -> Evaluation:
        from remapcli.levels.document.gold import read_gold_documents

        gold = read_gold_documents(self.project, self.artifacts, gold_files, self.schema, relations)

        from remapcli.levels.document.evaluation import evaluate_documents  # imports torch

        return evaluate_documents(self.project, self.lexicon, gold, self.saved_model)

    @override
    def collect_stage_counts(self) -> dict[str, dict[str, int]]:
        return {name: counts for name, counts in super().collect_stage_counts().items() if name != "lexicon"}

    def format_pubtator(self, min_probability: float) -> Iterator[str]:
        """Yield every document in PubTator format, with all its predicted relations except rejected ones."""
        rejected_reviews = self.reviews.filter(~pl.col("accepted"))
        for shard, scores in self._score_cache.iter_scores():
            documents = pl.read_parquet(
                shard.corpus_directory / "documents.parquet", glob=False
            ).with_row_index("doc")
            mentions = pl.read_parquet(shard.entities_directory / "mentions.parquet", glob=False)
            mentions = mentions.with_columns(
                concept_id=normalize_ids(mentions["concept_id"]).replace(self._concept_ids)
            )
            rows = build_document_triplets(scores, self.schema, self._concept_ids, min_probability)
            rows = remove_reviewed(rows.filter("affirmed"), rejected_reviews).sort(DIRECTED_TRIPLET)
            yield from format_pubtator(shard.remove_dropped(documents), mentions, rows)

    @cached_property
    def _score_cache(self) -> DocumentScoreCache:
        return DocumentScoreCache(self.project, self.saved_model, self.artifacts, self.output_directory)

    @cached_property
    def _concept_ids(self) -> dict[str, str]:
        """The glossary's first concept id for each normalized id."""
        concept_ids = pl.Series(self.lexicon.read("concepts", ["concept_id"])["concept_id"]).reverse()
        return dict(zip(normalize_ids(concept_ids), concept_ids, strict=True))

    def _collect_triplets(self, min_probability: float, groups: ConceptGroups | None = None) -> pl.DataFrame:
        """Return the rows of each document and triplet, with the lesser id as `head`."""
        # An edge's `documents` counts all that reach the decision threshold, even below `min_probability`.
        threshold = min(min_probability, self.saved_model.calibration.decision_threshold)
        rows = pl.concat(
            build_document_triplets(scores, self.schema, self._concept_ids, threshold)
            for _, scores in self._score_cache.iter_scores(groups)
        )
        return rows.with_columns(**SORTED_PAIR_EXPRESSIONS)

    def _collect_pair_triplets(self, pairs: Pairs, min_probability: float) -> pl.DataFrame:
        pair_table = (
            pl.DataFrame(pairs, dict.fromkeys(PAIR, pl.String), orient="row")
            .select(**SORTED_PAIR_EXPRESSIONS)
            .unique()
        )
        rows = self._collect_triplets(min_probability, pair_table.rows()).join(
            pair_table, on=PAIR, how="semi"
        )
        unscored_count = len(pair_table) - rows.n_unique(PAIR)
        if unscored_count and not min_probability:
            logger.warning("%d of the pairs share no document, or fit no relation.", unscored_count)
        return rows

    def _remove_known_pairs(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.join(self.known_edges.select(**SORTED_PAIR_EXPRESSIONS), on=PAIR, how="anti")

    def _remove_ancestor_pairs(self, rows: pl.DataFrame) -> pl.DataFrame:
        hierarchy = self.artifacts.get("hierarchy")
        return remove_ancestor_pairs(rows, pl.DataFrame(hierarchy.read("hierarchy"))) if hierarchy else rows

    def _build_edges(self, rows: pl.DataFrame, min_probability: float) -> pl.DataFrame:
        threshold = self.saved_model.calibration.decision_threshold
        edges = build_edge_table(rows, threshold, self.concept_names, self._load_texts)
        return edges.filter(pl.col("probability") >= min_probability)

    def _load_texts(self, passages: pl.DataFrame) -> pl.DataFrame:
        tables = [pl.DataFrame(schema={"row": pl.UInt32, "text": pl.String})]
        for (shard_key,), shard_passages in passages.with_row_index("row").group_by("shard"):
            path = self.artifacts["corpus"].get_table_path(shard_key, "documents")
            texts = pl.read_parquet(path, columns=["text"], glob=False)["text"]
            tables.append(shard_passages.select("row", _slice_text(pl.lit(texts[shard_passages["doc"]]))))
        return passages.with_columns(pl.concat(tables).sort("row")["text"])


def _slice_text(document_texts: pl.Expr) -> pl.Expr:
    return document_texts.str.slice("start", pl.col("end") - pl.col("start")).alias("text")
