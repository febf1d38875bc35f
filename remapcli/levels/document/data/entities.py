"""The entities stage: a document's annotated mentions or, if it has none, those that the linker matched."""

from functools import cache, partial
from pathlib import Path

import polars as pl

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.files import compute_hash
from remapcli.linking.identifiers import resolve_concept_ids
from remapcli.linking.lexicon.index import TERMS_SCHEMA
from remapcli.linking.matching.compiled import compile_terms
from remapcli.linking.matching.matcher import Matcher
from remapcli.storage.artifacts import Artifact, write_part
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

MAX_DOCUMENT_MENTIONS = 10_000  # The number of mention pairs is quadratic in it.
TAXON_PREFIX = "NCBITaxon:"
MENTION_COLUMNS = [
    "doc",
    "doc_id",
    "start",
    "end",
    "text",
    "concept_id",
    "type",
    "nested",
    "negated",
    "written",  # the concept id as the annotation spells it
]


def collect_entities(context: StageContext) -> list[Part]:
    """Write one part of mentions for each corpus shard."""
    corpus = context.dependencies["corpus"]
    linked_directories: dict[str, Path] = {}
    if linked := context.dependencies.get("mentions"):
        linked_directories = {
            part.source: linked.directory / part.key for part in linked.get_parts("mentions")
        }
    tasks = {}
    for shard in corpus.get_parts("sentences"):
        linked_key = linked_directories and linked_directories[shard.key].name
        tasks[compute_hash(context.config_hash, shard.key, linked_key)] = partial(
            build_entity_shard,
            corpus.directory / shard.key,
            linked_directories.get(shard.key),
            context.dependencies.get("lexicon"),
            context.error_policy.skip_malformed,
        )
    return context.run_shards(tasks)


def build_entity_shard(
    shard_directory: Path,
    linked_directory: Path | None,
    lexicon: Artifact | None,
    skip_malformed: bool,
    output_directory: Path,
) -> Part:
    """Write the mentions of one corpus shard.

    A mention with several concept ids has one row for each. An unlinked mention has one row with a null id.

    Args:
        linked_directory: The linker's output for this shard, if the project has a lexicon.
    """
    annotations = pl.read_parquet(shard_directory / "annotations.parquet", glob=False)
    annotations = annotations.sort("doc", "start", -pl.col("end"))
    counts = {"given": len(annotations), "unlinked": int((annotations["concept_ids"].list.len() == 0).sum())}
    mentions = _convert_annotations(annotations, shard_directory, lexicon)
    if linked_directory and lexicon:
        linked_mentions = _read_linked_mentions(linked_directory, lexicon, annotations)
        counts["linked"] = len(linked_mentions)
        mentions = pl.concat([mentions, linked_mentions.cast(mentions.schema)])
    error_policy = ErrorPolicy(skip_malformed)
    mentions = _drop_oversized_documents(mentions, shard_directory, error_policy)
    mentions = mentions.sort("doc", "start", -pl.col("end"), "concept_id", "type")
    counts = {"mentions": len(mentions), **counts}
    tables = {"mentions": mentions.to_arrow()}
    return write_part(output_directory, tables, counts, shard_directory.name, error_policy)


def _convert_annotations(
    annotations: pl.DataFrame, shard_directory: Path, lexicon: Artifact | None
) -> pl.DataFrame:
    mentions = annotations.with_columns(
        negated=_detect_negation(annotations, shard_directory),
        nested=(pl.col("end").cum_max().shift().over("doc") >= pl.col("end")).fill_null(False),
        written=pl.when(pl.col("concept_ids").list.len() > 0).then("concept_ids").otherwise([None]),
    ).explode("written")
    # PubTator uses bare numbers for both species and genes: 10090 is the mouse, and also a gene.
    raw_id = pl.col("written")
    is_taxon = pl.col("type").str.contains("(?i)species|taxon") & raw_id.str.contains(r"^\*?\d+$")
    mentions = mentions.with_columns(
        concept_id=pl.when(is_taxon).then(TAXON_PREFIX + raw_id.str.strip_prefix("*")).otherwise(raw_id)
    )
    if lexicon and len(mentions):
        lexicon_ids = resolve_concept_ids(lexicon, mentions["concept_id"].drop_nulls())
        mentions = mentions.with_columns(pl.col("concept_id").replace(lexicon_ids))
    return mentions.select(MENTION_COLUMNS)


def _read_linked_mentions(
    linked_directory: Path, lexicon: Artifact, annotations: pl.DataFrame
) -> pl.DataFrame:
    """Read the linker's mentions in the documents that have no annotation."""
    concept_types = pl.DataFrame(lexicon.read("concepts")).select(
        "concept_id", type=pl.col("semantic_types").list.join("|")
    )
    return (
        pl.read_parquet(linked_directory / "mentions.parquet", glob=False)
        .join(annotations, on="doc", how="anti")
        # A paper on "acute renal failure" makes no second statement about the nested "renal failure".
        .filter(~pl.col("nested"))
        .join(concept_types, on="concept_id")
        .with_columns(written=pl.lit(None, pl.String))
        .select(MENTION_COLUMNS)
    )


def _drop_oversized_documents(
    mentions: pl.DataFrame, shard_directory: Path, error_policy: ErrorPolicy
) -> pl.DataFrame:
    """Report each document with more than `MAX_DOCUMENT_MENTIONS` mentions, and remove its mentions."""
    oversized = mentions["doc"].value_counts().filter(pl.col("count") > MAX_DOCUMENT_MENTIONS)
    for document_index, mention_count in oversized.sort("doc").iter_rows():
        doc_id, file, line = pl.read_parquet(
            shard_directory / "documents.parquet", columns=["doc_id", "file", "line"], glob=False
        ).row(document_index)
        error_policy.report_error(
            file,
            line,
            f"{doc_id!r} has {mention_count:,} mentions, and the limit is {MAX_DOCUMENT_MENTIONS:,}. "
            "Split it into shorter documents.",
        )
    return mentions.join(oversized, on="doc", how="anti")


@cache
def _get_negation_matcher() -> Matcher:
    """Return a matcher with no terms, which finds only negation cues."""
    return Matcher(compile_terms(TERMS_SCHEMA.empty_table()))


def _detect_negation(annotations: pl.DataFrame, shard_directory: Path) -> pl.Series:
    """Return whether each annotation is negated in its sentence."""
    if annotations.is_empty():
        return pl.Series(dtype=pl.Boolean)
    sentences = pl.read_parquet(
        shard_directory / "sentences.parquet", columns=["doc", "start", "text"], glob=False
    ).filter(pl.col("doc").is_in(annotations["doc"].implode()))
    sort_key = pl.col("doc").cast(pl.Int64) * 2**32 + pl.col("start")
    sentence_keys = sentences.select(sort_key).to_series().to_numpy()
    annotation_keys = annotations.select(sort_key).to_series().to_numpy()
    sentence_indices = (sentence_keys.searchsorted(annotation_keys, "right") - 1).clip(min=0)
    sentence_starts = sentences["start"].to_numpy()[sentence_indices]
    starts = annotations["start"].to_numpy() - sentence_starts
    ends = annotations["end"].to_numpy() - sentence_starts
    matcher = _get_negation_matcher()
    return pl.Series(matcher.detect_negation(sentences["text"].to_list(), sentence_indices, starts, ends))
