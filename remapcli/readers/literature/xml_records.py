"""XML files that are a flat list of records, split as bytes so that each record is parsed separately.

Several workers can then parse one file, and a malformed record does not affect the records after it.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

from lxml import etree

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.readers.io.text import NOT_UTF8_MESSAGE, Block, read_file_prefix, read_record_blocks
from remapcli.readers.io.xml_stream import PARSER_OPTIONS, Element, format_syntax_error, get_local_name
from remapcli.readers.literature.types import CorpusChunk, Document


class _Fragment(NamedTuple):
    """A segment of a file, completed to a standalone XML document."""

    data: bytes
    line_offset: int  # added to a line number in `data`, gives the line number in the file
    opens_root: bool  # whether the segment itself has the root's start tag
    closes_root: bool


@dataclass(frozen=True)
class XmlRecordFormat:
    """An XML format whose records are the children of the root element.

    Attributes:
        parse_record: Takes a record, the file's name and the record's line number. It raises ValueError,
            with a message for the user, if the record is malformed.
    """

    root_tag: str
    record_tags: tuple[str, ...]
    parse_record: Callable[[Element, str, int], Iterable[Document]]

    def read_chunks(self, path: Path, file_name: str, chunk_size: int) -> Iterator[CorpusChunk]:
        """Split a file into chunks of about `chunk_size` bytes, without parsing it."""
        file_prefix = read_file_prefix(path)
        root_match = self._root_start_pattern.search(file_prefix)
        if not root_match:  # Format detection found the root, so the encoding is not a superset of ASCII.
            raise make_input_error(path, 1, NOT_UTF8_MESSAGE)
        header = file_prefix[: root_match.end()]
        for block in read_record_blocks(path, chunk_size, self._record_start_pattern):
            yield CorpusChunk(len(block.data), partial(self._parse_block, block, header, file_name))

    @property
    def _record_start_pattern(self) -> re.Pattern[bytes]:
        return re.compile(rf"<(?:{'|'.join(self.record_tags)})[\s>]".encode())

    @property
    def _root_start_pattern(self) -> re.Pattern[bytes]:
        return re.compile(rf"<{self.root_tag}\b[^<>]*>".encode())

    @property
    def _root_end_tag(self) -> str:
        return f"</{self.root_tag}>"

    def _find_boundaries(self, data: bytes) -> Iterator[int]:
        """Yield the offsets before and after each record, and after each root: files may be concatenated."""
        tags = "|".join(self.record_tags)
        start_tag = rf"(?:{tags})[\s>](?P<start>)"
        end_tag = rf"/(?:{tags}|{self.root_tag})\s*>(?P<end>)"
        # Comments and CDATA sections are consumed whole, so that tags inside them do not match.
        comment_or_cdata = r"!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:]]>|\Z)"
        for match in re.finditer(rf"(?s)<(?:{start_tag}|{end_tag}|{comment_or_cdata})".encode(), data):
            if match.lastgroup == "start":
                yield match.start()
            elif match.lastgroup == "end":
                yield match.end()

    def _complete_segment(self, segment: Block, header: bytes) -> _Fragment:
        """Add the header and the root's end tag to `segment`, unless it has them."""
        is_record = self._record_start_pattern.match(segment.data)
        root_match = None if is_record else self._root_start_pattern.search(segment.data)
        line_offset = segment.start_line - 1
        if root_match:
            data = segment.data.lstrip()  # Nothing may precede an XML declaration.
            line_offset += segment.data.count(b"\n", 0, len(segment.data) - len(data))
        else:
            data = header + segment.data
            line_offset -= header.count(b"\n")
        end_tag = self._root_end_tag.encode()
        closes_root = data.endswith(end_tag) or bool(root_match and root_match[0].endswith(b"/>"))
        return _Fragment(data if closes_root else data + end_tag, line_offset, bool(root_match), closes_root)

    def _parse_block(
        self, block: Block, header: bytes, file_name: str, error_policy: ErrorPolicy
    ) -> Iterator[Document]:
        """Parse each record of `block` separately.

        Args:
            header: The file up to the end of the root's start tag, which declares encoding and namespaces.
        """
        parser = etree.XMLParser(**PARSER_OPTIONS)
        is_root_open = False
        for segment in block.split_at_offsets(self._find_boundaries(block.data)):
            fragment = self._complete_segment(segment, header)
            try:
                root = etree.fromstring(fragment.data, parser)
                if fragment.closes_root:
                    is_root_open = False
                elif fragment.opens_root or len(root):
                    is_root_open = True
                for record in root.iterchildren(etree.Element):
                    if get_local_name(record) in self.record_tags:
                        yield from self.parse_record(record, file_name, segment.start_line)
            except etree.XMLSyntaxError as error:
                error_line = max(segment.start_line, fragment.line_offset + error.lineno)
                error_policy.report_error(block.path, error_line, format_syntax_error(error))
                is_root_open = False  # A file that is truncated inside this record is reported only once.
            except ValueError as error:
                error_policy.report_error(block.path, segment.start_line, str(error))
        if block.is_last and is_root_open:
            last_line = block.start_line + block.data.rstrip().count(b"\n")
            error_policy.report_error(
                block.path, last_line, f"the file ends before {self._root_end_tag}. Download it again."
            )
