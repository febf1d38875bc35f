"""The declarations of the stages, and the limits that they put on a builder."""

import pkgutil
import sys

import pytest

from remapcli.core.settings import Settings
from remapcli.levels import LEVELS
from remapcli.pipeline.runner import Pipeline
from remapcli.pipeline.stages import Stage, index_stages
from tests.helpers.projects import format_lexicon, format_tsv

ALL_STAGES = {name: stage for level in LEVELS.values() for name, stage in level.stages.items()}
BASELINE_PATHS = [
    experiment.baseline
    for level in LEVELS.values()
    for experiment in level.list_experiments(Settings())
    if experiment.baseline
]


def build_empty_part(context):
    return [context.write_part({}, {})]


def declare_stage(name, **fields):
    return Stage(
        name=name, command=name, version=1, builder=f"{__name__}:build_empty_part", tables=(), **fields
    )


@pytest.fixture
def context(make_project, monkeypatch):
    """The context of a stage with one dependency, and an optional one whose input the project lacks."""
    stages = index_stages(
        declare_stage("upstream", inputs=("corpus",), settings=("corpus",), runtime_settings=("train",)),
        declare_stage("unavailable", inputs=("ehr",), settings=("records",)),
        declare_stage("unrelated", inputs=("triplets",), settings=("relations",)),
        declare_stage(
            "downstream",
            inputs=("lexicon",),
            optional_inputs=("hierarchy",),
            dependencies=("upstream",),
            optional_dependencies=("unavailable",),
            settings=("pairs",),
            runtime_settings=("fetch",),
        ),
    )
    project = make_project(
        corpus=["Gout hurts."],
        lexicon=format_lexicon("gout"),
        triplets=format_tsv("head relation tail", "gout ddx fever"),
        pairs={"min_words": 3},
    )
    contexts = []

    def record_context(context):
        contexts.append(context)
        return [context.write_part({}, {})]

    monkeypatch.setattr(sys.modules[__name__], "build_empty_part", record_context)
    Pipeline(project, stages).ensure_artifacts("unrelated", "downstream")
    return contexts[-1]


def test_context_provides_settings_and_inputs_of_stage_and_dependencies(context):
    assert context.settings.pairs.min_words == 3
    assert context.settings.corpus == Settings().corpus
    assert context.settings.fetch == Settings().fetch
    assert [path.name for path in context.get_input_paths("lexicon")] == ["lexicon.tsv"]
    assert context.has_input("corpus")
    assert not context.has_input("hierarchy")
    assert list(context.dependencies) == ["upstream"]


@pytest.mark.parametrize("section", ["relations", "records", "train", "inputs"])
def test_context_rejects_unhashed_setting(context, section):
    with pytest.raises(AttributeError, match=section):
        getattr(context.settings, section)


def test_context_rejects_schema_without_hashed_relations(context):
    with pytest.raises(AttributeError, match="relations"):
        _ = context.schema


@pytest.mark.parametrize("method", ["has_input", "get_input_files", "get_input_paths"])
@pytest.mark.parametrize("key", ["triplets", "ehr"])
def test_context_rejects_unhashed_input(context, method, key):
    with pytest.raises(KeyError, match=key):
        getattr(context, method)(key)


def test_fetch_is_the_only_runtime_setting():
    runtime_settings = {
        name: stage.runtime_settings for name, stage in ALL_STAGES.items() if stage.runtime_settings
    }
    assert runtime_settings == {"fetched": ("fetch",)}


@pytest.mark.parametrize("import_path", [*(stage.builder for stage in ALL_STAGES.values()), *BASELINE_PATHS])
def test_import_path_resolves_to_function(import_path):
    assert callable(pkgutil.resolve_name(import_path))
