"""The document level's implementation of `Level`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, override

from msgspec.structs import replace

from remapcli.core.files import compute_hash
from remapcli.core.project import Project
from remapcli.core.relations import Schema
from remapcli.core.settings import Settings
from remapcli.evaluation.gold import ALL_GOLD_FILES, GoldFiles
from remapcli.levels.base import TRAINING_VERSION, ComparisonSpec, Experiment, Level, TrainingJob
from remapcli.levels.document.data.metadata import read_relations
from remapcli.levels.document.experiments import list_experiments
from remapcli.levels.document.saved_model import DocumentSavedModel
from remapcli.levels.document.stages import STAGES
from remapcli.modeling.metadata import MODEL_FORMAT
from remapcli.pipeline.runner import Pipeline
from remapcli.prediction.predictor import Predictor

if TYPE_CHECKING:
    import pyarrow as pa

    from remapcli.levels.document.gold import GoldDocuments
    from remapcli.modeling.serialization import TrainedModel

# The keys of [documents] that do not affect the text phase, unless the graph enters the encoder as tokens.
_NON_TEXT_KEYS = ("graph", "graph_size", "edges_per_node", "direct_edges", "trees")


class DocumentLevel(Level[DocumentSavedModel, "GoldDocuments"]):
    """Scores each pair of concepts within one document, from its text and its graph neighbourhood."""

    stages = STAGES
    mention_stage = "entities"
    split_stage = "examples"
    dataset_stage = "examples"
    primary_view = "document"
    comparison = ComparisonSpec(
        reference_experiment="default",
        unit_name="documents",
        unit_column="doc",
        pools_inverse_relations=True,
        tabulates_each_relation=False,
    )
    saved_model_class = DocumentSavedModel

    @override
    def describe_model(self, settings: Settings) -> str:
        return "the document model"

    @override
    def get_model_suffix(self, settings: Settings) -> str:
        return "document"

    @override
    def compute_training_hash(self, project: Project, dataset_hash: str) -> str:
        settings = project.settings
        phase_hashes = self.compute_phase_hashes(project, dataset_hash)
        return compute_hash(MODEL_FORMAT, settings.documents, settings.trees, phase_hashes)

    @override
    def compute_phase_hashes(self, project: Project, dataset_hash: str) -> dict[str, str]:
        settings = project.settings
        train = settings.train
        encoder = (settings.model.encoder, project.compute_encoder_hash())
        initial_hash = compute_hash(TRAINING_VERSION, dataset_hash, *encoder, train.seed, train.precision)
        text_settings = settings.documents
        if text_settings.graph != "tokens":
            text_settings = replace(text_settings, **dict.fromkeys(_NON_TEXT_KEYS))
        return {
            "document": compute_hash(initial_hash, text_settings, train.document),
            "document_graph": compute_hash(initial_hash, settings.documents, train.document_graph),
        }

    @override
    def read_schema(self, pipeline: Pipeline) -> Schema:
        return Schema(read_relations(pipeline.ensure_artifacts("examples")["examples"]))

    @override
    def train_model(self, job: TrainingJob) -> TrainedModel | None:
        from remapcli.levels.document.training import train_model

        return train_model(job)

    @override
    def create_predictor(
        self, pipeline: Pipeline, saved_model: DocumentSavedModel
    ) -> Predictor[DocumentSavedModel]:
        from remapcli.levels.document.predictor import DocumentPredictor

        return DocumentPredictor(pipeline, saved_model)

    @override
    def list_gold_sets(self, project: Project) -> list[GoldFiles]:
        """Return one set of all the files, since a corpus and its label file belong together."""
        files = project.get_input_files("gold")
        name = files[0].name if len(files) == 1 else ALL_GOLD_FILES
        return [GoldFiles(name, [file.path for file in files])] if files else []

    @override
    def read_gold(self, pipeline: Pipeline, gold_files: GoldFiles, relations: Sequence[str]) -> GoldDocuments:
        from remapcli.levels.document.gold import read_gold_documents

        artifacts = pipeline.ensure_artifacts("examples")
        return read_gold_documents(
            pipeline.project, artifacts, gold_files, self.read_schema(pipeline), relations
        )

    @override
    def list_experiments(self, settings: Settings) -> list[Experiment]:
        return list_experiments()

    @override
    def run_experiment(
        self, job: TrainingJob, experiment: Experiment, gold: GoldDocuments | None
    ) -> pa.Table:
        from remapcli.levels.document.trial import compute_decisions

        return compute_decisions(job, gold)
