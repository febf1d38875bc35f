"""The `scraped` stage: it extracts triplets from pages, and records the page and the section of each."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import groupby
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import urlsplit

import polars as pl
import pyarrow as pa

from remapcli.core.batching import batch_by_name
from remapcli.core.columns import TRIPLET
from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.files import compute_hash
from remapcli.core.logging import logger
from remapcli.core.relations import Schema
from remapcli.graph.validation import find_rejection_reason
from remapcli.linking.matching.compiled import prepare_shared_matcher
from remapcli.linking.matching.matcher import Matcher
from remapcli.linking.matching.stage import load_matcher
from remapcli.readers.pages.reader import read_pages
from remapcli.readers.pages.types import Page, Passage
from remapcli.scraping.extraction import ExtractedTriplet, PageScraper, get_last_sentence
from remapcli.scraping.heading_rules import HeadingMatcher, HeadingRule, load_rules
from remapcli.storage.artifacts import write_part
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part
from remapcli.storage.tables import build_table, index_by_concept, read_table

MEAN_FILES_PER_SHARD = 128
MAX_BATCHED_FILE_BYTES = 1_000_000  # A larger file is a shard by itself.

SCRAPED_SCHEMA = pa.schema(
    dict.fromkeys((*TRIPLET, "source", "page", "title", "section", "item"), pa.string())
)
LISTS_SCHEMA = pa.schema(
    {"title": pa.string(), "section": pa.string(), "lead": pa.string(), "items": pa.list_(pa.string())}
)
MISSES_SCHEMA = pa.schema(dict.fromkeys(("kind", "text", "page"), pa.string()))


class _PageFile(NamedTuple):
    path: Path
    name: str  # the path within the project, or the URL
    content_hash: str
    source: str


def scrape_triplets(context: StageContext) -> list[Part]:
    """Build the `scraped` stage from the project's page files and the fetched pages."""
    lexicon = context.dependencies["lexicon"]
    rules = load_rules(context.get_input_paths("headings"), context.schema)
    batches = list(
        batch_by_name(
            _list_page_files(context),
            get_name=lambda file: file.name,
            mean_batch_size=MEAN_FILES_PER_SHARD,
            needs_own_batch=lambda file: file.path.stat().st_size > MAX_BATCHED_FILE_BYTES,
        )
    )
    matcher_path, matcher_parts = prepare_shared_matcher(context, len(batches))
    concepts_path = lexicon.get_table_paths("concepts")[0].absolute()
    skip_malformed = context.error_policy.skip_malformed
    tasks = {}
    for files in batches:
        file_keys = [(file.name, file.content_hash, file.source) for file in files]
        part_key = compute_hash(context.config_hash, lexicon.manifest.hash, rules, file_keys)
        tasks[part_key] = partial(
            _scrape_shard, files, rules, context.schema, matcher_path, concepts_path, skip_malformed
        )
    shard_parts = context.run_shards(tasks)
    return [*matcher_parts, *shard_parts, _write_summary_part(context, shard_parts)]


def _list_page_files(context: StageContext) -> Iterator[_PageFile]:
    """Yield the local files and then the fetched ones.

    The source of a local file is its directory, or the file itself if it is in the project's root directory.
    The source of a fetched page is its host.
    """
    for file in context.get_input_files("pages"):
        directory = PurePosixPath(file.name).parent
        source = str(directory) if directory.name else file.name
        yield _PageFile(file.path, file.name, file.content_hash, source)
    if fetched := context.dependencies.get("fetched"):
        for row in fetched.read("fetched").to_pylist():
            if relative_path := row["file"]:  # "<part key>/<content hash>/<file name>"
                yield _PageFile(
                    path=fetched.directory / relative_path,
                    name=row["url"],
                    content_hash=relative_path.partition("/")[2],
                    source=urlsplit(row["url"]).netloc,
                )


