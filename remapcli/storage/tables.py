"""Reading and writing Arrow tables. PyArrow is imported on first use, which keeps `--help` fast."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pyarrow as pa


def get_table_path(directory: Path, table_name: str) -> Path:
    """Return the file of a table. A name that has an extension is the file's own name."""
    return directory / (table_name if "." in table_name else f"{table_name}.parquet")


def write_table(table: pa.Table, path: Path) -> None:
    """Write `table` as Parquet or, for the suffix ".arrow", as an uncompressed file that can be mapped."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if path.suffix == ".arrow":
        with pa.ipc.new_file(path, table.schema) as file:
            file.write_table(table)
        return
    # Free text has no repeated values and is never filtered on.
    indexed_columns = [name for name in table.column_names if name != "text"]
    # Without the stored schema, a dictionary-encoded column is read back as plain strings.
    has_dictionary_column = any(map(pa.types.is_dictionary, table.schema.types))
    pq.write_table(
        table,
        path,
        use_dictionary=indexed_columns,
        write_statistics=indexed_columns,
        store_schema=not has_dictionary_column,
    )


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    """Read a table that `write_table` wrote. An ".arrow" file is memory-mapped whole."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    if path.suffix == ".arrow":
        return pa.ipc.open_file(pa.memory_map(str(path))).read_all()
    return pq.ParquetFile(path).read(columns)


def read_batches(path: Path, batch_size: int, columns: list[str] | None = None) -> Iterator[pa.RecordBatch]:
    """Yield the rows of a Parquet file in batches of `batch_size`."""
    import pyarrow.parquet as pq

    yield from pq.ParquetFile(path).iter_batches(batch_size, columns=columns)


def count_rows(path: Path) -> int:
    """Return the row count of a Parquet file, from its footer."""
    import pyarrow.parquet as pq

    return pq.read_metadata(path).num_rows


def build_table(rows: Sequence[tuple], schema: pa.Schema) -> pa.Table:
    """Build a table from tuples in the order of the schema's fields."""
    import pyarrow as pa

    return pa.table(list(zip(*rows, strict=True)) or [()] * len(schema), schema=schema)


def index_by_concept(table: pa.Table, column: str) -> dict[str, Any]:
    """Map each `concept_id` of `table` to its value in `column`."""
    return dict(zip(table["concept_id"].to_pylist(), table[column].to_pylist(), strict=True))
