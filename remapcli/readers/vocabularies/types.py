"""The argument and the result that all vocabulary readers share."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from remapcli.core.error_policy import ErrorPolicy
from remapcli.core.settings import UmlsSettings

# `types` is the semantic types, joined by "|".
TERM_SCHEMA = {"concept_id": pl.String, "text": pl.String, "types": pl.String, "preferred": pl.Boolean}
PARENT_SCHEMA = {"child": pl.String, "parent": pl.String}
ALIAS_SCHEMA = {"alias": pl.String, "concept_id": pl.String}


@dataclass(frozen=True)
class VocabularyReaderContext:
    """The settings that a vocabulary reader applies, and where it reports dropped and malformed records."""

    input_paths: Sequence[Path]  # all files of `inputs.lexicon`, because a UMLS release has several
    umls_settings: UmlsSettings
    counts: Counter[str]
    error_policy: ErrorPolicy


class Term(NamedTuple):
    """One name of a concept."""

    concept_id: str
    text: str
    semantic_types: tuple[str, ...]
    preferred: bool


class ConceptRecord(NamedTuple):
    """One concept, from a format that has one record for each."""

    concept_id: str
    name: str
    synonyms: Sequence[str]
    semantic_types: tuple[str, ...]
    parents: Sequence[str]
    xrefs: Sequence[str] = ()


def build_parent_table(parent_edges: Iterable[tuple[str, str]] = ()) -> pl.DataFrame:
    """Build a table from (child, parent) pairs."""
    return pl.DataFrame(list(parent_edges), PARENT_SCHEMA, orient="row")


def build_alias_table(aliases: Iterable[tuple[str, str]] = ()) -> pl.DataFrame:
    """Build a table from (alias, concept_id) pairs."""
    return pl.DataFrame(list(aliases), ALIAS_SCHEMA, orient="row")


def build_term_table(terms: Iterable[Term]) -> pl.DataFrame:
    """Build a table with `TERM_SCHEMA` from `terms`."""
    rows = ((term.concept_id, term.text, "|".join(term.semantic_types), term.preferred) for term in terms)
    return pl.DataFrame(rows, TERM_SCHEMA, orient="row")


def iter_terms(term_table: pl.DataFrame) -> Iterator[Term]:
    """Yield each row of a table with `TERM_SCHEMA` as a `Term`."""
    split_types = cache(lambda joined_types: tuple(joined_types.split("|")) if joined_types else ())
    for concept_id, text, joined_types, is_preferred in term_table.iter_rows():
        yield Term(concept_id, text, split_types(joined_types), is_preferred)


@dataclass(frozen=True)
class Vocabulary:
    """The content of one vocabulary. It is columnar, because UMLS has millions of rows in each table."""

    terms: pl.DataFrame
    parents: pl.DataFrame = field(default_factory=build_parent_table)
    xrefs: pl.DataFrame = field(default_factory=build_alias_table)  # ids in other vocabularies
    retired_ids: pl.DataFrame = field(default_factory=build_alias_table)  # former ids in this vocabulary

    @classmethod
    def from_records(
        cls, records: Sequence[ConceptRecord], retired_ids: Iterable[tuple[str, str]] = ()
    ) -> Vocabulary:
        """Build a vocabulary from concept records and (former id, current id) pairs."""
        terms = (
            Term(record.concept_id, text, record.semantic_types, preferred=index == 0)
            for record in records
            for index, text in enumerate((record.name, *record.synonyms))
        )
        parent_edges = ((record.concept_id, parent) for record in records for parent in record.parents)
        xrefs = ((xref, record.concept_id) for record in records for xref in record.xrefs)
        return cls(
            terms=build_term_table(terms),
            parents=build_parent_table(parent_edges),
            xrefs=build_alias_table(xrefs),
            retired_ids=build_alias_table(retired_ids),
        )
