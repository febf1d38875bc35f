"""Tables without a header, which have a fixed column order and are detected by their first row."""

import csv
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.tables.delimited import LineReader, Rows, split_rows
from remapcli.readers.tables.header import DELIMITERS, MAX_TITLE_LINES

_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])")  # A spreadsheet error, such as #REF!, is not a comment.


class Dialect(NamedTuple):
    """How one file writes a headerless format."""

    preamble_line_count: int  # titles and comments above the first row
    delimiter: str


class HeaderlessFormat(NamedTuple):
    """The columns of a table without a header, and the pattern that identifies it."""

    column_names: tuple[str, ...]
    nonblank_count: int  # how many leading cells must not be blank
    first_row_pattern: str  # matched against the cells joined by tabs

    def detect_dialect(self, path: Path) -> Dialect | None:
        """Return the dialect of the file at `path`, or None if the file is not in this format."""
        first_lines = list(islice(LineReader(path).peek_lines(), MAX_TITLE_LINES))
        for delimiter in DELIMITERS:
            for line_index, text in enumerate(first_lines):
                cells = [cell.strip() for cell in next(csv.reader([text], delimiter=delimiter), [])]
                if len(cells) >= len(self.column_names) and re.match(
                    self.first_row_pattern, "\t".join(cells)
                ):
                    return Dialect(line_index, delimiter)
                if any(cells[1:]) and not _COMMENT.match(text):
                    break
        return None

    def read_rows(self, path: Path, error_policy: ErrorPolicy) -> Rows:
        """Yield each row's line number and its stripped cells, one for each of `column_names`."""
        dialect = self.detect_dialect(path) or Dialect(0, "\t")
        column_count = len(self.column_names)
        lines = LineReader(path)
        for _ in range(dialect.preamble_line_count):
            lines.read_line()
        for line_number, raw_cells in split_rows(lines, dialect.delimiter, error_policy):
            cells = [cell.strip() for cell in raw_cells]
            if not any(cells) or _COMMENT.match(cells[0]):
                continue
            if len(cells) >= column_count and all(cells[: self.nonblank_count]):
                yield line_number, cells[:column_count]
            else:
                message = f"expected the cells {', '.join(self.column_names)}. Correct the row, or delete it."
                error_policy.report_error(path, line_number, message)
