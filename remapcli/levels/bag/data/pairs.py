"""The pairs stage: every pair of concepts that a sentence mentions, with the offsets of the mentions."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from remapcli.core.arrays import concatenate_ranges
from remapcli.core.columns import SPANS
from remapcli.core.counters import apply_filters
from remapcli.core.files import compute_hash
from remapcli.core.settings import PairSettings
from remapcli.corpus.deduplication import group_dropped_by_shard
from remapcli.readers.literature.types import HEADING_SEPARATOR
from remapcli.storage.artifacts import Artifact, write_part
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

MAX_TOPICS = 4  # per document
TOPIC_WEIGHT_THRESHOLD = 20  # A topic's weight must exceed it. The most mentioned concept has weight 100.
MAX_ACRONYM_LENGTH = 4
TITLE_OFFSET = -1  # the start and end of a concept that is the document's title and is not in the sentence
SENTENCE_FEATURE_COLUMNS = [
    "nested",  # how many of the two mentions are nested in a longer one
    "negated",  # whether either mention is negated
    "concepts",  # the number of distinct concepts in the sentence
]


def find_pairs(context: StageContext) -> list[Part]:
    """Build the tables `pairs`, `topics` and `wordings`, in one part for each corpus shard."""
    corpus = context.dependencies["corpus"]
    mentions = context.dependencies["mentions"]
    scraped = context.dependencies.get("scraped")
    scraped_hash = scraped.manifest.hash if scraped else None
    return context.run_shards(
        {
            compute_hash(context.config_hash, part.key, scraped_hash): partial(
                _build_shard_pairs,
                corpus.directory / part.source,
                mentions.get_table_path(part.key, "mentions"),
                scraped,
                context.settings.pairs,
            )
            for part in mentions.get_parts("mentions")
        }
    )


def scan_pairs(pairs: Artifact, corpus: Artifact, table: str = "pairs") -> Iterator[tuple[str, pl.LazyFrame]]:
    """Yield each corpus shard's key and its rows of `table`, without those of dropped documents."""
    dropped_by_shard = group_dropped_by_shard(corpus.read("dropped"))
    for part in pairs.get_parts(table):
        rows = pl.scan_parquet(pairs.get_table_path(part.key, table), glob=False)
        yield part.source, rows.filter(~pl.col("doc").is_in(dropped_by_shard[part.source]))


def _build_shard_pairs(
    shard_directory: Path,
    mentions_path: Path,
    scraped: Artifact | None,
    settings: PairSettings,
    output_directory: Path,
) -> Part:
    counts: Counter[str] = Counter()
    sentences = pl.read_parquet(shard_directory / "sentences.parquet", glob=False)
    mentions = pl.read_parquet(mentions_path, glob=False)
    if scraped:
        from remapcli.levels.bag.data.scraped_lists import mark_scraped_sentences

        documents = pl.read_parquet(shard_directory / "documents.parquet", columns=["title"], glob=False)
        titles = documents["title"].gather(sentences["doc"])
        is_in_list = mark_scraped_sentences(scraped, sentences.with_columns(titles))
        counts["dropped: sentence of a scraped list"] = int(is_in_list.sum())
        mentions = mentions.filter(~is_in_list.gather(mentions["sentence"]))
    sections = sentences.select("heading", "is_title")[mentions["sentence"]]
    body_mentions = mentions.hstack(sections).filter(~pl.col("is_title"))
    tables = {
        "pairs": pair_mentions(sentences, mentions, settings, counts).to_arrow(),
        "topics": _build_topic_pairs(body_mentions).to_arrow(),
        "wordings": _count_surface_forms(mentions).to_arrow(),
    }
    return write_part(output_directory, tables, counts, shard_directory.name)


def _count_surface_forms(mentions: pl.DataFrame) -> pl.DataFrame:
    """Count each document's surface forms, except acronyms, which say little about a concept's meaning."""
    mentions = mentions.filter(pl.col("text").str.len_chars() > MAX_ACRONYM_LENGTH, ~pl.col("nested"))
    surface_form = pl.col("text").str.to_lowercase()
    return mentions.group_by("doc", "concept_id", surface_form, maintain_order=True).len("mentions")


