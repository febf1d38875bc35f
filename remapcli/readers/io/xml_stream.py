"""Streaming XML parsing and text extraction. No DTD and no external entity is ever loaded."""

import re
from collections.abc import Iterable, Iterator
from html.entities import html5
from itertools import pairwise
from pathlib import Path

from lxml import etree

from remapcli.core.error_policy import STRICT_POLICY, ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.readers.io.text import (
    MAX_RECORD_BYTES,
    RECORD_TOO_LARGE_MESSAGE,
    Block,
    read_bytes,
    read_record_blocks,
)

type Element = etree._Element

# The options of every XML parser.
PARSER_OPTIONS = {
    "load_dtd": False,
    "resolve_entities": False,
    "no_network": True,
    # With False, libxml2 2.14 loads the DTD and external parameter entities despite the options above.
    "collect_ids": True,
    # Keeps libxml2's limits: 256 levels of nesting, 10 MB in a text node, and bounded entity expansion.
    "huge_tree": False,
    "remove_comments": True,
    "remove_pis": True,
}
MAX_FEED_BYTES = 1_000_000  # libxml2 refuses to buffer more than 10 MB.
# Any other record that starts inside a record with the same tag indicates a missing end tag.
_NESTABLE_RECORD_TAGS = frozenset({"book-part"})
# These repeat a formula in another notation, such as TeX.
_IGNORED_TAGS = frozenset({"annotation", "annotation-xml", "tex-math"})
_WORD_SEPARATING_TAGS = frozenset({"br", "break", "p", "mspace", "list-item", "DispFormula"})


def get_local_name(element: Element) -> str:
    """Return the element's tag without its namespace."""
    return str(element.tag.rpartition("}")[2])


def format_syntax_error(error: etree.XMLSyntaxError) -> str:
    """Format `error` for the user, without its position and libxml2's hints about parser options."""
    cause = re.sub(r",? (?:line \d+|column \d+|(?:use|try|see) (?:XML_PARSE|xmlCtxt)\w+.*)", "", error.msg)
    return f"this XML cannot be read ({cause.strip()}). Correct it, or download the file again."


def read_root_tag(path: Path, error_policy: ErrorPolicy = STRICT_POLICY) -> str:
    """Return the local name of the root element, or "" if there is none and `error_policy` skips the file."""
    parser = etree.XMLPullParser(["start"], **PARSER_OPTIONS)
    try:
        for data in read_bytes(path, 1024):
            parser.feed(data)
            for _, root in parser.read_events():
                return get_local_name(root)
        return get_local_name(parser.close())
    except etree.XMLSyntaxError as error:
        # An error after the root's start tag is reported by the format's reader.
        for _, root in parser.read_events():
            return get_local_name(root)
        error_policy.report_error(path, error.lineno, format_syntax_error(error))
        return ""


def iter_records(path: Path, tags: Iterable[str], error_policy: ErrorPolicy) -> Iterator[Element]:
    """Yield the outermost elements whose local name is in `tags`. Each is cleared before the next is read.

    After a malformed record, a new parser is fed the file's header and resumes at the next record.
    """
    record_tags = list(tags)
    start_pattern = re.compile(rf"<(?:\w+:)?(?:{'|'.join(record_tags)})[\s/>]".encode())
    parser = None
    header = b""  # the bytes before the first record
    for block_index, block in enumerate(read_record_blocks(path, 1, start_pattern)):
        is_first_block = block_index == 0
        if is_first_block and not start_pattern.match(block.data):
            header = block.data
        try:
            if parser is None:
                parser = _RecordParser(record_tags, b"" if is_first_block else header, block.start_line)
            yield from parser.feed_block(block)
            if parser.has_unclosed_record:
                error_policy.report_error(
                    path, parser.open_records[0].sourceline, "this record is never closed. Add its end tag."
                )
                parser = _RecordParser(record_tags, header, block.start_line)
                yield from parser.feed_block(block)
        except etree.XMLSyntaxError as error:
            error_policy.report_error(path, error.lineno, format_syntax_error(error))
            if header and is_first_block:  # No parser can resume after a malformed header.
                return
            parser = None


