"""Row-wise reading of tables by column name. Every cell is read as text, including `NA` and `007`.

No error message quotes a cell, because the table may contain patient identifiers.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from remapcli.core.error_policy import STRICT_POLICY, ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.readers.io.text import NOT_UTF8_MESSAGE, get_format_suffix
from remapcli.readers.tables.delimited import LineReader, Rows, split_rows
from remapcli.readers.tables.header import (
    Header,
    contains_columns,
    find_sheet_header,
    find_text_header,
    normalize_column_names,
)
from remapcli.readers.tables.workbooks import (
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    Sheet,
    format_cell,
    read_parquet_batches,
    read_parquet_column_names,
    read_sheets,
)

if TYPE_CHECKING:
    import pyarrow as pa

ABSENT_COLUMN = -1  # the index of an optional column that the table lacks
PARQUET_BATCH_SIZE = 1024

type Columns = Mapping[str, Sequence[str]]  # each column's name and its aliases


def read_rows(
    path: Path,
    required: Columns,
    optional: Columns | None = None,
    *,
    may_be_blank: Sequence[str] = (),
    error_policy: ErrorPolicy = STRICT_POLICY,
) -> Rows:
    """Yield each row's line number and its stripped cells: the required ones, then the optional ones."""
    reader = ColumnReader(
        Table(path), required, optional, may_be_blank=may_be_blank, error_policy=error_policy
    )
    yield from reader.read_rows()


def has_columns(path: Path, required: Columns) -> bool:
    """Return whether the table at `path` has a header that names the required columns."""
    return Table(path).find_header(required) is not None


class Table:
    """An open table file: delimited text, a workbook or Parquet."""

    def __init__(self, path: Path) -> None:
        suffix = get_format_suffix(path)
        self.path = path
        self.parquet_column_names = read_parquet_column_names(path) if suffix in PARQUET_SUFFIXES else None
        self.sheets = read_sheets(path) if suffix in WORKBOOK_SUFFIXES else None
        self.is_text = self.parquet_column_names is None and self.sheets is None
        self.lines = LineReader(path)

    def require_header(self, required: Columns) -> tuple[Header, Sheet]:
        """Return the result of `find_header`, and raise a `RemapError` if there is no such header."""
        if header_and_sheet := self.find_header(required):
            return header_and_sheet
        hint = "as the first line, with tabs or commas between the names" if self.is_text else "that does"
        raise make_input_error(
            self.path, 1, f"no header names the columns {', '.join(required)}. Add one {hint}."
        )

    def find_header(self, required: Columns) -> tuple[Header, Sheet] | None:
        """Return the header that names the required columns and its sheet, which only a workbook has.

        Raises:
            RemapError: If several sheets have the columns.
        """
        if self.parquet_column_names is not None:
            names = normalize_column_names(self.parquet_column_names)
            return (Header(0, names), []) if contains_columns(names, required) else None
        if self.sheets is None:
            header = find_text_header(self._peek_text_lines(), required)
            return (header, []) if header else None
        matches = {}
        for sheet_number, sheet in enumerate(self.sheets, 1):
            if header := find_sheet_header(sheet, required):
                matches[sheet_number] = (header, sheet)
        if len(matches) > 1:
            raise make_input_error(
                self.path,
                None,
                f"sheets {' and '.join(map(str, matches))} each have the columns {', '.join(required)}. "
                "Merge them into one sheet, or save each as a separate file.",
            )
        return next(iter(matches.values()), None)

    def _peek_text_lines(self) -> Iterator[str]:
        for line_number, text in enumerate(self.lines.peek_lines(), 1):
            if line_number == 1 and "\0" in text:
                raise make_input_error(self.path, line_number, NOT_UTF8_MESSAGE)
            yield text