def _build_topic_pairs(mentions: pl.DataFrame) -> pl.DataFrame:
    """Pair each document's topics, which are its most mentioned concepts, with its other concepts.

    A pair has a row for each heading that the concept occurs under, and a row with a null heading for the
    whole document. Weights are integer percentages, so that their sums do not depend on the order.
    """
    mention_count = pl.col("mention_count")
    relative_frequency = mention_count / mention_count.max().over("doc")
    topics = (
        mentions.filter(~pl.col("nested"))
        .group_by("doc", topic="concept_id")
        .len("mention_count")
        .with_columns(weight=(100 * relative_frequency**2).cast(pl.Int64))
        .filter(mention_count > 1, pl.col("weight") > TOPIC_WEIGHT_THRESHOLD)
        .sort("doc", -pl.col("weight"), "topic")
        .filter(pl.int_range(pl.len()).over("doc") < MAX_TOPICS)
        .drop("mention_count")
    )
    innermost_heading = pl.col("heading").str.split(HEADING_SEPARATOR).list.last()
    occurrences = pl.concat(
        mentions.select("doc", "concept_id", heading=heading)
        for heading in (innermost_heading.str.strip_chars().str.to_lowercase(), pl.lit(None, pl.String))
    )
    rows = occurrences.unique(maintain_order=True).join(topics, on="doc", maintain_order="left_right")
    return rows.filter(pl.col("topic") != pl.col("concept_id"))


def pair_mentions(
    sentences: pl.DataFrame, mentions: pl.DataFrame, settings: PairSettings, counts: Counter[str]
) -> pl.DataFrame:
    """Return one row for each pair of concepts and each sentence that mentions both.

    `head` is the smaller id, and offsets are relative to the sentence.
    """
    mentions = _add_sentence_columns(mentions, sentences)
    first_indices, second_indices = _find_nearby_mentions(mentions, settings.max_gap)
    rows = _build_sentence_pairs(mentions[first_indices], mentions[second_indices], counts)
    if settings.titles:
        rows = pl.concat([rows, _build_title_pairs(mentions)])
    rows = (
        _orient_pairs(rows.filter(pl.col("first") != pl.col("second")))
        # If a concept is mentioned twice, prefer the mentions that are not nested, and then the closest.
        .sort("sentence", "head", "tail", "nested", "gap", "first_start", "second_start")
        .unique(["sentence", "head", "tail"], keep="first", maintain_order=True)
    )
    is_long_enough = sentences["text"].str.count_matches(r"\S+") >= settings.min_words
    rows = apply_filters(rows, {"short sentence": pl.lit(is_long_enough.gather(rows["sentence"]))}, counts)
    counts["pair-sentences"] += len(rows)
    sentence_columns = sentences.select("doc_id", "start")[rows["sentence"]]
    return rows.select(
        "head", "tail", "doc", "sentence", *sentence_columns, *SPANS, *SENTENCE_FEATURE_COLUMNS
    )


def _add_sentence_columns(mentions: pl.DataFrame, sentences: pl.DataFrame) -> pl.DataFrame:
    """Add the columns of each mention's sentence, and make `start` and `end` relative to the sentence."""
    sentence_columns = sentences.select(
        "is_title", sentence_text="text", sentence_start="start", sentence_end="end"
    )[mentions["sentence"]]
    mention_length = pl.col("end") - pl.col("start")
    sentence_length = pl.col("sentence_end") - pl.col("sentence_start")
    concept_count = pl.col("concept_id").filter(~pl.col("nested")).n_unique().over("sentence")
    return pl.concat([mentions.drop("text"), sentence_columns], how="horizontal").with_columns(
        pl.col("start", "end") - pl.col("sentence_start"),
        spans_sentence=mention_length + 1 >= sentence_length,  # The 1 allows for final punctuation.
        concepts=concept_count.cast(pl.Int32),
    )


