"""KGX, the exchange format of the Biolink Model, as tables or JSON Lines."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.graphs.predicates import PredicateMap
from remapcli.readers.graphs.triplets import PROVENANCE_COLUMNS, validate_label
from remapcli.readers.graphs.types import Edge, GraphReaderContext
from remapcli.readers.io.text import get_format_suffix, read_lines
from remapcli.readers.tables.cells import parse_boolean, split_list, validate_pmids
from remapcli.readers.tables.delimited import Rows
from remapcli.readers.tables.reader import Columns, has_columns, read_rows

EDGE_COLUMNS = {"subject": (), "predicate": ("edge_label",), "object": ()}
OPTIONAL_EDGE_COLUMNS = {
    "negated": (),
    "original_predicate": ("original_relation", "relation"),
    "primary_knowledge_source": ("knowledge_source", "provided_by", "source", *PROVENANCE_COLUMNS["source"]),
    "documents": PROVENANCE_COLUMNS["documents"],
}
NODE_COLUMNS = {"id": (), "category": ()}
OPTIONAL_NODE_COLUMNS = {"name": (), "xref": (), "same_as": ("equivalent_identifiers",)}


class Node(NamedTuple):
    """A record of a KGX nodes file."""

    id: str
    name: str
    xrefs: list[str]  # from both `xref` and `same_as`


def is_json_lines(path: Path) -> bool:
    """Return whether `path` has a JSON Lines suffix."""
    return get_format_suffix(path) in (".jsonl", ".ndjson")


def has_node_fields(path: Path) -> bool:
    """Return whether a table has the node columns, or the first JSON object is a node and not an edge."""
    if not is_json_lines(path):
        return has_columns(path, NODE_COLUMNS)
    for _, record in _read_json_objects(path, ErrorPolicy(skip_malformed=True)):
        return NODE_COLUMNS.keys() <= record.keys() and EDGE_COLUMNS.keys().isdisjoint(record)
    return False


def read_kgx_nodes(path: Path, error_policy: ErrorPolicy) -> Iterator[Node]:
    """Yield the nodes of a KGX nodes file."""
    rows = _read_fields(path, {"id": ()}, OPTIONAL_NODE_COLUMNS, error_policy)
    for _, (node_id, name, xrefs, same_as) in rows:
        yield Node(node_id, name, split_list(f"{xrefs}|{same_as}"))


def read_kgx_edges(path: Path, context: GraphReaderContext) -> Iterator[Edge]:
    """Yield the edges of a KGX edges file, except the negated ones."""
    rows = _read_fields(path, EDGE_COLUMNS, OPTIONAL_EDGE_COLUMNS, context.error_policy)
    for line_number, cells in validate_pmids(path, rows, context.error_policy):
        head, predicate, tail, negated, original_predicate, source, documents = cells
        label = _select_label(predicate, original_predicate, context.predicates)
        if parse_boolean(negated):
            context.counts["dropped: negated"] += 1
        elif ":" in label or validate_label(path, line_number, label, context):
            yield Edge(head, label, tail, source, documents)


def _select_label(predicate: str, original_predicate: str, predicates: PredicateMap) -> str:
    """Return `original_predicate` if the project declares it, with or without its prefix; else `predicate`.

    Biolink has no predicate for some relations, such as ddx.
    """
    _, _, unprefixed = original_predicate.partition(":")
    label = next(filter(predicates.is_declared, (original_predicate, unprefixed)), "")
    if not label:
        return predicate
    relation_index = predicates.get_index(label)
    if relation_index is None:  # A table may write NA for a missing value.
        return predicate
    # An edge that was inverted to match Biolink's direction keeps its original predicate.
    inverse_index = predicates.schema.inverse_indices[relation_index]
    is_inverted = predicate in predicates and predicates.get_index(predicate) == inverse_index
    return predicate if is_inverted else label


def _read_fields(path: Path, required: Columns, optional: Columns, error_policy: ErrorPolicy) -> Rows:
    """Yield the same rows as `read_rows`, from either a table or JSON Lines."""
    if not is_json_lines(path):
        yield from read_rows(path, required, optional, error_policy=error_policy)
        return
    keys_by_column = [(name, *aliases) for name, aliases in {**required, **optional}.items()]
    for line_number, record in _read_json_objects(path, error_policy):
        cells = [_get_cell(record, keys) for keys in keys_by_column]
        missing_names = [name for name, cell in zip(required, cells, strict=False) if not cell]
        if missing_names:
            message = f"the {missing_names[0]} is missing. Fill it in, or delete the line."
            error_policy.report_error(path, line_number, message)
        else:
            yield line_number, cells


def _get_cell(record: dict[str, Any], keys: tuple[str, ...]) -> str:
    """Return the first non-empty value of `keys`, formatted as a table cell."""
    value = next((record[key] for key in keys if record.get(key)), "")
    return "|".join(map(str, value)) if isinstance(value, list) else str(value).strip()


def _read_json_objects(path: Path, error_policy: ErrorPolicy) -> Iterator[tuple[int, dict[str, Any]]]:
    for line_number, text in enumerate(read_lines(path), 1):
        if not text.strip():
            continue
        try:
            yield line_number, msgspec.json.decode(text, type=dict)
        except (msgspec.DecodeError, RecursionError) as error:
            message = f"this is not a JSON object ({error}). Correct the line, or delete it."
            error_policy.report_error(path, line_number, message)
