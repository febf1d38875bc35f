"""The interface through which commands apply a saved model to a corpus."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, runtime_checkable

from remapcli.core.files import compute_hash
from remapcli.core.formatting import format_counts
from remapcli.core.logging import logger
from remapcli.evaluation.gold import GoldFiles
from remapcli.evaluation.result import Evaluation
from remapcli.pipeline.runner import Pipeline
from remapcli.prediction.saved_model import Pairs, SavedModel
from remapcli.storage.artifacts import Artifact, write_part
from remapcli.storage.tables import index_by_concept

if TYPE_CHECKING:
    import polars as pl

    from remapcli.prediction.explanation import Explanation

PREDICTION_VERSION = 1  # Increment it whenever the same model and corpus would give other edges or metrics.


def get_prediction_directory(pipeline: Pipeline, saved_model: SavedModel) -> Path:
    """Return the directory that caches a model's scores, edges and evaluations."""
    parent_directory = pipeline.write_directory or pipeline.project.root / "predictions"
    return parent_directory / compute_hash(saved_model.key, PREDICTION_VERSION)


@runtime_checkable
class PubTatorSource(Protocol):
    """A predictor that can attribute relations to single documents."""

    def format_pubtator(self, min_probability: float) -> Iterator[str]:
        """Yield the lines of the corpus in PubTator format, with the predicted relations."""


class Predictor[Model: SavedModel](ABC):
    """A saved model and the corpus to which it is applied.

    Methods that return edges return the columns of `prediction.edges.format_edge_table`.
    """

    def __init__(self, pipeline: Pipeline, saved_model: Model) -> None:
        self.saved_model = saved_model
        self.schema = saved_model.schema
        self.project = pipeline.project
        self.output_directory = get_prediction_directory(pipeline, saved_model)
        self.evaluations_directory = self.output_directory / "evaluations"
        has_lexicon = bool(self.project.get_input_patterns("lexicon"))
        self.pipeline = pipeline if has_lexicon else self._pin_model_lexicon(pipeline)

    @abstractmethod
    def _pin_model_lexicon(self, pipeline: Pipeline) -> Pipeline:
        """Return a pipeline that links with the lexicon stored in the model directory."""

    @cached_property
    @abstractmethod
    def artifacts(self) -> dict[str, Artifact]:
        """The up-to-date artifacts that prediction reads."""

    @cached_property
    @abstractmethod
    def lexicon(self) -> Artifact:
        """The artifact that resolves concept names and ids."""

    @cached_property
    @abstractmethod
    def known_edges(self) -> pl.DataFrame:
        """The triplets that are not new."""

    @abstractmethod
    def predict_new_edges(
        self, min_probability: float, concept_id: str | None = None
    ) -> tuple[pl.DataFrame, Counter[str]]:
        """Return the new edges, all or those of one concept, and the counts of what was dropped."""

    @abstractmethod
    def score_pairs(self, pairs: Pairs, min_probability: float = 0) -> pl.DataFrame:
        """Return every relation of the given pairs of concept ids, without pruning."""

    @abstractmethod
    def score_all_candidates(self) -> pl.DataFrame:
        """Return every relation of every candidate pair, whether new or known."""

    @abstractmethod
    def explain_pair(self, pair: tuple[str, str], *, full: bool) -> Explanation:
        """Return a pair's scores, sentences and paths. `full` rescores a pair that was pruned."""

    @abstractmethod
    def attach_evidence(self, decisions: pl.DataFrame) -> pl.DataFrame:
        """Return as edges the held-out decisions that `prediction.errors` selected."""

    @abstractmethod
    def evaluate_gold(
        self, gold_files: GoldFiles, relations: Sequence[str], target_precision: float
    ) -> Evaluation:
        """Score the model on a gold set, leaving out whatever training saw."""

    @cached_property
    def concept_names(self) -> dict[str, str]:
        """Concept names by id. The project's lexicon takes precedence over the model's."""
        return self.saved_model.concept_names | index_by_concept(self.lexicon.read("concepts"), "name")

    @cached_property
    def reviews(self) -> pl.DataFrame:
        """The curators' verdicts under `inputs.reviews`."""
        from remapcli.graph.reviews import load_reviews

        return load_reviews(self.project.get_input_paths("reviews"), self.schema, self.lexicon)

    def resolve_concept_id(self, name_or_id: str) -> str:
        """Return the id of a concept in the lexicon or the graph."""
        from remapcli.prediction.concepts import find_concept

        return find_concept(name_or_id, self.lexicon, {*self.known_edges["head"], *self.known_edges["tail"]})

    def resolve_pair_ids(self, pairs: Pairs) -> Pairs:
        """Replace the names in `pairs` with concept ids."""
        from remapcli.linking.identifiers import resolve_concept_ids

        names = dict.fromkeys(name for pair in pairs for name in pair)
        ids = resolve_concept_ids(self.lexicon, names, include_names=True)
        ids |= {name: self.resolve_concept_id(name) for name in names if name not in ids}
        return [(ids[head], ids[tail]) for head, tail in pairs]

    def get_ranked_edges(self, min_probability: float) -> Artifact:
        """Return all new edges as an artifact, which is rebuilt only when something it depends on changes."""
        depends_on = {
            "version": PREDICTION_VERSION,
            "min_probability": min_probability,
            "reviews": self.project.compute_input_hash("reviews"),
            **{name: artifact.manifest.hash for name, artifact in self.artifacts.items()},
        }
        directory = self.output_directory / "edges"
        edges_hash = compute_hash(depends_on)
        artifact = Artifact.open(directory)
        if artifact is None or artifact.manifest.hash != edges_hash:
            edges, counts = self.predict_new_edges(min_probability)
            part = write_part(directory / edges_hash, {"edges": edges.to_arrow()}, counts)
            artifact = Artifact.publish(directory, edges_hash, depends_on, [part])
        logger.info(
            "Edges with a probability of %.3f or more, by %s:\n%s",
            min_probability,
            self.saved_model.directory.name,
            format_counts(artifact.manifest.counts),
        )
        return artifact

    def find_worst_errors(self) -> dict[str, pl.DataFrame]:
        """Return the worst held-out false positives and false negatives as edges, the worst first."""
        from remapcli.prediction.errors import select_worst_errors

        false_positives, false_negatives = select_worst_errors(self.saved_model)
        return {
            "false_alarms": self.attach_evidence(false_positives),
            "misses": self.attach_evidence(false_negatives).reverse(),
        }

    def collect_stage_counts(self) -> dict[str, dict[str, int]]:
        """Return the counters of each stage that has been built."""
        artifacts = {
            name: self.artifacts.get(name) or self.pipeline.open_artifact(name)
            for name in self.pipeline.stages
        }
        return {name: artifact.manifest.counts for name, artifact in artifacts.items() if artifact}
