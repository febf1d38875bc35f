"""Splitting of delimited text into cells. After a malformed record, reading resumes at the next line."""

import csv
import io
import math
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import MAX_RECORD_BYTES, NOT_UTF8_MESSAGE, RECORD_TOO_LARGE_MESSAGE, read_blocks

_ESCAPED_BYTE = re.compile("[\udc80-\udcff]")  # what "surrogateescape" makes of an invalid byte
_QUOTED_CONTENT = re.compile(r'(?:[^"]++|"")*+')
_UNCLOSED_CELL = re.compile(rf'"{_QUOTED_CONTENT.pattern}\Z')
_QUOTED_CELL = re.compile(rf' *"({_QUOTED_CONTENT.pattern})" *(?=\t|\n?\Z)')
_UNQUOTED_CELL = re.compile(r"[^\t\n]*")

type Rows = Iterator[tuple[int, list[str]]]  # each row's line number and cells

csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_BYTES))  # A cell may contain a whole article.


class LineReader:
    """A buffered reader of a file's lines, with lookahead."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.line_number = 1  # the line number of the next unread line
        self._buffer: list[str] = []
        self._buffer_index = 0  # of the next unread line
        # Invalid bytes stay in the text as surrogates, so that they invalidate only their record.
        self._blocks = (block.data.decode("utf-8-sig", "surrogateescape") for block in read_blocks(path))

    def read_line(self) -> str:
        """Consume and return the next line, or return "" at the end of the file."""
        if self._buffer_index == len(self._buffer) and not self.buffer_block(self.read_block()):
            return ""
        self._buffer_index += 1
        self.line_number += 1
        return self._buffer[self._buffer_index - 1]

    def peek_lines(self) -> Iterator[str]:
        """Yield the next lines without consuming them, up to the maximum size of a record."""
        # Without compaction, the buffer would grow without bound if every block ended inside a cell.
        if 2 * self._buffer_index > len(self._buffer):
            self._buffer = self._buffer[self._buffer_index :]
            self._buffer_index = 0
        index = self._buffer_index
        total_length = 0
        while total_length <= MAX_RECORD_BYTES:
            if index == len(self._buffer) and not self.buffer_block(next(self._blocks, "")):
                return
            yield self._buffer[index]
            total_length += len(self._buffer[index])
            index += 1

    def skip_lines(self, line_count: int) -> None:
        """Consume `line_count` lines that `peek_lines` has yielded."""
        self.line_number += line_count
        self._buffer_index += line_count

    def read_block(self) -> str:
        """Return the buffered lines, or else the next block, or "" at the end of the file.

        The caller must either add the line count to `line_number` or pass the text to `buffer_block`.
        """
        text = "".join(self._buffer[self._buffer_index :]) or next(self._blocks, "")
        self._buffer = []
        self._buffer_index = 0
        return text

    def buffer_block(self, text: str) -> int:
        """Append the lines of `text` to the buffer, and return their count."""
        previous_length = len(self._buffer)
        self._buffer.extend(io.StringIO(text, newline=None))
        return len(self._buffer) - previous_length


def split_rows(
    lines: LineReader, delimiter: str, error_policy: ErrorPolicy, *, stop_line: float = math.inf
) -> Rows:
    """Yield the line number and the cells of each record that starts before `stop_line`."""
    while lines.line_number < stop_line:
        line_number = lines.line_number
        text = lines.read_line()
        if not text:
            return
        if len(text) > MAX_RECORD_BYTES:
            error_policy.report_error(lines.path, line_number, RECORD_TOO_LARGE_MESSAGE)
            continue
        if '"' not in text:
            cells = text.rstrip("\n").split(delimiter)
        else:
            try:
                cells = _split_tsv(text, lines) if delimiter == "\t" else _split_csv(text, lines, delimiter)
            except csv.Error:
                message = (
                    f"a quote is unbalanced, or its cell is larger than {MAX_RECORD_BYTES // 10**6} MB. "
                    "Close the quote, or double it."
                )
                error_policy.report_error(lines.path, line_number, message)
                continue
            text = "".join(cells)
        if _is_valid_text(text):
            yield line_number, cells
        else:
            error_policy.report_error(lines.path, line_number, NOT_UTF8_MESSAGE)


def _is_valid_text(text: str) -> bool:
    return "\0" not in text and (text.isascii() or not _ESCAPED_BYTE.search(text))


def _split_csv(first_line: str, lines: LineReader, delimiter: str) -> list[str]:
    reader = csv.reader(
        chain([first_line], lines.peek_lines()), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    cells = next(reader)
    lines.skip_lines(reader.line_num - 1)
    return cells


def _split_tsv(text: str, lines: LineReader) -> list[str]:
    """Split the record that starts with the line `text`.

    Terms contain unpaired quotes, so quotes are syntax only around a whole cell, as a spreadsheet
    writes them.
    """
    cells = []
    offset = 0
    while True:
        if _UNCLOSED_CELL.match(text, offset):
            extended_text = _read_multiline_cell(text[offset:], lines)
            if extended_text:
                text = extended_text
                offset = 0
        if match := _QUOTED_CELL.match(text, offset):
            cells.append(match[1].replace('""', '"'))
        elif match := _UNQUOTED_CELL.match(text, offset):
            cells.append(match[0])
        if not match or not text.startswith("\t", match.end()):
            return cells
        offset = match.end() + 1


def _read_multiline_cell(cell_start: str, lines: LineReader) -> str:
    """Consume the lines up to the closing quote, and return them appended to `cell_start`.

    If the opening quote is a literal character, consume nothing and return "".
    """
    continuation_lines = []
    for text in lines.peek_lines():
        continuation_lines.append(text)
        if not _QUOTED_CONTENT.fullmatch(text):
            break
    extended_text = cell_start + "".join(continuation_lines)
    match = _QUOTED_CELL.match(extended_text)
    if not match:
        return ""
    if "\t" in match[1]:
        # The lines between two unpaired quotes are rows, which contain tabs. Few lines of an article do.
        tabbed_count = sum("\t" in text for text in continuation_lines)
        nonblank_count = sum(bool(text.strip()) for text in continuation_lines)
        if 2 * tabbed_count > nonblank_count:
            return ""
    lines.skip_lines(len(continuation_lines))
    return extended_text