class ColumnReader:
    """A reader that selects columns of a table and validates their cells.

    In a workbook or a Parquet file, an integer is read as its digits, and any other number is an error.

    Args:
        may_be_blank: The required columns whose cells may be empty.
        codes: The columns in which an integer is an error too, because leading zeros are significant.
        fractions: The columns that accept any number.
    """

    def __init__(
        self,
        table: Table,
        required: Columns,
        optional: Columns | None = None,
        *,
        may_be_blank: Sequence[str] = (),
        code_columns: Collection[str] = (),
        fractional_columns: Collection[str] = (),
        error_policy: ErrorPolicy = STRICT_POLICY,
    ) -> None:
        self.table = table
        self.path = table.path
        self.error_policy = error_policy
        self.code_columns = code_columns
        self.fractional_columns = fractional_columns
        self.header, self._sheet = table.require_header(required)
        columns = {**required, **(optional or {})}
        self.column_indices = {name: self._find_column(name, aliases) for name, aliases in columns.items()}
        self.nonblank_columns = [name for name in required if name not in may_be_blank]
        if self.header.delimiter:
            table.lines.skip_lines(self.header.line_number)

    def _find_column(self, name: str, aliases: Sequence[str]) -> int:
        header_names = self.header.names
        for candidate in (name, *aliases):
            if candidate and header_names.count(candidate) > 1:
                raise make_input_error(
                    self.path,
                    self.header.line_number,
                    f"two columns are named {candidate}. Rename or delete one.",
                )
            if candidate in header_names:
                return header_names.index(candidate)
        return ABSENT_COLUMN

    def get_header_name(self, name: str) -> str:
        """Return the name or alias that the header uses for a column, or "" if the column is absent."""
        index = self.column_indices[name]
        return "" if index == ABSENT_COLUMN else self.header.names[index]

    def read_rows(self) -> Rows:
        """Yield each row's line number and its selected cells, stripped."""
        if self.header.delimiter:
            records = split_rows(self.table.lines, self.header.delimiter, self.error_policy)
            yield from self.select_cells(records)
        elif self.table.sheets is not None:
            typed_records = islice(enumerate(self._sheet, 1), self.header.line_number, None)
            yield from self.select_cells(self._format_records(typed_records))
        else:
            for first_line, columns in self.read_parquet_columns(PARQUET_BATCH_SIZE):
                yield from self.convert_to_rows(first_line, columns)

    def read_parquet_columns(self, batch_size: int) -> Iterator[tuple[int, dict[int, pa.Array]]]:
        """Yield each Parquet batch's first row number and its selected columns, keyed by column index."""
        all_names = self.table.parquet_column_names or []
        names = {index: all_names[index] for index in self.column_indices.values() if index != ABSENT_COLUMN}
        first_line = 1
        for batch in read_parquet_batches(self.path, list(names.values()), batch_size):
            yield first_line, {index: batch[name] for index, name in names.items()}
            first_line += len(batch)

    def convert_to_rows(self, first_line: int, columns: dict[int, pa.Array]) -> Rows:
        """Convert a batch from `read_parquet_columns` to validated rows."""
        row_count = len(next(iter(columns.values())))
        blank_column = [""] * row_count
        all_columns = [
            columns[index].to_pylist() if index in columns else blank_column
            for index in range(len(self.header.names))
        ]
        return self.select_cells(self._format_records(enumerate(zip(*all_columns, strict=True), first_line)))

    def _format_records(self, typed_records: Iterable[tuple[int, Sequence[Any]]]) -> Rows:
        for line_number, values in typed_records:
            cells = list(map(str, values))
            try:
                for name, index in self.column_indices.items():
                    if index != ABSENT_COLUMN:
                        cells[index] = format_cell(
                            values[index],
                            is_code=name in self.code_columns,
                            allow_fraction=name in self.fractional_columns,
                        )
            except ValueError as error:
                hint = "Set the column's type to text, and fill it again from the source."
                self.error_policy.report_error(self.path, line_number, f"the {name} {error}. {hint}")
            else:
                yield line_number, cells

    def select_cells(self, records: Rows) -> Rows:
        """Yield the selected cells of each record, and report the malformed records.

        Comments, empty lines and repeated headers are skipped.
        """
        has_comments = self.header.follows_comments
        header_width = len(self.header.names)
        indices = list(self.column_indices.values())
        selected_names = list(self.column_indices)
        nonblank_indices = {name: selected_names.index(name) for name in self.nonblank_columns}
        first_name_length = len(self.header.names[indices[0]])
        for line_number, cells in records:
            if has_comments and cells[0].startswith("# "):
                continue
            if len(cells) > header_width and any(cell.strip() for cell in cells[header_width:]):
                hint = f"Quote any cell that contains {self.header.delimiter!r}."
                message = f"the row has {len(cells)} cells, but the header has {header_width}. {hint}"
                self.error_policy.report_error(self.path, line_number, message)
                continue
            row = [cells[index].strip() if 0 <= index < len(cells) else "" for index in indices]
            if not all(row):
                if _is_empty_or_comment(cells):
                    continue
                missing_names = [name for name, index in nonblank_indices.items() if not row[index]]
                if missing_names:
                    message = f"the {missing_names[0]} is missing. Fill it in, or delete the row."
                    self.error_policy.report_error(self.path, line_number, message)
                    continue
            # Tables joined with `cat` repeat their header. Comparing lengths first is faster, and allows
            # for a byte order mark and a "#".
            if 0 <= len(row[0]) - first_name_length <= 2 and self._is_header(cells):
                continue
            yield line_number, row

    def _is_header(self, cells: list[str]) -> bool:
        names = self.header.names
        return (
            normalize_column_names(cells[:1]) == names[:1]
            and normalize_column_names(cells)[: len(names)] == names
        )


def _is_empty_or_comment(cells: list[str]) -> bool:
    return not any(cell.strip() for cell in cells) or (cells[0].startswith("#") and not any(cells[1:]))
