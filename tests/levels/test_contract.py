"""The contract of a model level, tested only through `Level`, `SavedModel` and `Predictor`."""

import pickle
import shutil

import numpy as np
import polars as pl
import pytest
from msgspec.structs import replace

from remapcli import Project
from remapcli.core.columns import PAIR, TRIPLET
from remapcli.core.settings import Settings
from remapcli.levels import LEVELS, create_pipeline, get_level, open_model
from remapcli.levels.base import TrainingJob
from remapcli.pipeline.staleness import collect_input_hashes, find_changed_inputs
from tests.helpers.abstracts import DOCUMENT_PHASE, write_annotated_project
from tests.helpers.bag_models import CPU

EDGE_COLUMNS = [
    *("head", "head_name", "relation", "tail", "tail_name", "probability"),
    *("text_score", "graph_score", "sides", "pruned", "documents", "evidence"),
]


@pytest.fixture(scope="module", params=LEVELS)
def project(request, tmp_path_factory, shared_example_directory, encoder_directory):
    root = tmp_path_factory.mktemp(request.param) / "project"
    match request.param:
        case "bag":
            shutil.copytree(shared_example_directory, root)
        case "document":
            write_annotated_project(
                root, encoder_directory, train={"document": DOCUMENT_PHASE | {"epochs": 1}}
            )
        case _:
            pytest.fail(f"add a project for the level {request.param!r} to this fixture")
    return Project(root)


@pytest.fixture(scope="module")
def level(project):
    return get_level(project.settings)


@pytest.fixture(scope="module")
def pipeline(project):
    return create_pipeline(project)


@pytest.fixture(scope="module")
def dataset_hash(level, pipeline):
    return pipeline.plan_stage(level.dataset_stage).stage_hash


@pytest.fixture(scope="module")
def training_job(level, project, pipeline, dataset_hash):
    """Later trainings of this job load each finished phase from its checkpoint."""
    level.validate_settings(project)
    artifacts = pipeline.ensure_artifacts(level.dataset_stage, level.split_stage)
    checkpoint_paths = {
        phase: project.root / "checkpoints" / f"{phase}.safetensors"
        for phase in level.compute_phase_hashes(project, dataset_hash)
    }
    return TrainingJob(project, artifacts, CPU, checkpoint_paths)


@pytest.fixture(scope="module")
def trained_model(level, training_job):
    return level.train_model(training_job)


@pytest.fixture(scope="module")
def saved_model(level, project, dataset_hash, training_job, trained_model):
    model_directory = project.models_directory / f"001-{level.get_model_suffix(project.settings)}"
    training_hash = level.compute_training_hash(project, dataset_hash)
    input_hashes = collect_input_hashes(training_job.artifacts, level.tracked_stages)
    trained_model.save_model(model_directory, training_hash, input_hashes)
    return open_model(model_directory)


@pytest.fixture(scope="module")
def predictor(level, pipeline, saved_model):
    return level.create_predictor(pipeline, saved_model)


@pytest.fixture(scope="module")
def candidate_edges(predictor):
    return predictor.score_all_candidates()


@pytest.fixture(scope="module")
def pairs(candidate_edges):
    return candidate_edges.select(PAIR).unique(maintain_order=True).head(5).rows()


@pytest.fixture(scope="module")
def gold_files(level, project):
    (gold_files,) = level.list_gold_sets(project)
    return gold_files


def assert_edge_table(edges):
    assert edges.columns == EDGE_COLUMNS
    assert edges["probability"].null_count() == 0
    for column in ("probability", "text_score", "graph_score"):
        assert edges[column].is_between(0, 1).all()


def assert_ranked_edge_table(edges):
    assert_edge_table(edges)
    assert not edges.is_empty()
    assert edges["probability"].is_sorted(descending=True)
    assert edges.select(TRIPLET).is_unique().all()


def test_stages_are_in_topological_order(level):
    preceding_names = set()
    for name, stage in level.stages.items():
        assert stage.name == name
        assert {*stage.dependencies, *stage.optional_dependencies} <= preceding_names
        preceding_names.add(name)


def test_stages_declare_existing_inputs_and_settings(level):
    defaults = Settings()
    for stage in level.stages.values():
        assert set(stage.input_keys) <= set(defaults.inputs.__struct_fields__)
        assert {*stage.settings, *stage.runtime_settings} <= set(defaults.__struct_fields__)


def test_level_names_stages_that_its_dataset_depends_on(level, pipeline):
    names = {level.mention_stage, level.split_stage, *level.tracked_stages}
    assert names <= pipeline.plan_stages(level.dataset_stage).keys()


def test_hashes_depend_on_seed_and_dataset_but_not_on_checkpoint_interval(level, project, dataset_hash):
    reseeded = project.with_overrides({"train.seed": project.settings.train.seed + 1})
    checkpointed = project.with_overrides({"train.checkpoint_seconds": 7})
    for compute_hash in (level.compute_training_hash, level.compute_phase_hashes):
        original_hash = compute_hash(project, dataset_hash)
        assert compute_hash(reseeded, dataset_hash) != original_hash
        assert compute_hash(project, "another dataset") != original_hash
        assert compute_hash(checkpointed, dataset_hash) == original_hash


def test_saved_model_reopens_with_its_training_results(level, pipeline, trained_model, saved_model):
    assert isinstance(saved_model, level.saved_model_class)
    assert saved_model.schema.directed_relations == level.read_schema(pipeline).directed_relations
    assert saved_model.calibration == trained_model.calibration
    assert saved_model.metadata.thresholds == trained_model.thresholds
    assert level.primary_view in saved_model.metadata.validation
    assert saved_model.describe_probability()


