"""The stages of the document level's pipeline."""

from remapcli.core.project import Project
from remapcli.pipeline.stages import SHARED_STAGES, Stage, index_stages
from remapcli.readers.corpus_formats import is_corpus_file
from remapcli.readers.graphs.predicates import PredicateMap
from remapcli.readers.labels.documents import check_labels, read_labels
from remapcli.readers.labels.reviews import read_reviews


def _validate_label_files(project: Project) -> None:
    if not project.settings.relations:  # The labels themselves will declare the relations.
        return
    predicates = PredicateMap(project.schema, project.settings.predicates)
    for key in ("labels", "gold", "validation"):
        for path in project.get_input_paths(key):
            if not is_corpus_file(path):
                check_labels(read_labels(path), predicates)
    for path in project.get_input_paths("reviews"):
        list(read_reviews(path, project.schema))


STAGES = SHARED_STAGES | index_stages(
    Stage(
        name="entities",
        command="link-entities",
        version=1,
        builder="remapcli.levels.document.data.entities:collect_entities",
        tables=("mentions",),
        dependencies=("corpus",),
        optional_dependencies=("lexicon", "mentions"),
    ),
    Stage(
        name="glossary",
        command="link-entities",
        version=1,
        builder="remapcli.levels.document.data.glossary:build_glossary",
        tables=("concepts", "terms", "aliases"),
        dependencies=("entities",),
        optional_dependencies=("lexicon",),
        settings=("linking",),
    ),
    Stage(
        name="examples",
        command="build-bags",
        version=1,
        builder="remapcli.levels.document.data.examples:build_examples",
        tables=("examples", "labels", "edges", "schema", "overview"),
        optional_inputs=("labels", "gold", "validation", "reviews"),
        dependencies=("corpus", "entities", "glossary"),
        optional_dependencies=("lexicon", "triplets"),
        settings=("relations", "predicates", "splits"),
        is_read_with_dependencies=True,
        validate_inputs=_validate_label_files,
    ),
)