class _RecordParser:
    """A pull parser that can start at any record of a file, and detects a record with no end tag."""

    def __init__(self, record_tags: list[str], header: bytes, start_line: int) -> None:
        self.open_records: list[Element] = []  # outermost first
        self.has_unclosed_record = False
        self._buffered_bytes = 0
        self._end_pattern = re.compile(rf"</(?:\w+:)?(?:{'|'.join(record_tags)})\s*>".encode())
        self._parser = etree.XMLPullParser(
            ["start", "end"], tag=[f"{{*}}{tag}" for tag in record_tags], **PARSER_OPTIONS
        )
        self._parser.feed(header)
        # Comments replace the skipped lines, so that the parser's line numbers match the file's.
        skipped_line_count = start_line - 1 - header.count(b"\n")
        for remaining_count in range(skipped_line_count, 0, -MAX_FEED_BYTES):
            self._parser.feed(b"<!--%b-->" % (b"\n" * min(remaining_count, MAX_FEED_BYTES)))

    def feed_block(self, block: Block) -> Iterator[Element]:
        """Yield the records that `block` completes. Stop early after setting `has_unclosed_record`."""
        self._buffered_bytes += len(block.data)
        if self.open_records and self._buffered_bytes > MAX_RECORD_BYTES:
            raise make_input_error(block.path, self.open_records[0].sourceline, RECORD_TOO_LARGE_MESSAGE)
        starts_inside_record = self._is_in_flat_record()
        # Events are read at each end tag, because those that accompany a syntax error are unreliable.
        end_offsets = [match.end() for match in self._end_pattern.finditer(block.data)]
        feed_offsets = sorted({*range(0, len(block.data), MAX_FEED_BYTES), *end_offsets, len(block.data)})
        try:
            for start, end in pairwise(feed_offsets):
                self._parser.feed(block.data[start:end])
                yield from self._read_completed_records()
                if self.has_unclosed_record:
                    return
        except etree.XMLSyntaxError:
            if not starts_inside_record:
                raise
            self.has_unclosed_record = True  # The error is in the record that precedes this block.
            return
        # After a bare "&" the parser waits for a ";", even past the end tag. Closing it raises the error.
        ends_with_end_tag = bool(end_offsets) and not block.data[end_offsets[-1] :].strip()
        if block.is_last or (ends_with_end_tag and self._is_in_flat_record()):
            self._parser.close()

    def _is_in_flat_record(self) -> bool:
        """Return whether exactly one record is open, and it cannot contain a record with the same tag."""
        return (
            len(self.open_records) == 1 and get_local_name(self.open_records[0]) not in _NESTABLE_RECORD_TAGS
        )

    def _read_completed_records(self) -> Iterator[Element]:
        for event, element in self._parser.read_events():
            if event == "start":
                if self._is_in_flat_record() and element.tag == self.open_records[0].tag:
                    self.has_unclosed_record = True
                    return
                self.open_records.append(element)
                continue
            self.open_records.pop()
            if not self.open_records:
                yield element
                self._buffered_bytes = 0
                _release_element(element)


def _release_element(element: Element) -> None:
    """Free the content of `element` and its preceding siblings, which keeps memory use constant."""
    element.clear()
    while element.getprevious() is not None and element.getparent() is not None:
        del element.getparent()[0]


def extract_raw_text(element: Element) -> str:
    """Return the text of `element` and its descendants, with its whitespace."""
    if not len(element):
        return element.text or ""
    segments = [element.text or ""]
    for child in element:
        segments += _extract_child_text(child), child.tail or ""
    if "MathML}" in element.tag or get_local_name(element) == "math":
        segments[::2] = map(str.strip, segments[::2])  # Whitespace between MathML tags is only layout.
    return "".join(segments)


def _extract_child_text(child: Element) -> str:
    if child.tag is etree.Entity:  # The DTDs, which are not loaded, define the same entity names as HTML.
        return html5.get(f"{child.name};", child.text)
    if not isinstance(child.tag, str):
        return ""
    tag = get_local_name(child)
    if tag in _IGNORED_TAGS:
        return ""
    return f" {extract_raw_text(child)} " if tag in _WORD_SEPARATING_TAGS else extract_raw_text(child)


def extract_inline_text(element: Element | None) -> str:
    """Return the text of `element` on one line: `B<sub>12</sub>` gives "B12", and None gives ""."""
    return "" if element is None else collapse_whitespace(extract_raw_text(element))


def collapse_whitespace(text: str) -> str:
    """Collapse runs of ASCII whitespace. No-break and thin spaces inside the text are preserved."""
    if "  " in text or "\n" in text or "\t" in text or "\r" in text:
        text = re.sub(r"[ \t\r\n]{2,}|[\t\r\n]", " ", text)
    return text.strip()
