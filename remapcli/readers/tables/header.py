"""Detection of a table's header, which may follow titles, comments and empty lines."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from remapcli.core.relations import normalize_label
from remapcli.readers.tables.workbooks import Sheet

DELIMITERS = "\t,;|"
MAX_TITLE_LINES = 50
MAX_PREAMBLE_LINES = 5000  # including comments and empty lines
MAX_HEADER_LENGTH = 1_000_000  # in characters


@dataclass(frozen=True)
class Header:
    """The location and the normalized column names of a header."""

    line_number: int  # 0 for a Parquet file
    names: list[str]
    delimiter: str = ""  # empty unless the table is delimited text
    follows_comments: bool = False


class _Candidate(NamedTuple):
    """A line that may be the header."""

    text: str
    cells_by_delimiter: Mapping[str, Sequence[Any]]  # in order of preference


def normalize_column_names(cells: Sequence[Any]) -> list[str]:
    """Normalize header cells, removing any byte order mark, comment marker and quotes."""
    return [normalize_label(str(cell).strip('\ufeff#" \n')) for cell in cells]


def contains_columns(names: list[str], required: Mapping[str, Sequence[str]]) -> bool:
    """Return whether `names` contains each required column, under its name or one of its aliases."""
    return all({name, *aliases}.intersection(names) for name, aliases in required.items())


def find_text_header(lines: Iterable[str], required: Mapping[str, Sequence[str]]) -> Header | None:
    """Return the header of delimited text that names the required columns. It determines the delimiter."""
    return _find_header((_Candidate(text, _split_by_each_delimiter(text)) for text in lines), required)


def find_sheet_header(sheet: Sheet, required: Mapping[str, Sequence[str]]) -> Header | None:
    """Return the header of a worksheet that names the required columns."""
    return _find_header((_Candidate(" ".join(map(str, row)), {"": row}) for row in sheet), required)


def _split_by_each_delimiter(text: str) -> dict[str, list[str]]:
    """Return the cells of `text` for each delimiter, in descending order of cell count."""
    if len(text) > MAX_HEADER_LENGTH:
        return {}
    cells = {
        delimiter: next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
        for delimiter in DELIMITERS
    }
    delimiters = sorted(cells, key=lambda delimiter: -len(cells[delimiter]))
    return {delimiter: cells[delimiter] for delimiter in delimiters}


def _find_header(candidates: Iterable[_Candidate], required: Mapping[str, Sequence[str]]) -> Header | None:
    """Return the first line that names the required columns.

    A comment that names them is the header only if the next line that is not a comment does not.
    """
    comment_header = None
    follows_comments = False
    title_count = 0
    for line_number, candidate in enumerate(islice(candidates, MAX_PREAMBLE_LINES), 1):
        header = None
        for delimiter, cells in candidate.cells_by_delimiter.items():
            names = normalize_column_names(cells)
            if contains_columns(names, required):
                header = Header(line_number, names, delimiter, follows_comments)
                break
        if candidate.text.startswith("#"):
            comment_header = header or comment_header
            follows_comments = True
        elif candidate.text.strip(DELIMITERS + " \n"):
            title_count += 1
            if header or comment_header or title_count > MAX_TITLE_LINES:
                return header or comment_header
    return comment_header
