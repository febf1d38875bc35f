"""The stages of the bag level's pipeline."""

from remapcli.core.project import Project
from remapcli.pipeline.stages import COOCCURRENCE_STAGE, SHARED_STAGES, Stage, index_stages
from remapcli.readers.graphs.triplets import read_triplets
from remapcli.readers.labels.reviews import read_reviews


def _validate_label_files(project: Project) -> None:
    for path in project.get_input_paths("gold") + project.get_input_paths("validation"):
        list(read_triplets(path, project.schema))
    for path in project.get_input_paths("reviews"):
        list(read_reviews(path, project.schema))


STAGES = SHARED_STAGES | index_stages(
    COOCCURRENCE_STAGE,
    Stage(
        name="pairs",
        command="sample-negatives",
        version=2,
        builder="remapcli.levels.bag.data.pairs:find_pairs",
        tables=("pairs",),
        dependencies=("corpus", "mentions"),
        optional_dependencies=("scraped",),
        settings=("pairs",),
    ),
    Stage(
        name="associations",
        command="sample-negatives",
        version=2,
        builder="remapcli.levels.bag.data.associations:build_associations",
        tables=("associations", "topics", "contexts"),
        dependencies=("corpus", "lexicon", "pairs"),
    ),
    Stage(
        name="splits",
        command="sample-negatives",
        version=2,
        builder="remapcli.levels.bag.data.splits:build_splits",
        tables=("examples", "edges", "reserve"),
        optional_inputs=("gold", "validation", "reviews"),
        dependencies=("triplets", "lexicon", "hierarchy", "associations"),
        optional_dependencies=("cooccurrence",),
        settings=("relations", "splits", "negatives"),
        is_read_with_dependencies=True,
        validate_inputs=_validate_label_files,
    ),
    Stage(
        name="bags",
        command="build-bags",
        version=3,
        builder="remapcli.levels.bag.data.bags:build_bags",
        tables=("bags", "overview"),
        dependencies=("splits", "corpus", "pairs", "associations"),
    ),
)
