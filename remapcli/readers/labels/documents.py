"""Tables of the relations that each document states: PMID, relation, head and tail."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from remapcli.core.error_policy import STRICT_POLICY
from remapcli.core.errors import make_input_error
from remapcli.core.relations import normalize_label
from remapcli.readers.graphs.predicates import PredicateMap
from remapcli.readers.graphs.triplets import TRIPLET_COLUMNS
from remapcli.readers.tables.cells import validate_pmids
from remapcli.readers.tables.headerless import HeaderlessFormat
from remapcli.readers.tables.reader import Table, read_rows

LABEL_COLUMNS = {
    "pmid": ("doc_id", "document", "pubmedid", "pubmed_id", "id"),
    **{name: TRIPLET_COLUMNS[name] for name in ("relation", "head", "tail")},
}
HEADERLESS_LABEL_FORMAT = HeaderlessFormat(
    column_names=("PMID", "relation", "head", "tail"),
    nonblank_count=4,
    first_row_pattern=r"[^\t]*\d[^\t]*\t[^\t]*[A-Za-z]",
)


class Label(NamedTuple):
    """A relation that a document states, with the file and the line that it was read from."""

    doc_id: str
    relation: str
    head: str
    tail: str
    file: str
    line: int


def read_labels(path: Path) -> Iterator[Label]:
    """Yield the labels of a table with or without a header. A malformed row is always an error."""
    table = Table(path)
    if (
        table.is_text
        and not table.find_header(LABEL_COLUMNS)
        and HEADERLESS_LABEL_FORMAT.detect_dialect(path)
    ):
        rows = HEADERLESS_LABEL_FORMAT.read_rows(path, STRICT_POLICY)
    else:
        rows = read_rows(path, LABEL_COLUMNS)
    for line_number, (doc_id, relation, head, tail) in validate_pmids(
        path, rows, STRICT_POLICY, pmid_index=0
    ):
        yield Label(doc_id, relation, head, tail, str(path), line_number)


def check_labels(labels: Iterable[Label], predicates: PredicateMap) -> None:
    """Raise a `RemapError` for an unmapped relation that is probably a misspelled label of the schema.

    Other unmapped relations are allowed, because benchmarks annotate relations that they do not evaluate.
    """
    first_label_by_relation = {label.relation: label for label in reversed(list(labels))}
    for relation, label in first_label_by_relation.items():
        if relation in predicates:
            continue
        if any(_is_probable_typo(relation, schema_label) for schema_label in predicates.schema.labels):
            description = predicates.schema.describe_unknown_label(relation)
            hint = "Correct it, or map it under [predicates]. Mapping it to NA ignores it."
            raise make_input_error(label.file, label.line, f"{description} {hint}")


def _is_probable_typo(relation: str, schema_label: str) -> bool:
    """Return whether each name has at most one character that the other lacks, ignoring order."""
    characters = Counter(normalize_label(relation))
    expected_characters = Counter(normalize_label(schema_label))
    return (characters - expected_characters).total() <= 1 and (expected_characters - characters).total() <= 1
