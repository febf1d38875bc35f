"""The bag level's implementation of `Level`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, override

from msgspec.structs import replace

from remapcli.core.files import compute_hash
from remapcli.core.project import Project
from remapcli.core.relations import Schema
from remapcli.core.settings import Settings
from remapcli.evaluation.gold import GoldFiles
from remapcli.levels.bag.experiments import REFERENCE_EXPERIMENT, list_experiments
from remapcli.levels.bag.gold import GoldPairs, read_gold_pairs
from remapcli.levels.bag.saved_model import BagSavedModel
from remapcli.levels.bag.stages import STAGES
from remapcli.levels.base import TRAINING_VERSION, ComparisonSpec, Experiment, Level, TrainingJob
from remapcli.modeling.metadata import MODEL_FORMAT
from remapcli.pipeline.runner import Pipeline
from remapcli.prediction.predictor import Predictor

if TYPE_CHECKING:
    import pyarrow as pa

    from remapcli.modeling.serialization import TrainedModel


class BagLevel(Level[BagSavedModel, GoldPairs]):
    """Scores a pair of concepts from the graph and from all the sentences that mention both."""

    stages = STAGES
    mention_stage = "mentions"
    split_stage = "splits"
    dataset_stage = "bags"
    tracked_stages = ("pairs",)
    primary_view = "fused"
    comparison = ComparisonSpec(
        reference_experiment=REFERENCE_EXPERIMENT,
        unit_name="pairs",
        unit_column=None,
        pools_inverse_relations=False,
        tabulates_each_relation=True,
    )
    saved_model_class = BagSavedModel

    @override
    def describe_model(self, settings: Settings) -> str:
        return f"variant {settings.train.variant}"

    @override
    def get_model_suffix(self, settings: Settings) -> str:
        return settings.train.variant

    @override
    def compute_training_hash(self, project: Project, dataset_hash: str) -> str:
        settings = project.settings
        model = (
            settings.model,
            settings.text,
            settings.graph,
            settings.trees,
            project.compute_encoder_hash(),
        )
        train = replace(settings.train, checkpoint_seconds=0)
        return compute_hash(MODEL_FORMAT, TRAINING_VERSION, dataset_hash, model, train)

    @override
    def compute_phase_hashes(self, project: Project, dataset_hash: str) -> dict[str, str]:
        settings = project.settings
        model = settings.model
        train = settings.train
        encoder_hash = project.compute_encoder_hash()
        tokens_hash = compute_hash(TRAINING_VERSION, dataset_hash, model.encoder, encoder_hash, settings.text)
        initial_hash = compute_hash(tokens_hash, model.scorer, model.size, train.seed, train.precision)
        text_hash = compute_hash(initial_hash, train.text)
        graph_hash = compute_hash(initial_hash, settings.graph, train.graph)
        joint_settings = (train.joint, train.variant, train.best_weight, train.divergence_weight)
        return {
            "words": tokens_hash,  # the baselines' skip-gram vectors
            "text": text_hash,
            "graph": graph_hash,
            "joint": compute_hash(text_hash, graph_hash, *joint_settings),
            "pair_network": compute_hash(graph_hash, train.pair_network),
        }

    @override
    def validate_settings(self, project: Project) -> None:
        from remapcli.levels.bag.model.metapaths import resolve_meta_paths

        resolve_meta_paths(project.schema, project.settings.graph.meta_paths)

    @override
    def read_schema(self, pipeline: Pipeline) -> Schema:
        return pipeline.project.schema

    @override
    def train_model(self, job: TrainingJob) -> TrainedModel | None:
        from remapcli.levels.bag.training import train_model

        return train_model(job)

    @override
    def create_predictor(self, pipeline: Pipeline, saved_model: BagSavedModel) -> Predictor[BagSavedModel]:
        from remapcli.levels.bag.predictor import BagPredictor

        return BagPredictor(pipeline, saved_model)

    @override
    def list_gold_sets(self, project: Project) -> list[GoldFiles]:
        return [GoldFiles(file.name, [file.path]) for file in project.get_input_files("gold")]

    @override
    def validate_gold(self, project: Project, gold_files: GoldFiles, relations: Sequence[str]) -> None:
        read_gold_pairs(gold_files, project.schema, relations)

    @override
    def read_gold(self, pipeline: Pipeline, gold_files: GoldFiles, relations: Sequence[str]) -> GoldPairs:
        return read_gold_pairs(gold_files, pipeline.project.schema, relations)

    @override
    def list_experiments(self, settings: Settings) -> list[Experiment]:
        return list_experiments(settings)

    @override
    def run_experiment(self, job: TrainingJob, experiment: Experiment, gold: GoldPairs | None) -> pa.Table:
        from remapcli.levels.bag.trial import compute_decisions

        return compute_decisions(job, experiment, gold)
