"""The commands that each bring one stage up to date."""

from remapcli.core.formatting import format_counts
from remapcli.core.logging import logger
from remapcli.core.project import Project
from remapcli.levels import create_pipeline, get_level
from remapcli.pipeline.runner import Pipeline
from remapcli.pipeline.stages import COOCCURRENCE_STAGE, SHARED_STAGES, index_stages
from remapcli.storage.artifacts import Artifact


def build_corpus(project: Project, *, splitter: str | None = None) -> Artifact:
    """Split the documents into sentences.

    `splitter` is saved in remap.toml. Otherwise the next command would split the corpus again.
    """
    if splitter and splitter != project.settings.corpus.splitter:
        from remapcli.corpus.splitter import load_splitter

        load_splitter(splitter)
        project.save_setting("corpus", "splitter", splitter)
        logger.info("Set corpus.splitter to %r in %s.", splitter, project.config_path)
    return _ensure_stage(create_pipeline(project), "corpus")


def link_entities(project: Project) -> Artifact:
    """Find the mentions of concepts in the sentences."""
    return _ensure_stage(create_pipeline(project), get_level(project.settings).mention_stage)


def scrape_triplets(project: Project) -> Artifact:
    """Extract triplets from the lists, tables and infoboxes of reference pages."""
    return _ensure_stage(create_pipeline(project), "scraped")


def merge_triplets(project: Project) -> Artifact:
    """Merge all sources of triplets into one graph, and build the concept hierarchy."""
    pipeline = create_pipeline(project)
    if pipeline.can_build("hierarchy"):
        pipeline.ensure_artifacts("hierarchy")
    return _ensure_stage(pipeline, "triplets")


def build_cooccurrence(project: Project) -> Artifact:
    """Count and embed the concepts in the patient records."""
    return _ensure_stage(Pipeline(project, SHARED_STAGES | index_stages(COOCCURRENCE_STAGE)), "cooccurrence")


def sample_negatives(project: Project) -> Artifact:
    """Split the labelled examples, and sample unrelated pairs."""
    return _ensure_stage(create_pipeline(project), get_level(project.settings).split_stage)


def build_bags(project: Project) -> Artifact:
    """Build the training dataset."""
    return _ensure_stage(create_pipeline(project), get_level(project.settings).dataset_stage)


def _ensure_stage(pipeline: Pipeline, name: str) -> Artifact:
    previous_artifact = pipeline.open_artifact(name)
    artifact = pipeline.ensure_artifacts(name)[name]
    if artifact == previous_artifact:
        logger.info("%s: up to date\n%s", name, format_counts(artifact.manifest.counts))
    return artifact
