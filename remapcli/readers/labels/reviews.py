"""Tables of a curator's verdicts, as the report saves them: head, relation, tail and verdict."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from remapcli.core.errors import make_input_error
from remapcli.core.formatting import unescape_formula
from remapcli.core.relations import Schema
from remapcli.readers.tables.reader import has_columns, read_rows

REVIEW_COLUMNS = {"head": (), "relation": (), "tail": (), "verdict": ()}
VERDICT_VALUES = {
    **dict.fromkeys(("accept", "accepted", "yes", "y", "true", "1"), True),
    **dict.fromkeys(("reject", "rejected", "no", "n", "false", "0"), False),
}


class Verdict(NamedTuple):
    """A curator's decision on one triplet."""

    head: str
    relation_index: int
    tail: str
    is_accepted: bool


def is_review_file(path: Path) -> bool:
    """Return whether `path` is a table with the columns of a review file."""
    return path.is_file() and has_columns(path, REVIEW_COLUMNS)


def read_reviews(path: Path, schema: Schema) -> Iterator[Verdict]:
    """Yield the verdicts of a review file. A row with a blank verdict is unreviewed, and is skipped."""
    for line_number, cells in read_rows(path, REVIEW_COLUMNS, may_be_blank=["verdict"]):
        head, label, tail, verdict = map(unescape_formula, cells)
        if not verdict:
            continue
        relation_index = schema.get_index(label) if label in schema else None
        if relation_index is None:
            message = f"the relation of a verdict must be one of {', '.join(schema.labels)}, not {label!r}."
            raise make_input_error(path, line_number, message)
        if verdict.lower() not in VERDICT_VALUES:
            message = f"the verdict {verdict!r} must be accept or reject, or blank."
            raise make_input_error(path, line_number, message)
        yield Verdict(head, relation_index, tail, VERDICT_VALUES[verdict.lower()])
