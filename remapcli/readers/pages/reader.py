"""Format detection and dispatch for page files, and the file access that the page readers share."""

from collections.abc import Callable, Iterator
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import RemapError
from remapcli.readers.io.text import Block, get_format_suffix, open_input
from remapcli.readers.pages.types import MAX_PAGE_BYTES, PAGE_TOO_LARGE_MESSAGE, MalformedPageError, Page
from remapcli.readers.registry import ReaderRegistry

type PageReader = Callable[[Path, str, ErrorPolicy], Iterator[Page]]  # the signature of `read_pages`

FORMAT_BY_SUFFIX = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".md", ".markdown"), "markdown"),
    **dict.fromkeys((".wiki", ".wikitext", ".mediawiki"), "wikitext"),
    ".nxml": "jats",
}
FORMAT_BY_ROOT_TAG = {
    **dict.fromkeys(("article", "pmc-articleset", "book-part", "book-part-wrapper"), "jats"),
    "mediawiki": "mediawiki",
    "html": "html",
}
PAGE_READERS: ReaderRegistry[PageReader] = ReaderRegistry(
    {
        "html": "remapcli.readers.pages.html:read_html",
        "markdown": "remapcli.readers.pages.markdown:read_markdown",
        "jats": "remapcli.readers.pages.jats:read_jats",
        "wikitext": "remapcli.readers.pages.wikitext:read_wikitext",
        "mediawiki": "remapcli.readers.pages.mediawiki:read_dump",
    }
)


def detect_page_format(path: Path) -> str | None:
    """Return the file's format in `PAGE_READERS`, or None. For XML, the root element determines it."""
    suffix = get_format_suffix(path)
    # The parts of a MediaWiki dump have names that end like `.xml-p1p41242.bz2`.
    if suffix.partition("-p")[0] != ".xml":
        return FORMAT_BY_SUFFIX.get(suffix)
    from remapcli.readers.io.xml_stream import read_root_tag

    return FORMAT_BY_ROOT_TAG.get(read_root_tag(path))


def read_pages(path: Path, default_id: str, error_policy: ErrorPolicy) -> Iterator[Page]:
    """Yield the pages of a file in any page format. `default_id` identifies a page that declares no id."""
    try:
        format_name = detect_page_format(path)
        if format_name is None:
            raise MalformedPageError(
                f"a page must end in one of {', '.join(FORMAT_BY_SUFFIX)}, or be JATS or a MediaWiki dump "
                "in .xml. Rename the file, or exclude it from inputs.pages."
            )
        yield from PAGE_READERS.load_reader(format_name)(path, default_id, error_policy)
    except MalformedPageError as error:
        error_policy.report_error(path, None, str(error))
    except RemapError as error:  # A file that cannot be decoded is skipped like any other malformed page.
        if not error_policy.skip_malformed:
            raise
        error_policy.report_error(path, None, str(error).removeprefix(str(path)).lstrip(",: "))


def read_page_bytes(path: Path) -> bytes:
    """Return the decompressed content of a page file.

    Raises:
        MalformedPageError: If the content exceeds `MAX_PAGE_BYTES`.
    """
    with open_input(path) as file:
        content = file.read(MAX_PAGE_BYTES + 1)
    if len(content) > MAX_PAGE_BYTES:
        raise MalformedPageError(PAGE_TOO_LARGE_MESSAGE)
    return content


def read_page_text(path: Path) -> str:
    """Return the text of a page file, with line endings normalized to line feeds."""
    return Block(path, 1, read_page_bytes(path)).decode_text().replace("\r\n", "\n").replace("\r", "\n")


def derive_title(path: Path) -> str:
    """Return the file name without its suffixes, and with spaces for underscores."""
    suffix_offset = path.name.lower().rindex(get_format_suffix(path))
    return path.name[:suffix_offset].replace("_", " ")
