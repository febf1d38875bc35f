"""Workbooks and Parquet files, whose cells are typed."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from remapcli.core.errors import make_input_error

if TYPE_CHECKING:
    import pyarrow as pa

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")
EXACT_FLOAT_LIMIT = 10**15  # A spreadsheet stores 15 significant digits.

type Sheet = list[list[Any]]  # rows of cell values


@contextmanager
def _wrap_parser_errors(path: Path, format_name: str) -> Iterator[None]:
    try:
        yield
    except Exception:  # The parsers have many error classes, and their messages may quote a cell.
        raise make_input_error(
            path, None, f"this is not a {format_name}, or it is corrupt, compressed or locked. Save it again."
        ) from None


def read_sheets(path: Path) -> list[Sheet]:
    """Return every sheet of a workbook. One that is not a worksheet, such as a chart, has no rows."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with _wrap_parser_errors(path, "workbook"), CalamineWorkbook.from_path(path) as workbook:
        return [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=False).to_python(
                skip_empty_area=False, preserve_errors=True
            )
            if sheet.typ == SheetTypeEnum.WorkSheet
            else []
            for sheet in workbook.sheets_metadata
        ]


def read_parquet_column_names(path: Path) -> list[str]:
    """Return the column names in the schema of a Parquet file."""
    import pyarrow.parquet as pq

    with _wrap_parser_errors(path, "Parquet file"):
        return pq.read_schema(path).names


def read_parquet_batches(path: Path, column_names: list[str], batch_size: int) -> Iterator[pa.RecordBatch]:
    """Yield the named columns of a Parquet file in batches of up to `batch_size` rows."""
    import pyarrow.parquet as pq

    with (
        _wrap_parser_errors(path, "Parquet file"),
        pq.ParquetFile(path, buffer_size=1 << 20, pre_buffer=False) as file,
    ):
        yield from file.iter_batches(batch_size, columns=column_names)


def format_cell(value: Any, *, is_code: bool = False, allow_fraction: bool = False) -> str:
    """Return a typed cell as the text that a delimited file would contain.

    Args:
        is_code: Reject integers too, because a code's leading zeros are significant.
        allow_fraction: Accept any number.

    Raises:
        ValueError: If the original text cannot be recovered. The message continues "the <column> ...".
    """
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, list):
        return "|".join(format_cell(item, is_code=is_code) for item in value)
    if isinstance(value, date | time | timedelta):
        raise ValueError("is stored as a date or time, so its original text is lost")
    if not isinstance(value, int | float | Decimal):
        raise ValueError("contains a formula error or another value that is not text")
    if allow_fraction:
        return str(value)
    if is_code or value % 1:
        raise ValueError("is stored as a number, so it may have lost leading or trailing zeros")
    if isinstance(value, float) and abs(value) >= EXACT_FLOAT_LIMIT:
        raise ValueError("is stored as a number of more than 15 digits, so it may have lost its last digits")
    return str(int(value))