def test_saved_model_has_no_changed_inputs(level, pipeline, saved_model):
    input_hashes = saved_model.metadata.input_hashes
    assert find_changed_inputs(pipeline, level.dataset_stage, level.tracked_stages, input_hashes) == []


def test_held_out_scores_have_one_column_per_directed_relation(saved_model):
    held_out = saved_model.held_out
    expected_shape = (len(held_out.weights), len(saved_model.schema))
    assert held_out.labels.shape == expected_shape
    assert held_out.probabilities.shape == expected_shape
    assert saved_model.get_precision_targets().shape == expected_shape
    assert np.all((held_out.probabilities >= 0) & (held_out.probabilities <= 1))


def test_saved_model_pickles_by_reference(level, pipeline, saved_model, predictor, pairs):
    expected = predictor.score_pairs(pairs)
    payload = pickle.dumps(saved_model)
    assert len(payload) < 2000  # The loaded ensemble is not included.
    restored_model = pickle.loads(payload)
    assert restored_model.key == saved_model.key
    assert pickle.loads(payload) is restored_model
    assert level.create_predictor(pipeline, restored_model).score_pairs(pairs).equals(expected)


def test_score_all_candidates_returns_ranked_edges(candidate_edges):
    assert_ranked_edge_table(candidate_edges)


def test_predict_new_edges_excludes_known_edges(predictor):
    edges, counts = predictor.predict_new_edges(0)
    assert_ranked_edge_table(edges)
    assert counts["edges"] == len(edges)
    assert edges.join(predictor.known_edges, on=TRIPLET, how="semi").is_empty()
    assert pl.DataFrame(predictor.get_ranked_edges(0).read("edges")).equals(edges)


def test_predict_new_edges_filters_by_probability_and_concept(predictor):
    all_edges, _ = predictor.predict_new_edges(0)
    threshold = all_edges["probability"].quantile(0.9)
    probable_edges, _ = predictor.predict_new_edges(threshold)
    expected = all_edges.filter(pl.col("probability") >= threshold)
    assert probable_edges.select(TRIPLET).equals(expected.select(TRIPLET))

    concept_id = all_edges["head"][0]
    concept_edges, _ = predictor.predict_new_edges(0, concept_id)
    assert_ranked_edge_table(concept_edges)
    assert concept_edges.equals(all_edges.filter(pl.any_horizontal(pl.col(PAIR) == concept_id)))


def test_score_pairs_is_independent_of_pair_order(predictor, pairs):
    edges = predictor.score_pairs(pairs)
    assert_ranked_edge_table(edges)
    assert set(map(frozenset, edges.select(PAIR).rows())) == set(map(frozenset, pairs))
    assert predictor.score_pairs([(tail, head) for head, tail in reversed(pairs)]).equals(edges)


def test_score_pairs_of_no_pair_returns_empty_edge_table(predictor):
    edges = predictor.score_pairs([])
    assert_edge_table(edges)
    assert edges.is_empty()


def test_explain_pair_matches_score_pairs_in_either_order(predictor, pairs):
    pair = pairs[0]
    explanation = predictor.explain_pair(pair, full=True)
    assert explanation.sentences
    assert all([*edge, "evidence"] == EDGE_COLUMNS for edge in explanation.edges)
    expected = predictor.score_pairs([pair])["probability"].to_list()
    assert [edge["probability"] for edge in explanation.edges] == pytest.approx(expected, abs=1e-5)
    assert predictor.explain_pair(pair[::-1], full=True).edges == explanation.edges


@pytest.mark.parametrize(("decision_threshold", "error_kind"), [(0, "false_alarms"), (1.1, "misses")])
def test_find_worst_errors_returns_edge_tables(predictor, monkeypatch, decision_threshold, error_kind):
    # A threshold that accepts every pair, or none, guarantees errors of one kind.
    calibration = replace(predictor.saved_model.calibration, decision_threshold=decision_threshold)
    monkeypatch.setattr(predictor.saved_model, "calibration", calibration)
    errors = predictor.find_worst_errors()
    assert [kind for kind, edges in errors.items() if len(edges)] == [error_kind]
    for edges in errors.values():
        assert_edge_table(edges)


def test_evaluate_gold_reports_primary_view(level, project, predictor, gold_files):
    level.validate_gold(project, gold_files, [])
    evaluation = predictor.evaluate_gold(gold_files, [], 0.8)
    assert evaluation.gold == gold_files.name
    micro_metrics = evaluation.metrics[level.primary_view]["micro"]
    assert micro_metrics["support"] > 0
    assert 0 <= micro_metrics["f1"] <= 1


def test_list_experiments_has_unique_names_and_valid_overrides(level, project):
    experiments = level.list_experiments(project.settings)
    names = [experiment.name for experiment in experiments]
    assert len(set(names)) == len(names)
    assert {"default", level.comparison.reference_experiment} <= set(names)
    for experiment in experiments:
        assert get_level(project.with_overrides(experiment.overrides).settings) is level


@pytest.mark.parametrize("uses_gold", [False, True], ids=["validation", "gold"])
def test_run_experiment_returns_labels_and_decisions(
    level, pipeline, training_job, saved_model, gold_files, uses_gold
):
    experiments = {experiment.name: experiment for experiment in level.list_experiments(saved_model.settings)}
    gold = level.read_gold(pipeline, gold_files, []) if uses_gold else None
    decisions = level.run_experiment(training_job, experiments["default"], gold)
    mask_columns = {"labels", *saved_model.metadata.thresholds}
    assert level.primary_view in mask_columns
    assert set(decisions.column_names) == mask_columns | ({level.comparison.unit_column} - {None})
    for column in mask_columns:
        mask = np.array(decisions[column].to_pylist())
        assert mask.dtype == bool
        assert mask.shape == (len(decisions), len(saved_model.schema))
