"""A small table schema, and readers of it, for the tests of the table readers."""

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.tables.batches import read_batches
from remapcli.readers.tables.reader import ColumnReader, Table

REQUIRED_COLUMNS = {"concept_id": ["cui"], "term": []}
OPTIONAL_COLUMNS = {"note": []}


def read_by_row(path, **options):
    """Return the numbered rows from the row reader, and the skipped records."""
    error_policy = ErrorPolicy(skip_malformed=True)
    reader = ColumnReader(
        Table(path), REQUIRED_COLUMNS, OPTIONAL_COLUMNS, error_policy=error_policy, **options
    )
    return list(reader.read_rows()), error_policy.skipped_records


def read_by_batch(path, **options):
    """Return the same result as `read_by_row`, from the columnar reader."""
    error_policy = ErrorPolicy(skip_malformed=True)
    reader = ColumnReader(
        Table(path), REQUIRED_COLUMNS, OPTIONAL_COLUMNS, error_policy=error_policy, **options
    )
    rows = []
    for batch in read_batches(reader):
        columns = [column.to_pylist() for column in batch.columns.values()]
        rows += [(line_number, row) for line_number, *row in zip(batch.line_numbers, *columns, strict=True)]
    return rows, error_policy.skipped_records
