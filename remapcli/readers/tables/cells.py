"""Cells that contain a boolean, a list or PMIDs."""

import re
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.tables.delimited import Rows

_TRUE_VALUES = frozenset({"1", "1.0", "true", "t", "yes", "y", "x"})
# Thousands separators, scientific notation, or a decimal point.
_FORMATTED_NUMBER = re.compile(r"\d{1,3}(?:[,.\s]\d{3})+|\d+(?:[.,]\d+)?[eE]\+?\d+|\d+\.\d+")


def parse_boolean(cell: str) -> bool:
    """Return whether `cell` is a spelling of true, such as "1", "yes" or "x"."""
    return cell.lower() in _TRUE_VALUES


def split_list(cell: str) -> list[str]:
    """Split `cell` at "|" into stripped, non-empty items."""
    return list(filter(None, map(str.strip, cell.split("|"))))


def validate_pmids(path: Path, rows: Rows, error_policy: ErrorPolicy, pmid_index: int = -1) -> Rows:
    """Report each row whose PMID cell a spreadsheet has formatted as a number, and yield the others.

    Such a PMID matches no document, so its edge would not be held out with the document.
    """
    for line_number, cells in rows:
        if _FORMATTED_NUMBER.fullmatch(cells[pmid_index]):
            message = (
                f"the PMID {cells[pmid_index]!r} is formatted as a number. "
                "Write each as plain digits, with '|' between them."
            )
            error_policy.report_error(path, line_number, message)
        else:
            yield line_number, cells
