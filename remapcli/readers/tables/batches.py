"""Columnar reading of large tables.

Arrow parses each block in which every line is one well-formed row. Any other block falls back to the row
reader, which alone decides what is malformed, so both paths give the same rows and the same errors.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from remapcli.readers.io.text import MAX_RECORD_BYTES
from remapcli.readers.tables.delimited import Rows, split_rows
from remapcli.readers.tables.reader import ABSENT_COLUMN, ColumnReader

BATCH_SIZE = 200_000  # in rows for Parquet, and in cells for the row reader


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of a table, stored by column."""

    line_numbers: np.ndarray  # the line number of each row
    columns: dict[str, pa.Array]  # strings, with no nulls

    def filter_rows(self, mask: pa.Array | np.ndarray) -> Batch:
        """Return the rows for which `mask` is true."""
        mask = np.asarray(mask)
        return Batch(
            self.line_numbers[mask], {name: column.filter(mask) for name, column in self.columns.items()}
        )


def read_batches(reader: ColumnReader) -> Iterator[Batch]:
    """Yield the selected columns of a table in batches."""
    if reader.header.delimiter:
        yield from _read_text_batches(reader)
    elif reader.table.parquet_column_names is not None:
        yield from _read_parquet_batches(reader)
    else:
        yield from batch_rows(reader.column_indices, reader.read_rows())


def drop_invalid_rows(
    reader: ColumnReader, batch: Batch, is_valid: pa.Array | np.ndarray, message: str
) -> Batch:
    """Report each row for which `is_valid` is false with `message`, and return the other rows."""
    invalid_lines = batch.line_numbers[~np.asarray(is_valid)]
    for line_number in invalid_lines:
        reader.error_policy.report_error(reader.path, int(line_number), message)
    return batch.filter_rows(is_valid) if len(invalid_lines) else batch


def batch_rows(column_names: Collection[str], rows: Rows) -> Iterator[Batch]:
    """Transpose `rows` into batches of about `BATCH_SIZE` cells."""
    rows_per_batch = BATCH_SIZE // len(column_names) + 1
    while chunk := list(islice(rows, rows_per_batch)):
        line_numbers = np.array([line_number for line_number, _ in chunk])
        columns = (pa.array(cells, pa.string()) for cells in zip(*(row for _, row in chunk), strict=True))
        yield Batch(line_numbers, dict(zip(column_names, columns, strict=True)))


def _read_text_batches(reader: ColumnReader) -> Iterator[Batch]:
    lines = reader.table.lines
    while text := lines.read_block():
        if batch := _build_batch(reader, lines.line_number, _parse_block(reader, text)):
            lines.line_number += len(batch.line_numbers)
            yield batch
        else:
            stop_line = lines.line_number + lines.buffer_block(text)
            records = split_rows(lines, reader.header.delimiter, reader.error_policy, stop_line=stop_line)
            yield from batch_rows(reader.column_indices, reader.select_cells(records))


def _read_parquet_batches(reader: ColumnReader) -> Iterator[Batch]:
    for first_line, columns in reader.read_parquet_columns(BATCH_SIZE):
        if batch := _build_batch(reader, first_line, _cast_to_strings(reader, columns)):
            yield batch
        else:
            yield from batch_rows(reader.column_indices, reader.convert_to_rows(first_line, columns))


def _parse_block(reader: ColumnReader, text: str) -> dict[int, pa.Array] | None:
    """Return the selected columns by index, or None unless each line of `text` is one well-formed row."""
    if len(text) > MAX_RECORD_BYTES or "\0" in text or text.startswith(("#", "\ufeff")):
        return None
    if "#" in text and ("\n#" in text or "\r#" in text or '"#' in text):
        return None
    delimiter = reader.header.delimiter
    all_names = [str(index) for index in range(len(reader.header.names))]
    selected_names = {index: str(index) for index in reader.column_indices.values() if index != ABSENT_COLUMN}
    try:
        data = text.encode()
        if '"' in text and not _has_regular_quoting(data, delimiter):
            return None
        table = pyarrow.csv.read_csv(
            pa.BufferReader(data),
            pyarrow.csv.ReadOptions(column_names=all_names, block_size=len(data) + 1),
            pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                include_columns=list(selected_names.values()),
                column_types=dict.fromkeys(selected_names.values(), pa.string()),
            ),
        )
    except UnicodeEncodeError, pa.ArrowInvalid:
        return None
    return {index: table[name].combine_chunks() for index, name in selected_names.items()}


def _has_regular_quoting(data: bytes, delimiter: str) -> bool:
    """Return whether each cell either has no quote or is quoted as a whole, within one line."""
    cell_pattern = f'(?:[^"{delimiter}\r\n]*|"(?:[^"\r\n]|"")*")'
    block_pattern = rf"\A(?:{cell_pattern}[{delimiter}\r\n])*{cell_pattern}\z"
    return pc.match_substring_regex(pa.array([data], pa.binary()), block_pattern)[0].as_py()


def _cast_to_strings(reader: ColumnReader, columns: dict[int, pa.Array]) -> dict[int, pa.Array] | None:
    """Return Parquet columns as strings, or None if a column's type requires checking each cell."""
    for name, index in reader.column_indices.items():
        if index == ABSENT_COLUMN:
            continue
        data_type = columns[index].type
        if pa.types.is_dictionary(data_type):
            data_type = data_type.value_type
        is_string = data_type in (pa.string(), pa.large_string(), pa.string_view())
        is_allowed_integer = pa.types.is_integer(data_type) and name not in reader.code_columns
        if not is_string and not is_allowed_integer:
            return None
    return {index: column.cast(pa.string()).fill_null("") for index, column in columns.items()}


def _build_batch(reader: ColumnReader, first_line: int, columns: dict[int, pa.Array] | None) -> Batch | None:
    """Return `columns` as a batch, or None if the row reader might skip or report one of the rows."""
    if columns is None or not reader.nonblank_columns:
        return None
    row_count = len(next(iter(columns.values())))
    cells = {
        name: pa.repeat("", row_count) if index == ABSENT_COLUMN else pc.utf8_trim_whitespace(columns[index])
        for name, index in reader.column_indices.items()
    }
    if not all(pc.min(pc.binary_length(cells[name])).as_py() for name in reader.nonblank_columns):
        return None
    probe_column = reader.nonblank_columns[0]
    if _may_contain_header_or_comment(cells[probe_column], reader.get_header_name(probe_column)):
        return None
    return Batch(np.arange(first_line, first_line + row_count), cells)


def _may_contain_header_or_comment(column: pa.Array, header_name: str) -> bool:
    """Return whether a cell starts with "#", or could normalize to `header_name`."""
    name_pattern = "".join(character if character.isalnum() else ".+" for character in header_name)
    pattern = r'^(?:#|[\x{feff}#" ]*' + name_pattern + '[#" ]*$)'
    return pc.any(pc.match_substring_regex(column.unique(), pattern, ignore_case=True)).as_py()
