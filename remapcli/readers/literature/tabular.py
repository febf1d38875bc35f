"""Tables with a document in each row: delimited text, xlsx and Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.core.relations import normalize_label
from remapcli.readers.literature.jsonl import DocumentRecord
from remapcli.readers.literature.types import CorpusChunk, Section
from remapcli.readers.tables.reader import read_rows

# Each field's alternative column names, in order of preference.
_REQUIRED_COLUMNS = {"text": ("full_text", "body", "content", "contents", "abstract", "abstract_text")}
_OPTIONAL_COLUMNS = {
    "id": ("doc_id", "pmid", "pubmed_id", "pmcid", "doi"),
    "title": ("article_title",),
    "abstract": ("abstract_text",),
}
_PARQUET_COLUMNS = {**_REQUIRED_COLUMNS, **_OPTIONAL_COLUMNS, "sections": ()}
_PARQUET_BATCH_SIZE = 256


def read_table_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Yield a chunk for each row of a delimited file or a workbook."""
    rows = read_rows(
        path, _REQUIRED_COLUMNS, _OPTIONAL_COLUMNS, may_be_blank=["text"], error_policy=error_policy
    )
    for line_number, (text, doc_id, title, abstract) in rows:
        yield _create_chunk(DocumentRecord(doc_id, title=title, text=text), abstract, file_name, line_number)


def read_parquet_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Yield a chunk for each row of a Parquet file. The 1-based row number serves as the line number."""
    for row_number, row in enumerate(_read_parquet_rows(path), 1):
        try:
            record = msgspec.convert(row, DocumentRecord)
        except msgspec.ValidationError as error:
            message = f"{error}. `sections` must be a list of headings and texts."
            error_policy.report_error(path, row_number, message)
        else:
            yield _create_chunk(record, row.get("abstract"), file_name, row_number)


def _read_parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield each row by field name, with every value except `sections` cast to a string."""
    try:
        file = pq.ParquetFile(path)
        column_by_field = _match_parquet_columns(path, file.schema_arrow.names)
        for batch in file.iter_batches(_PARQUET_BATCH_SIZE, columns=list(set(column_by_field.values()))):
            arrays = {
                field: batch[column] if field == "sections" else batch[column].cast(pa.large_string())
                for field, column in column_by_field.items()
            }
            yield from pa.table(arrays).to_pylist()
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        message = f"cannot be read as a Parquet table of texts ({error}). Write it again."
        raise make_input_error(path, None, message) from None


def _match_parquet_columns(path: Path, columns: list[str]) -> dict[str, str]:
    """Map each field that the file supplies to its column."""
    column_by_normalized_name = {normalize_label(column): column for column in columns}
    column_by_field = {}
    for field, aliases in _PARQUET_COLUMNS.items():
        for name in (field, *aliases):
            if name in column_by_normalized_name:
                column_by_field[field] = column_by_normalized_name[name]
                break
    if not column_by_field.keys() & {"text", "sections"}:
        column_list = ", ".join(column_by_normalized_name.values())
        raise make_input_error(
            path, None, f"no column is named text or abstract, among {column_list}. Rename one."
        )
    return column_by_field


def _create_chunk(
    record: DocumentRecord, abstract: str | None, file_name: str, line_number: int
) -> CorpusChunk:
    document = record.to_document(file_name, line_number)
    if abstract and abstract != record.text:  # Without a text column, `record.text` is the abstract.
        document.sections.insert(0, Section("", abstract))
    return document.to_chunk()
