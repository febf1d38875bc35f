"""The declaration of a stage, and the stages that do not belong to one model level."""

from collections.abc import Callable
from dataclasses import dataclass

from remapcli.core.project import Project


@dataclass(frozen=True, kw_only=True)
class Stage:
    """A step of the pipeline. Its hash covers its version, settings, inputs and dependencies."""

    name: str
    command: str  # the CLI command that builds it
    version: int  # Increment it whenever the same inputs would give different output.
    builder: str  # an import path, so that a command loads only the builders that it runs
    tables: tuple[str, ...]  # those that `remap show` prints
    inputs: tuple[str, ...] = ()  # keys of [inputs], of which at least one must be set
    optional_inputs: tuple[str, ...] = ()
    dependencies: tuple[str, ...] = ()
    optional_dependencies: tuple[str, ...] = ()  # used when the project has their inputs
    settings: tuple[str, ...] = ()  # sections of remap.toml
    runtime_settings: tuple[str, ...] = ()  # sections that affect how it runs and not its output; not hashed
    is_read_with_dependencies: bool = False  # Under --frozen, its dependencies must be present too.
    validate_inputs: Callable[[Project], None] | None = None  # a quick check, run before any stage is built

    @property
    def input_keys(self) -> tuple[str, ...]:
        """The keys of [inputs] that the stage may read."""
        return (*self.inputs, *self.optional_inputs)


def index_stages(*stages: Stage) -> dict[str, Stage]:
    """Map each stage's name to the stage."""
    return {stage.name: stage for stage in stages}


SHARED_STAGES = index_stages(
    Stage(
        name="corpus",
        command="build-corpus",
        version=3,
        builder="remapcli.corpus.stage:build_corpus",
        tables=("documents", "sentences", "annotations", "relations", "dropped"),
        inputs=("corpus",),
        settings=("corpus",),
    ),
    Stage(
        name="lexicon",
        command="link-entities",
        version=3,
        builder="remapcli.linking.lexicon.stage:build_lexicon",
        tables=("concepts", "terms", "aliases"),
        inputs=("lexicon",),
        settings=("umls", "linking"),
    ),
    Stage(
        name="mentions",
        command="link-entities",
        version=3,
        builder="remapcli.linking.matching.stage:link_entities",
        tables=("mentions",),
        dependencies=("lexicon", "corpus"),
    ),
    Stage(
        name="fetched",
        command="scrape-triplets",
        version=1,
        builder="remapcli.scraping.fetch:fetch_pages",
        tables=("fetched",),
        inputs=("urls",),
        runtime_settings=("fetch",),
    ),
    Stage(
        name="scraped",
        command="scrape-triplets",
        version=1,
        builder="remapcli.scraping.stage:scrape_triplets",
        tables=("scraped", "unlinked"),
        inputs=("pages", "urls"),
        optional_inputs=("headings",),
        dependencies=("lexicon",),
        optional_dependencies=("fetched",),
        settings=("relations",),
    ),
    Stage(
        name="hierarchy",
        command="merge-triplets",
        version=2,
        builder="remapcli.graph.hierarchy:build_hierarchy",
        tables=("hierarchy",),
        optional_inputs=("hierarchy",),
        dependencies=("lexicon",),
    ),
    Stage(
        name="triplets",
        command="merge-triplets",
        version=2,
        builder="remapcli.graph.merge:merge_triplets",
        tables=("triplets", "unknown"),
        inputs=("triplets", "pages", "urls"),
        optional_dependencies=("lexicon", "scraped"),
        settings=("relations", "predicates", "umls"),
    ),
)

# Only the bag level trains on patient records, but `remap build-cooccurrence` works in any project.
COOCCURRENCE_STAGE = Stage(
    name="cooccurrence",
    command="build-cooccurrence",
    version=2,
    builder="remapcli.ehr.stage:build_cooccurrence",
    tables=("prevalence", "cooccurrence", "embeddings", "unmapped"),
    inputs=("ehr",),
    optional_inputs=("code_map",),
    optional_dependencies=("lexicon",),
    settings=("records",),
)
