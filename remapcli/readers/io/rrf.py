"""UMLS's Rich Release Format: no quoting, no missing-value marker, and every field ends in a bar."""

import io
from collections.abc import Iterator, Sequence
from pathlib import Path

import polars as pl
import pyarrow as pa
from pyarrow import csv

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.core.logging import track_progress
from remapcli.readers.io.text import COMPRESSION_SUFFIXES, Block, read_blocks

# The space-separated field names of each table.
RRF_FIELDS = {
    "MRCONSO": "CUI LAT TS LUI STT SUI ISPREF AUI SAUI SCUI SDUI SAB TTY CODE STR SRL SUPPRESS CVF",
    "MRSTY": "CUI TUI STN STY ATUI CVF",
    "MRREL": "CUI1 AUI1 STYPE1 REL CUI2 AUI2 STYPE2 RELA RUI SRUI SAB SL RG DIR SUPPRESS CVF",
    "MRCUI": "CUI1 VER REL RELA MAPREASON CUI2 MAPIN",
}


def get_rrf_table_name(path: Path) -> str:
    """Return the table name of an RRF file, such as "MRCONSO", or "" for a file in another format."""
    table_name, extension, _ = path.name.partition(".RRF")
    return table_name if extension else ""


def read_rrf(path: Path, columns: Sequence[str], error_policy: ErrorPolicy) -> Iterator[pl.DataFrame]:
    """Yield `columns` of an RRF file in batches. The first batch is empty, so there is always one."""
    table_name = get_rrf_table_name(path)
    if path.name.removeprefix(f"{table_name}.RRF") not in ("", *COMPRESSION_SUFFIXES):
        raise make_input_error(
            path, None, f"this is a piece of {table_name}.RRF. Join the pieces into one file."
        )
    field_names = RRF_FIELDS[table_name].split()
    yield _parse_rows("", field_names, columns)
    for block in track_progress(read_blocks(path), path.name, unit=" blocks"):
        try:
            rows = _parse_rows(block.decode_text(), field_names, columns)
        except pa.ArrowInvalid:
            valid_lines = _filter_valid_lines(block, len(field_names), error_policy)
            rows = _parse_rows("".join(valid_lines), field_names, columns)
        yield rows


def _parse_rows(text: str, field_names: list[str], columns: Sequence[str]) -> pl.DataFrame:
    data = f"{'|'.join(field_names)}|\n{text}".encode()
    table = csv.read_csv(
        pa.BufferReader(data),
        csv.ReadOptions(use_threads=False, block_size=len(data) + 1),
        csv.ParseOptions(delimiter="|", quote_char=False),
        csv.ConvertOptions(include_columns=columns, column_types=dict.fromkeys(columns, pa.string())),
    )
    return pl.DataFrame(table)


def _filter_valid_lines(block: Block, field_count: int, error_policy: ErrorPolicy) -> Iterator[str]:
    """Yield the lines that have `field_count` fields, and report the other non-blank lines."""
    lines = io.StringIO(block.decode_text(), newline=None)
    for line_number, line in enumerate(lines, block.start_line):
        if line.count("|") == field_count:
            yield line
        elif line.strip():
            error_policy.report_error(
                block.path,
                line_number,
                f"expected {field_count} fields, each ending in '|', and found {line.count('|')}. "
                "The file is truncated or corrupt: extract it again.",
            )
