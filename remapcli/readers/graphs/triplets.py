"""Tables of triplets (graphs, gold and validation files) and of parent edges."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from remapcli.core.error_policy import STRICT_POLICY, ErrorPolicy
from remapcli.core.errors import make_input_error
from remapcli.core.relations import Schema
from remapcli.readers.graphs.types import Edge, GraphReaderContext
from remapcli.readers.tables.cells import validate_pmids
from remapcli.readers.tables.reader import read_rows

TRIPLET_COLUMNS = {"head": ("subject",), "relation": ("predicate", "label"), "tail": ("object",)}
PROVENANCE_COLUMNS = {"source": ("sources",), "documents": ("pmids", "pmid", "pubmedids", "publications")}
HIERARCHY_COLUMNS = {"child": (), "parent": ()}


class Triplet(NamedTuple):
    """A row of a gold or validation file, with its label resolved against the schema."""

    head: str
    relation_index: int | None  # None for NA
    tail: str
    source: str


def read_triplets(
    path: Path, schema: Schema, unknown_label_counts: Counter[str] | None = None
) -> Iterator[Triplet]:
    """Yield the triplets of a gold or validation file.

    A label outside `schema` is counted in `unknown_label_counts`, or is an error if that is None.
    """
    rows = read_rows(path, TRIPLET_COLUMNS, {"source": PROVENANCE_COLUMNS["source"]})
    for line_number, (head, label, tail, source) in rows:
        if label in schema:
            yield Triplet(head, schema.get_index(label), tail, source)
        elif unknown_label_counts is None:
            raise make_input_error(path, line_number, schema.describe_unknown_label(label))
        else:
            unknown_label_counts[label] += 1


def read_edge_table(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the edges of a table with head, relation and tail columns."""
    rows = read_rows(path, TRIPLET_COLUMNS, PROVENANCE_COLUMNS, error_policy=context.error_policy)
    for line_number, cells in validate_pmids(path, rows, context.error_policy):
        edge = Edge(*cells)
        if validate_label(path, line_number, edge.predicate, context):
            yield edge


def validate_label(path: Path, line_number: int, label: str, context: GraphReaderContext) -> bool:
    """Return whether `label` is declared or is a Biolink predicate, and report an error if it is neither.

    In a hand-written table, an unknown label is more likely a typo than a relation to ignore.
    """
    if context.predicates.is_declared(label) or label.startswith("biolink:"):
        return True
    description = context.predicates.schema.describe_unknown_label(label)
    message = f"{description} Correct it, or map it under [predicates]."
    context.error_policy.report_error(path, line_number, message)
    return False


def read_hierarchy(path: Path, error_policy: ErrorPolicy = STRICT_POLICY) -> Iterator[tuple[str, str]]:
    """Yield the (child, parent) pairs of a hierarchy table."""
    for _, (child, parent) in read_rows(path, HIERARCHY_COLUMNS, error_policy=error_policy):
        yield child, parent
