"""The `fetched` stage: it downloads the pages at the listed URLs, and follows no links."""

import re
import shutil
from collections import Counter
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import httpx
import pyarrow as pa

from remapcli.core.errors import make_input_error
from remapcli.core.files import compute_hash, write_atomically
from remapcli.core.logging import logger, track_progress
from remapcli.readers.io.text import read_lines
from remapcli.readers.pages.html import decode_html
from remapcli.readers.pages.reader import FORMAT_BY_SUFFIX
from remapcli.readers.pages.types import MalformedPageError
from remapcli.scraping.http_client import (
    FetchedPage,
    PermanentFetchError,
    RateLimitedClient,
    RobotsDisallowedError,
    TransientFetchError,
    parse_http_url,
)
from remapcli.storage.context import StageContext
from remapcli.storage.manifest import Part

FETCHED_SCHEMA = pa.schema(dict.fromkeys(("url", "status", "file"), pa.string()))
MAX_FILE_STEM_LENGTH = 60

_SUFFIX_BY_MEDIA_TYPE = {
    **dict.fromkeys(("text/html", "application/xhtml+xml"), ".html"),
    **dict.fromkeys(("text/xml", "application/xml", "application/jats+xml"), ".xml"),
    "text/markdown": ".md",
    "text/x-wiki": ".wiki",
}
_GENERIC_MEDIA_TYPES = ("", "text/plain", "application/octet-stream")  # The URL's suffix gives the format.
_CACHED_FILE_GLOB = "[!.]*"  # excludes the temporary files of interrupted writes
_DISALLOWED_STATUS = "forbidden by robots.txt"


class _SourceLocation(NamedTuple):
    path: Path
    line_number: int


def fetch_pages(context: StageContext) -> list[Part]:
    """Build the `fetched` stage, downloading only the URLs that are not in the cache."""
    locations = _read_urls(context)
    statuses = dict.fromkeys(locations, "fetched")
    cached_paths: dict[httpx.URL, Path] = {}
    permanent_errors: dict[httpx.URL, str] = {}
    transient_errors: dict[httpx.URL, str] = {}
    with httpx.Client() as http_client:
        client = RateLimitedClient(http_client, context.settings.fetch)
        for url in track_progress(locations, "fetched", unit=" pages"):
            try:
                cached_paths[url] = _ensure_cached_page(client, url, context.cache_directory)
            except RobotsDisallowedError:
                statuses[url] = _DISALLOWED_STATUS
            except (PermanentFetchError, MalformedPageError) as error:
                permanent_errors[url] = str(error)
            except TransientFetchError as error:
                transient_errors[url] = str(error)

    # This raises even with --skip-bad: a finished stage is not run again, so the URLs would never be retried.
    if transient_errors:
        url, cause = next(iter(transient_errors.items()))
        raise make_input_error(
            *locations[url],
            f"{url} could not be fetched ({cause}). {len(transient_errors):,} of {len(locations):,} URLs "
            "failed with a transient error, and the fetched pages are cached. "
            "Run the command again later, or delete the line.",
        )
    for url, cause in permanent_errors.items():
        context.error_policy.report_error(*locations[url], f"{url}: {cause}")

    counts = Counter(URLs=len(locations))
    if disallowed_count := list(statuses.values()).count(_DISALLOWED_STATUS):
        counts[f"dropped: {_DISALLOWED_STATUS}"] = disallowed_count
        logger.warning(
            "robots.txt forbids %d of the URLs. `remap show fetched` lists them.", disallowed_count
        )
    counts["pages"] = len(cached_paths)
    return [_write_fetched_part(context, statuses | permanent_errors, cached_paths, counts)]


def _read_urls(context: StageContext) -> dict[httpx.URL, _SourceLocation]:
    """Return each URL with its first location. All URLs are validated before any is fetched."""
    locations: dict[httpx.URL, _SourceLocation] = {}
    for path in context.get_input_paths("urls"):
        for line_number, line in enumerate(map(str.strip, read_lines(path)), 1):
            if line and not line.startswith("#"):
                try:
                    locations.setdefault(parse_http_url(line), _SourceLocation(path, line_number))
                except PermanentFetchError as error:
                    context.error_policy.report_error(path, line_number, str(error))
    return locations


def _ensure_cached_page(client: RateLimitedClient, url: httpx.URL, cache_directory: Path) -> Path:
    """Return the cached file of `url`, fetching it first if it is absent."""
    page_directory = cache_directory / "pages" / compute_hash(str(url))
    if not any(page_directory.glob(_CACHED_FILE_GLOB)):
        _save_page(client.fetch_page(url), page_directory)
    return min(page_directory.glob(_CACHED_FILE_GLOB))


def _save_page(page: FetchedPage, output_directory: Path) -> None:
    stem, suffix = _choose_file_name(page)
    body = page.body
    if suffix == ".html":
        # The header's charset is not stored, so transcode. The byte order mark overrides any `meta` charset.
        body = decode_html(body, page.content_type).encode("utf-8-sig")
    with write_atomically(output_directory / f"{stem}{suffix}") as temporary_path:
        temporary_path.write_bytes(body)


def _choose_file_name(page: FetchedPage) -> tuple[str, str]:
    """Return a stem and a suffix. The stem is from the URL, as Markdown and wikitext use it as the title."""
    media_type = page.content_type.partition(";")[0].strip().lower()
    url_path = PurePosixPath(page.url.params.get("title", page.url.path))
    has_page_suffix = url_path.suffix.lower() in (*FORMAT_BY_SUFFIX, ".xml")
    if media_type in _SUFFIX_BY_MEDIA_TYPE:
        suffix = _SUFFIX_BY_MEDIA_TYPE[media_type]
    elif media_type in _GENERIC_MEDIA_TYPES and has_page_suffix:
        suffix = url_path.suffix.lower()
    else:
        raise PermanentFetchError(
            f"its Content-Type is {media_type or 'missing'}, so it is not a supported page. Delete the line."
        )
    stem = re.sub(r"[^\w'(), -]", "_", url_path.stem if has_page_suffix else url_path.name)
    return stem[:MAX_FILE_STEM_LENGTH] or "page", suffix


def _write_fetched_part(
    context: StageContext,
    statuses: dict[httpx.URL, str],
    cached_paths: dict[httpx.URL, Path],
    counts: Counter[str],
) -> Part:
    """Write the `fetched` table and a copy of each page, so that the cache can be deleted at any time."""
    relative_paths = {
        url: f"{context.stage_hash}/{compute_hash(path.read_bytes())}/{path.name}"
        for url, path in cached_paths.items()
    }
    rows = [
        {"url": str(url), "status": status, "file": relative_paths.get(url)}
        for url, status in statuses.items()
    ]
    part = context.write_part({"fetched": pa.Table.from_pylist(rows, FETCHED_SCHEMA)}, counts)
    for url, cached_path in cached_paths.items():
        output_path = context.output_directory / relative_paths[url]
        output_path.parent.mkdir(exist_ok=True)
        shutil.copyfile(cached_path, output_path)
    return part
