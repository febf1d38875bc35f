"""Counters that tell the user what a stage kept and dropped. Later stages never read them."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

type RowFilter = pl.Expr | Callable[[pl.DataFrame], pl.DataFrame]


def is_reason_counter(name: str) -> bool:
    """Return whether `name` has the form "dropped: reason", as opposed to naming a total."""
    return ": " in name


def apply_filters(
    rows: pl.DataFrame,
    filters: Mapping[str, RowFilter],
    counts: Counter[str],
    count_rows: Callable[[pl.DataFrame], int] = len,
) -> pl.DataFrame:
    """Apply `filters` in order, and add what each removes to the counter "dropped: <reason>".

    Args:
        filters: For each reason, an expression that is true for the rows to keep, or a function that
            returns those rows.
        count_rows: Measures a table, for counters whose unit is not the row.
    """
    for reason, row_filter in filters.items():
        count_before = count_rows(rows)
        rows = row_filter(rows) if callable(row_filter) else rows.filter(row_filter)
        counts[f"dropped: {reason}"] += count_before - count_rows(rows)
    return rows