def _write_summary_part(context: StageContext, shard_parts: list[Part]) -> Part:
    """Write the table of unlinked names, most frequent first, and the counts that span all shards."""

    def read_shards(table_name: str, schema: pa.Schema) -> pl.DataFrame:
        paths = (context.output_directory / part.key / f"{table_name}.parquet" for part in shard_parts)
        return pl.DataFrame(pa.concat_tables([schema.empty_table(), *map(read_table, paths)]))

    triplet_count = read_shards("scraped", SCRAPED_SCHEMA).n_unique(TRIPLET)
    unlinked_names = (
        read_shards("misses", MISSES_SCHEMA)
        .group_by("kind", lowercase_text=pl.col("text").str.to_lowercase())
        .agg(pl.col("text").first(), count=pl.len(), page=pl.col("page").first())
        .sort("count", "kind", "lowercase_text", descending=[True, True, False])
        .drop("lowercase_text")
    )
    if not triplet_count:
        logger.warning(
            "No triplet was extracted from any page. "
            "See `remap show unlinked`, or add rules under inputs.headings."
        )
    # The empty tables keep the artifact readable when there is no shard.
    tables = {
        "scraped": SCRAPED_SCHEMA.empty_table(),
        "lists": LISTS_SCHEMA.empty_table(),
        "unlinked": unlinked_names.to_arrow(),
    }
    return context.write_part(tables, {"triplets": triplet_count, "names not linked": len(unlinked_names)})


@lru_cache(maxsize=1)
def _load_lexicon(matcher_path: Path, concepts_path: Path) -> tuple[Matcher, dict[str, list[str]]]:
    """Load the matcher and the semantic types of each concept, once per process."""
    return load_matcher(matcher_path), index_by_concept(read_table(concepts_path), "semantic_types")


def _scrape_shard(
    files: list[_PageFile],
    rules: list[HeadingRule],
    schema: Schema,
    matcher_path: Path,
    concepts_path: Path,
    skip_malformed: bool,
    output_directory: Path,
) -> Part:
    matcher, semantic_types = _load_lexicon(matcher_path, concepts_path)
    heading_matcher = HeadingMatcher(rules)
    error_policy = ErrorPolicy(skip_malformed)
    counts: Counter[str] = Counter()
    triplet_rows: list[tuple] = []
    list_rows: list[tuple] = []
    unlinked_rows: list[tuple] = []
    for file in files:
        for page in read_pages(file.path, file.name, error_policy):
            if page.is_retracted:
                counts["dropped: retracted page"] += 1
                continue
            counts["pages"] += 1
            scraper = PageScraper(page, matcher, heading_matcher, counts)
            valid_triplets = []
            for triplet in scraper.extract_triplets():
                rejection_reason = find_rejection_reason(
                    triplet.head, triplet.relation_index, triplet.tail, schema, semantic_types
                )
                if rejection_reason:
                    counts[f"dropped: {rejection_reason}"] += 1
                else:
                    valid_triplets.append(triplet)
            counts["pages with a triplet"] += bool(valid_triplets)
            triplet_rows += _build_triplet_rows(page, file.source, valid_triplets, schema)
            list_rows += _build_list_rows(page, {triplet.passage for triplet in valid_triplets})
            unlinked_rows += [(name.kind, name.text, page.id) for name in scraper.unlinked_names]
    tables = {
        "scraped": build_table(triplet_rows, SCRAPED_SCHEMA),
        "lists": build_table(list_rows, LISTS_SCHEMA),
        "misses": build_table(unlinked_rows, MISSES_SCHEMA),
    }
    return write_part(output_directory, tables, counts, error_policy=error_policy)


def _build_triplet_rows(
    page: Page, source: str, triplets: list[ExtractedTriplet], schema: Schema
) -> list[tuple]:
    """Return a `scraped` row for each distinct triplet of a section, with the first item that states it."""
    item_by_key: dict[tuple, str] = {}
    for triplet in triplets:
        canonical_triplet = schema.canonicalize_triplet(triplet.head, triplet.relation_index, triplet.tail)
        key = (*canonical_triplet, source, page.id, page.title, triplet.passage.section)
        item_by_key.setdefault(key, triplet.item_text)
    return [(*key, item_text) for key, item_text in item_by_key.items()]


def _build_list_rows(page: Page, source_passages: set[Passage]) -> Iterator[tuple]:
    """Yield a `lists` row for each whole list or table that contains one of `source_passages`."""

    def get_group_key(passage: Passage) -> tuple[str, bool]:
        # A paragraph that is not the source of a triplet separates two lists, and belongs to neither.
        return passage.section, passage.kind != "paragraph" or passage in source_passages

    for (section, _), group in groupby(page.passages, get_group_key):
        passages = list(group)
        if not source_passages.isdisjoint(passages):
            lead = next((label.text for label in passages[0].labels if label.kind == "lead"), "")
            lead_sentence = get_last_sentence(lead) if lead.endswith(":") else ""
            yield page.title, section, lead_sentence, [passage.text for passage in passages]
