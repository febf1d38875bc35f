"""MEDLINE text, which PubMed calls its "PubMed" format: a four-column tag, a dash and a wrapped value."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import Block, read_record_blocks
from remapcli.readers.literature.abstract_sections import split_abstract_sections
from remapcli.readers.literature.types import CorpusChunk, Document

RECORD_START_PATTERN = re.compile(rb"(?m)^(?:\xef\xbb\xbf)?PMID-")
_FIELD_PATTERN = re.compile(r"(?P<tag>[A-Z]{2,4}) {0,2}-(?: |$)(?P<value>.*)")
_MALFORMED_LINE_MESSAGE = (
    "this line is neither a field such as `TI  - Gout.` nor an indented continuation line. Correct it."
)
_MISSING_PMID_MESSAGE = "a record here has no PMID. Begin each with `PMID- `."


def read_medline_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Split a MEDLINE file into chunks of whole records."""
    for block in read_record_blocks(path, chunk_size, RECORD_START_PATTERN):
        yield CorpusChunk(len(block.data), partial(_parse_block, block))


def _parse_block(block: Block, error_policy: ErrorPolicy) -> Iterator[Document]:
    for record in block.split_records(RECORD_START_PATTERN):
        fields = _parse_fields(record, error_policy)
        if not fields:
            continue
        # A second title belongs to a following record that has no PMID line.
        if not any(fields["PMID"]) or len(fields["TI"]) > 1:
            error_policy.report_error(block.path, record.start_line, _MISSING_PMID_MESSAGE)
            continue
        # The article's title, else the book's, else the transliterated title.
        title = next(filter(None, fields["TI"] + fields["BTI"] + fields["TT"]), "")
        abstract = _select_abstract(fields)
        yield Document(
            fields["PMID"][0],
            title,
            split_abstract_sections(abstract) if abstract else [],
            record.start_line,
            version=1,
            retracted="Retracted Publication" in fields["PT"],
        )


def _select_abstract(fields: dict[str, list[str]]) -> str:
    """Return the authors' abstract (AB), else the first other abstract (OAB) in English, else ""."""
    if fields["AB"]:
        return " ".join(fields["AB"])
    languages = iter(fields["OABL"])
    for abstract in fields["OAB"]:
        if next(languages, "eng") == "eng":
            return abstract
    return ""


def _parse_fields(record: Block, error_policy: ErrorPolicy) -> dict[str, list[str]]:
    """Return a defaultdict of each tag's unwrapped values. It is empty if the record is skipped."""
    fields: dict[str, list[str]] = defaultdict(list)
    current_values: list[str] = []
    for line_number, line in enumerate(record.decode_text(error_policy).split("\n"), record.start_line):
        line = line.rstrip()
        if not line:
            continue
        if line[0] in " \t" and current_values:
            current_values[-1] = f"{current_values[-1]} {line.lstrip()}".lstrip()
        elif match := _FIELD_PATTERN.match(line):
            current_values = fields[match["tag"]]
            current_values.append(match["value"].lstrip())
        else:
            error_policy.report_error(record.path, line_number, _MALFORMED_LINE_MESSAGE)
            return defaultdict(list)
    return fields