def _find_nearby_mentions(mentions: pl.DataFrame, max_gap: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of each mention and of those that start within `max_gap` characters after it."""
    # Sentences are 2**33 apart on one axis, so that no offset plus a gap reaches the next sentence.
    sentence_offsets = mentions["sentence"].to_numpy().astype(np.int64) << 33
    starts = sentence_offsets + mentions["start"].to_numpy()
    ends = sentence_offsets + mentions["end"].to_numpy()
    range_starts = np.searchsorted(starts, ends)
    range_ends = np.searchsorted(starts, ends + min(max_gap, 2**31), "right")
    range_lengths = range_ends - range_starts
    first_indices = np.repeat(np.arange(len(starts)), range_lengths)
    return first_indices, concatenate_ranges(range_starts, range_lengths)


def _build_sentence_pairs(first: pl.DataFrame, second: pl.DataFrame, counts: Counter[str]) -> pl.DataFrame:
    """Pair each mention in `first` with the mention in the same row of `second`."""
    rows = pl.DataFrame(
        {
            "doc": first["doc"],
            "sentence": first["sentence"],
            "first": first["concept_id"],
            "first_start": first["start"],
            "first_end": first["end"],
            "second": second["concept_id"],
            "second_start": second["start"],
            "second_end": second["end"],
            "nested": first["nested"].cast(pl.Int32) + second["nested"].cast(pl.Int32),
            "gap": second["start"] - first["end"],
            "negated": first["negated"] | second["negated"],
            "concepts": first["concepts"],
        }
    )
    drop_aliases = partial(_drop_bracketed_aliases, sentence_texts=first["sentence_text"])
    return apply_filters(rows, {"alias in brackets": drop_aliases}, counts)


def _drop_bracketed_aliases(rows: pl.DataFrame, sentence_texts: pl.Series) -> pl.DataFrame:
    """Drop the pairs of the form "A (B)", which gives a second name and not a relation."""
    rows = rows.with_row_index()
    adjacent_rows = rows.filter(pl.col("gap") <= 2, pl.col("first") != pl.col("second"))
    aliases = adjacent_rows.with_columns(text=sentence_texts.gather(adjacent_rows["index"])).filter(
        pl.col("text").str.slice("first_end", "gap").str.strip_chars() == "(",
        pl.col("text").str.slice("second_end", 1) == ")",
    )
    return rows.join(aliases, on="index", how="anti").drop("index")


def _build_title_pairs(mentions: pl.DataFrame) -> pl.DataFrame:
    """Pair a title that is one concept's name with the mentions in the sentences that lack that concept."""
    title_mentions = mentions.filter("is_title", "spans_sentence", ~pl.col("nested"))
    title_concepts = title_mentions.select("doc", first="concept_id")
    rows = mentions.filter(~pl.col("is_title")).join(title_concepts, on="doc")
    lacks_title_concept = (pl.col("concept_id") != pl.col("first")).all().over("sentence")
    return rows.filter(lacks_title_concept).select(
        "doc",
        "sentence",
        "first",
        first_start=pl.lit(TITLE_OFFSET, pl.Int32),
        first_end=pl.lit(TITLE_OFFSET, pl.Int32),
        second="concept_id",
        second_start="start",
        second_end="end",
        nested=pl.col("nested").cast(pl.Int32),
        gap="start",
        negated="negated",
        concepts="concepts",
    )


def _orient_pairs(rows: pl.DataFrame) -> pl.DataFrame:
    """Add the head and tail columns, taking the one of `first` and `second` with the smaller id as head."""
    is_ordered = pl.col("first") < pl.col("second")
    columns = {}
    for suffix in ("", "_start", "_end"):
        first = pl.col(f"first{suffix}")
        second = pl.col(f"second{suffix}")
        columns[f"head{suffix}"] = pl.when(is_ordered).then(first).otherwise(second)
        columns[f"tail{suffix}"] = pl.when(is_ordered).then(second).otherwise(first)
    return rows.with_columns(**columns)
