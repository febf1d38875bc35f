"""Detection of a corpus file's format, and the reader of each format."""

import re
from codecs import BOM_UTF8
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import RemapError, make_input_error
from remapcli.readers.io.text import get_format_suffix, read_file_prefix
from remapcli.readers.literature import medline, pubtator
from remapcli.readers.literature.types import ChunkReader
from remapcli.readers.registry import ReaderRegistry

CORPUS_READERS = ReaderRegistry[ChunkReader](
    {
        "jsonl": "remapcli.readers.literature.jsonl:read_jsonl_chunks",
        "plain": "remapcli.readers.literature.plain:read_plain_text_chunks",
        "medline": "remapcli.readers.literature.medline:read_medline_chunks",
        "pubtator": "remapcli.readers.literature.pubtator:read_pubtator_chunks",
        "pubmed": "remapcli.readers.literature.pubmed:read_pubmed_chunks",
        "bioc xml": "remapcli.readers.literature.bioc_xml:read_bioc_xml_chunks",
        "bioc json": "remapcli.readers.literature.bioc_json:read_bioc_json_chunks",
        "table": "remapcli.readers.literature.tabular:read_table_chunks",
        "parquet": "remapcli.readers.literature.tabular:read_parquet_chunks",
        "page": "remapcli.readers.pages.corpus_adapter:read_page_chunks",
        "dump": "remapcli.readers.pages.corpus_adapter:read_dump_chunks",
    }
)
SINGLE_DOCUMENT_FORMATS = ("plain", "page")
IGNORED_FORMAT = ""  # the format of a file that is not read

_FORMAT_BY_SUFFIX = {
    **dict.fromkeys([".csv", ".tsv", ".xlsx"], "table"),
    **dict.fromkeys([".nbib", ".medline"], "medline"),
    ".parquet": "parquet",
    ".pubtator": "pubtator",
    ".md5": IGNORED_FORMAT,  # PubMed publishes a checksum beside each file.
}
# Suffixes that several formats use, each with the format that applies if the content is inconclusive.
_AMBIGUOUS_SUFFIXES: dict[str, str | None] = {
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".txt", ".text"], "plain"),
    **dict.fromkeys([".xml", ".bioc", ".sample", ""], None),
}
_FORMAT_BY_ROOT_TAG = {"PubmedArticleSet": "pubmed", "collection": "bioc xml"}
_FIRST_LINE_PATTERNS = {
    "medline": medline.RECORD_START_PATTERN,
    "pubtator": pubtator.RECORD_START_PATTERN,
    # A tab-separated header that has a text column.
    "table": re.compile(rb'(?i)(?=[^\n]*\t)(?:[\w "]*\t)*"?(?:text|abstract)"?(?:\t[\w "]*)*\r?\n'),
}
_JSON_START_PATTERN = re.compile(rb'[\[\s]*\{\s*"')
# The first of these keys distinguishes BioC JSON from JSON Lines.
_JSON_KEY_PATTERN = re.compile(rb'"(?:(?P<bioc_key>documents|PubTator3|passages)|text|sections)"\s*:')


def detect_corpus_format(path: Path, error_policy: ErrorPolicy) -> str:
    """Return the file's key in `CORPUS_READERS`, or `IGNORED_FORMAT` for a checksum or a skipped file.

    Raises:
        RemapError: If the format is not supported.
    """
    suffix = get_format_suffix(path)
    if suffix in _AMBIGUOUS_SUFFIXES:
        format_name = _detect_format_from_content(path, suffix, error_policy)
    else:
        format_name = _FORMAT_BY_SUFFIX.get(suffix)
    if format_name is not None:
        return format_name
    from remapcli.readers.pages.reader import detect_page_format

    if page_format_name := detect_page_format(path):
        return "dump" if page_format_name == "mediawiki" else "page"
    raise _make_unsupported_format_error(path, suffix)


def is_corpus_file(path: Path) -> bool:
    """Return whether `path` holds documents rather than a label table. `gold` and `validation` take both."""
    if get_format_suffix(path) not in (*_AMBIGUOUS_SUFFIXES, ".pubtator"):
        return False
    return detect_corpus_format(path, ErrorPolicy()) not in ("plain", "table")


def _detect_format_from_content(path: Path, suffix: str, error_policy: ErrorPolicy) -> str | None:
    file_prefix = read_file_prefix(path).removeprefix(BOM_UTF8).lstrip()
    default_format = _AMBIGUOUS_SUFFIXES[suffix]
    if suffix == ".xml" or (file_prefix.startswith(b"<") and default_format != "jsonl"):
        return _detect_xml_format(path, default_format, error_policy)
    if default_format == "jsonl" or _JSON_START_PATTERN.match(file_prefix):
        match = _JSON_KEY_PATTERN.search(file_prefix)
        return "bioc json" if match and match["bioc_key"] else "jsonl"
    for format_name, pattern in _FIRST_LINE_PATTERNS.items():
        if pattern.match(file_prefix):
            return format_name
    return default_format


def _detect_xml_format(path: Path, default_format: str | None, error_policy: ErrorPolicy) -> str | None:
    from remapcli.readers.io.xml_stream import read_root_tag

    # Plain text can start with "<", so a syntax error is reported only if there is no default format.
    tag = read_root_tag(path, ErrorPolicy(skip_malformed=True) if default_format else error_policy)
    if not tag:
        return default_format or IGNORED_FORMAT
    return _FORMAT_BY_ROOT_TAG.get(tag, default_format)


def _make_unsupported_format_error(path: Path, suffix: str) -> RemapError:
    if suffix in _AMBIGUOUS_SUFFIXES:
        cause = "this is none of PubMed XML, MEDLINE, BioC, PubTator, JATS, MediaWiki or JSON Lines"
    else:
        supported_suffixes = [
            *filter(None, _AMBIGUOUS_SUFFIXES),
            *filter(_FORMAT_BY_SUFFIX.get, _FORMAT_BY_SUFFIX),
        ]
        cause = (
            f"a corpus file must end in one of {', '.join(supported_suffixes)}, "
            ".html, .md, .nxml or .wiki, compressed or not"
        )
    return make_input_error(path, None, f"{cause}. Convert or rename it, or narrow inputs.corpus.")
