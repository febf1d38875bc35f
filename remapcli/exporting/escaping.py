"""Escaping of the string columns of exported tables."""

import polars as pl

from remapcli.core.formatting import CONTROL_CHARACTERS, FORMULA_PREFIX_PATTERN

# Whitespace, control characters, and the two noncharacters that XML forbids.
_WHITESPACE_OR_CONTROL_PATTERN = rf"[\s{CONTROL_CHARACTERS}\ufffe\uffff]+"


def collapse_whitespace(table: pl.DataFrame) -> pl.DataFrame:
    """Replace each run of whitespace and control characters with one space, in every string column."""
    return table.with_columns(pl.col(pl.String).str.replace_all(_WHITESPACE_OR_CONTROL_PATTERN, " "))


def escape_for_spreadsheet(table: pl.DataFrame) -> pl.DataFrame:
    """Collapse whitespace, and put an apostrophe before each cell that starts like a formula."""
    return collapse_whitespace(table).with_columns(
        pl.col(pl.String).str.replace(f"^({FORMULA_PREFIX_PATTERN})", "'$1")
    )
