"""Sums over corpus shards, in memory proportional to the result and not to the corpus."""

from collections.abc import Iterable

import numpy as np
import polars as pl
from scipy import sparse

ROW_BATCH_SIZE = 250_000  # the minimum number of rows to buffer before they are merged into the sums


class SparseAccumulator:
    """Accumulates an integer sum for each cell of a sparse matrix, in 12 bytes per non-zero cell."""

    def __init__(self, row_count: int, column_count: int) -> None:
        self._sums = sparse.csr_array((row_count, column_count), dtype=np.int64)
        self._buffer: list[np.ndarray] = []

    def add_cells(self, cells: pl.DataFrame) -> None:
        """Add each `value` to the cell at `row` and `column`, which are integer or enum columns."""
        cells = cells.select(pl.col("row", "column", "value").to_physical().cast(pl.Int32))
        self._buffer.append(cells.to_numpy())
        if sum(map(len, self._buffer)) > ROW_BATCH_SIZE + self._sums.nnz // 8:
            self._flush_buffer()

    def compute_sums(self) -> sparse.csr_array:
        """Return the sums of all cells added so far."""
        self._flush_buffer()
        return self._sums

    def _flush_buffer(self) -> None:
        if self._buffer:
            rows, columns, values = np.concatenate(self._buffer).T
            self._buffer.clear()
            self._sums += sparse.csr_array((values, (rows, columns)), self._sums.shape, np.int64)


def sum_by_keys(shards: Iterable[pl.LazyFrame], *keys: str) -> pl.DataFrame:
    """Group the rows of all shards by `keys`, sum every other column except `doc`, and sort by `keys`.

    Unlike `SparseAccumulator`, this accepts free text as keys.
    """
    partial_sums: list[pl.DataFrame] = []
    for rows in shards:
        partial_sums.append(rows.drop("doc", strict=False).group_by(keys).sum().collect())
        unmerged_row_count = sum(map(len, partial_sums[1:]))
        if unmerged_row_count > ROW_BATCH_SIZE + len(partial_sums[0]):
            partial_sums = [pl.concat(partial_sums).group_by(keys).sum()]
    return pl.concat(partial_sums).group_by(keys).sum().sort(keys)
