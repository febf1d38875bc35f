"""The records that every corpus reader yields."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from remapcli.core.error_policy import ErrorPolicy

HEADING_SEPARATOR = " > "
_MISSING_CONCEPT_IDS = frozenset({"", "-", "-1", "None"})


class Section(NamedTuple):
    """A run of text and its heading path, which is empty if it has no heading."""

    heading: str
    text: str


class Annotation(NamedTuple):
    """An entity mention that the input file supplies."""

    start: int  # a character offset in `Document.join_text()`
    end: int
    text: str
    type: str
    concept_ids: list[str]


class Relation(NamedTuple):
    """A relation label that the input file supplies. `head` and `tail` are concept ids, or "" if missing."""

    relation: str
    head: str
    tail: str


class Document(NamedTuple):
    """A document as its file gives it, before sentence splitting and deduplication."""

    doc_id: str
    title: str
    sections: list[Section]
    line_number: int
    version: int | None = None  # Only PubMed XML and MEDLINE records have a version.
    retracted: bool = False
    deleted: bool = False  # marks a notice that withdraws this id and version; it has no text
    full_text: bool = False
    annotations: Sequence[Annotation] = ()
    relations: Sequence[Relation] = ()

    def join_text(self) -> str:
        """Join the title and the sections with line feeds."""
        return "\n".join(filter(None, [self.title, *(section.text for section in self.sections)]))

    def to_chunk(self) -> CorpusChunk:
        """Wrap the document in a chunk, for a format that cannot be split without parsing it."""
        text_length = len(self.title) + sum(len(section.text) for section in self.sections)
        return CorpusChunk(text_length, partial(_get_parsed_documents, self))


class CorpusChunk(NamedTuple):
    """Whole records of a file, for a worker process to parse."""

    size: int  # approximate, in bytes
    read_documents: Callable[[ErrorPolicy], Iterable[Document]]  # must be picklable


# Takes a file's path, its name in the project, the target chunk size in bytes and the error policy.
type ChunkReader = Callable[[Path, str, int, ErrorPolicy], Iterator[CorpusChunk]]


def _get_parsed_documents(document: Document, error_policy: ErrorPolicy) -> list[Document]:
    return [document]


def parse_concept_ids(identifier: str, entity_type: str) -> list[str]:
    """Split an annotation's identifier into distinct concept ids.

    A variant's identifier, such as "p|SUB|A|1|G", contains the separators and is not split.
    """
    if re.search("mutation|variant", entity_type, re.IGNORECASE):
        concept_ids = [identifier]
    else:
        concept_ids = re.split(r"[|;,+]", re.sub(r"\(Tax:\d+\)", "", identifier))
    distinct_ids = dict.fromkeys(map(str.strip, concept_ids))
    return [concept_id for concept_id in distinct_ids if concept_id not in _MISSING_CONCEPT_IDS]
