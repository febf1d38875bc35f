"""Tables with one term in each row."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.tables.cells import parse_boolean
from remapcli.readers.tables.reader import read_rows
from remapcli.readers.vocabularies.types import Term, Vocabulary, VocabularyReaderContext, build_term_table

TERM_COLUMNS = {"concept_id": ("cui", "id"), "term": ("name", "synonym", "str")}
OPTIONAL_TERM_COLUMNS = {"semantic_type": ("semantic_types", "tui", "type"), "preferred": ()}


def read_term_table(path: Path, context: VocabularyReaderContext) -> Vocabulary:
    """Read a table with concept_id and term columns, and optionally semantic_type and preferred."""
    return Vocabulary(build_term_table(_read_terms(path, context.error_policy)))


def _read_terms(path: Path, error_policy: ErrorPolicy) -> Iterator[Term]:
    split_types = cache(_split_semantic_types)
    rows = read_rows(
        path, TERM_COLUMNS, OPTIONAL_TERM_COLUMNS, may_be_blank=["term"], error_policy=error_policy
    )
    for _, (concept_id, text, semantic_types, preferred) in rows:
        yield Term(concept_id, text, split_types(semantic_types), parse_boolean(preferred))


def _split_semantic_types(cell: str) -> tuple[str, ...]:
    return tuple(filter(None, re.split(r"\s*[|;]\s*", cell)))
