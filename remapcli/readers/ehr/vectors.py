"""Readers of precomputed code vectors: a table with one column per dimension, or word2vec's text format."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.ehr.codes import build_code_keys
from remapcli.readers.tables.batches import Batch, batch_rows, read_batches
from remapcli.readers.tables.delimited import split_rows
from remapcli.readers.tables.reader import ColumnReader, Table

VECTOR_COLUMNS = {"concept_id": ("cui", "code", "unnamed:_0", ""), "v1": ("0", "1", "x1", "dim_0", "dim_1")}
_WORD2VEC_HEADER_PATTERN = re.compile(r"(\d+) (\d+)\s*")
_FLOAT_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


class Word2VecHeader(NamedTuple):
    """The first line of a file in word2vec's text format."""

    vector_count: int
    dimensions: int


def detect_word2vec_header(table: Table) -> Word2VecHeader | None:
    """Return the table's word2vec header without consuming it, or None if it has none."""
    if not table.is_text:
        return None
    match = _WORD2VEC_HEADER_PATTERN.fullmatch(next(table.lines.peek_lines(), ""))
    if not match:
        return None
    header = Word2VecHeader(*map(int, match.groups()))
    return header if header.dimensions else None


def read_vectors(table: Table, error_policy: ErrorPolicy) -> Iterator[tuple[int, str, np.ndarray]]:
    """Yield the line number, the code key and the vector of each row."""
    if header := detect_word2vec_header(table):
        batches = _read_word2vec_batches(table, header, error_policy)
    else:
        batches = _read_table_batches(table, error_policy)
    for batch in batches:
        codes, *value_columns = batch.columns.values()
        code_keys = build_code_keys("", codes).to_pylist()
        vectors = _parse_vectors(value_columns)
        for line_number, code_key, vector in zip(
            batch.line_numbers.tolist(), code_keys, vectors, strict=True
        ):
            if np.isfinite(vector).all():
                yield line_number, code_key, vector
            else:
                message = "a value is not a number such as -0.25. Correct it, or delete the row."
                error_policy.report_error(table.path, line_number, message)


def _parse_vectors(columns: list[pa.Array]) -> np.ndarray:
    """Parse string columns into an array of shape (rows, dimensions), with NaN for a malformed cell."""
    cells = pa.concat_arrays(columns)
    values = pc.if_else(pc.match_substring_regex(cells, _FLOAT_PATTERN), cells, "nan").cast(pa.float32())
    return values.to_numpy().reshape(len(columns), -1).T


def _read_table_batches(table: Table, error_policy: ErrorPolicy) -> Iterator[Batch]:
    """Yield the code column, and then the dimension columns in the order of their numeric suffixes."""
    header, _ = table.require_header(VECTOR_COLUMNS)
    first_dimension = next(name for name in ("v1", *VECTOR_COLUMNS["v1"]) if name in header.names)
    prefix = first_dimension[:-1]
    dimension_names = [name for name in header.names if re.fullmatch(rf"{prefix}\d+", name)]
    dimension_names.sort(key=lambda name: int(name.removeprefix(prefix)))
    dimension_columns = dict.fromkeys(dimension_names, ())
    columns = {"concept_id": VECTOR_COLUMNS["concept_id"], **dimension_columns}
    yield from read_batches(
        ColumnReader(
            table,
            columns,
            code_columns=["concept_id"],
            fractional_columns=dimension_columns,
            error_policy=error_policy,
        )
    )


def _read_word2vec_batches(
    table: Table, header: Word2VecHeader, error_policy: ErrorPolicy
) -> Iterator[Batch]:
    table.lines.skip_lines(1)
    column_names = [str(index) for index in range(header.dimensions + 1)]
    yield from batch_rows(column_names, _read_word2vec_rows(table, header, error_policy))


def _read_word2vec_rows(
    table: Table, header: Word2VecHeader, error_policy: ErrorPolicy
) -> Iterator[tuple[int, list[str]]]:
    """Yield each line's number and its whitespace-separated fields: a code, and then the values."""
    for line_number, cells in split_rows(table.lines, "\t", error_policy):
        fields = " ".join(cells).split()
        if len(fields) == header.dimensions + 1:
            yield line_number, fields
        elif fields:
            message = f"expected a code and {header.dimensions} values. Correct or delete the row."
            error_policy.report_error(table.path, line_number, message)
    row_count = (
        table.lines.line_number - 2
    )  # The line number is that of the next line, and line 1 is the header.
    if row_count < header.vector_count:
        message = (
            f"the file has fewer than the {header.vector_count} vectors that its header declares. "
            "Replace the file."
        )
        error_policy.report_error(table.path, 1, message)
