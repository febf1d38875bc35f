"""BioC's data model, which its XML and JSON formats share, and its conversion to documents.

The fields of the structs are named as in BioC JSON.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from msgspec import Struct

from remapcli.readers.literature.types import (
    HEADING_SEPARATOR,
    Annotation,
    Document,
    Relation,
    Section,
    parse_concept_ids,
)

# BioC does not standardize infon keys. These are the keys of NCBI's corpora and services, in lower case.
_CONCEPT_ID_KEYS = ("identifier", "concept_id", "mesh", "omim", "ncbi gene", "ncbi taxonomy", "cui")
_ARGUMENT_KEYS = (("entity1", "entity2"), ("role1", "role2"), ("chemical", "disease"), ("gene1", "gene2"))
_HEADING_TYPE_PATTERN = re.compile(r"(?:abstract_)?title(?:_(?P<level>\d))?")
# Figures and tables occur inside a section and do not end it.
_FLOAT_SECTION_TYPES = ("FIG", "TABLE")


class _TextSegment(NamedTuple):
    """The text of a passage or a sentence, with its BioC offset."""

    offset: int
    text: str


class _OffsetMapping(NamedTuple):
    """The position of a text segment in BioC's offsets and in `Document.join_text()`."""

    bioc_start: int
    bioc_end: int
    document_start: int


class BiocElement(Struct, kw_only=True):
    """An element with an id and infons, which are BioC's key-value metadata."""

    id: str | int | None = None
    infons: dict[str, Any] | None = None

    def get_infon(self, *keys: str) -> str:
        """Return the first non-empty value among the lower-case `keys`, or ""."""
        infons = {key.lower(): value for key, value in (self.infons or {}).items()}
        value = next((infons[key] for key in keys if infons.get(key)), "")
        if isinstance(value, dict):  # PubTator 3 gives a relation's argument as an object.
            value = value.get("identifier") or ""
        return str(value).strip()


class BiocLocation(Struct):
    """A span of an annotation."""

    offset: int
    length: int


class BiocAnnotation(BiocElement):
    """An entity mention, with more than one location if it is discontinuous."""

    text: str | None = None
    locations: tuple[BiocLocation, ...] = ()

    def get_concept_ids(self) -> list[str]:
        """Return the concept ids in the annotation's infons."""
        return parse_concept_ids(self.get_infon(*_CONCEPT_ID_KEYS), self.get_infon("type"))


class BiocNode(Struct):
    """A relation's reference to an annotation."""

    refid: str | int


class BiocRelation(BiocElement):
    """A relation, whose arguments are either infons or nodes."""

    nodes: tuple[BiocNode, ...] = ()


class BiocContainer(BiocElement, kw_only=True):
    """An element that can have annotations and relations."""

    annotations: tuple[BiocAnnotation, ...] = ()
    relations: tuple[BiocRelation, ...] = ()


class BiocPassage(BiocContainer):
    """A passage, or a sentence of a passage."""

    offset: int = 0
    text: str | None = None
    sentences: tuple[BiocPassage, ...] = ()

    def get_segments(self) -> list[_TextSegment]:
        """Return the passage's text or, if it has none, the texts of its sentences."""
        elements = [self] if self.text else self.sentences
        return [_TextSegment(element.offset, element.text) for element in elements if element.text]


class BiocDocument(BiocContainer):
    """An abstract or a full text."""

    passages: tuple[BiocPassage, ...]

    def to_document(self, file_name: str, line_number: int) -> Document:
        """Convert to a `Document`. `file_name` and `line_number` form the id of a document without one."""
        title, sections, offset_mappings = _extract_text(self.passages)
        containers: list[BiocContainer] = [
            *(element for passage in self.passages for element in (passage, *passage.sentences)),
            self,
        ]
        mentions = [mention for container in containers for mention in container.annotations]
        # The components of "renal and liver failure" repeat the composite mention. PubTator omits them too.
        annotations = [
            _convert_annotation(mention, offset_mappings)
            for mention in mentions
            if mention.get_infon("compositerole") != "IndividualMention"
        ]
        mentions_by_id = {str(mention.id): mention for mention in mentions}
        relations = [
            relation
            for container in containers
            for bioc_relation in container.relations
            for relation in _convert_relation(bioc_relation, mentions_by_id)
        ]
        is_full_text = bool(self.passages) and self.passages[0].get_infon("type") == "front"
        article_id = _get_article_id(self.passages[0]) if is_full_text else ""
        bioc_id = "" if self.id is None else str(self.id).strip()
        return Document(
            article_id or bioc_id or f"{file_name}:{line_number}",
            title,
            sections,
            line_number,
            full_text=is_full_text,
            annotations=annotations,
            relations=relations,
        )


def _extract_text(passages: tuple[BiocPassage, ...]) -> tuple[str, list[Section], list[_OffsetMapping]]:
    """Return the title, the sections, and the offset mappings sorted by BioC offset."""
    title = ""
    sections = []
    offset_mappings = []
    document_offset = 0
    for heading, passage in _iter_text_passages(passages):
        segments = passage.get_segments()
        for segment in segments:
            bioc_end = segment.offset + len(segment.text)
            offset_mappings.append(_OffsetMapping(segment.offset, bioc_end, document_offset))
            document_offset += len(segment.text) + 1
        text = " ".join(segment.text for segment in segments)
        if heading is None:
            title = text
        else:
            sections.append(Section(heading, text))
    return title, sections, sorted(offset_mappings)


def _iter_text_passages(passages: tuple[BiocPassage, ...]) -> Iterator[tuple[str | None, BiocPassage]]:
    """Yield each passage with its heading path (None for the title), omitting headings and references."""
    headings_by_level: dict[int, str] = {}
    current_section_type = ""
    for index, passage in enumerate(passage for passage in passages if passage.get_segments()):
        passage_type = passage.get_infon("type").lower()
        section_type = passage.get_infon("section_type").upper()
        if section_type not in (current_section_type, *_FLOAT_SECTION_TYPES):
            headings_by_level = {}
            current_section_type = section_type
        if index == 0 and passage_type in ("title", "front"):
            yield None, passage
        elif match := _HEADING_TYPE_PATTERN.fullmatch(passage_type):
            heading_level = int(match["level"] or 1)
            headings_by_level = {
                level: heading for level, heading in headings_by_level.items() if level < heading_level
            }
            headings_by_level[heading_level] = " ".join(
                segment.text.strip() for segment in passage.get_segments()
            )
        elif passage_type != "ref" and section_type != "REF":
            yield HEADING_SEPARATOR.join(headings_by_level.values()), passage


def _get_article_id(front_matter: BiocPassage) -> str:
    """Return the PMID, the prefixed PMC id or "". A bare PMC id would collide with another paper's PMID."""
    if pmid := front_matter.get_infon("article-id_pmid"):
        return pmid
    pmc_id = front_matter.get_infon("article-id_pmc")
    return f"PMC{pmc_id.removeprefix('PMC')}" if pmc_id else ""


def _convert_annotation(mention: BiocAnnotation, offset_mappings: list[_OffsetMapping]) -> Annotation:
    start, end = _map_span(mention.locations, offset_mappings)
    return Annotation(start, end, mention.text or "", mention.get_infon("type"), mention.get_concept_ids())


def _map_span(locations: tuple[BiocLocation, ...], offset_mappings: list[_OffsetMapping]) -> tuple[int, int]:
    """Return the span of the document's text that covers `locations`.

    A span outside the text is returned as (0, 0), which the corpus stage drops as a mismatch.
    """
    if not locations:
        return 0, 0
    bioc_start = min(location.offset for location in locations)
    bioc_end = max(location.offset + location.length for location in locations)
    index = bisect_right(offset_mappings, bioc_start, key=attrgetter("bioc_start")) - 1
    if index < 0 or bioc_start >= offset_mappings[index].bioc_end:
        return 0, 0
    shift = offset_mappings[index].document_start - offset_mappings[index].bioc_start
    return bioc_start + shift, bioc_end + shift


def _convert_relation(relation: BiocRelation, mentions_by_id: dict[str, BiocAnnotation]) -> list[Relation]:
    """Return a relation for each pair of concept ids. An argument with no concept id is ""."""
    relation_type = relation.get_infon("relation", "type")
    for head_key, tail_key in _ARGUMENT_KEYS:
        head = relation.get_infon(head_key)
        tail = relation.get_infon(tail_key)
        if head and tail:
            if head_key == "role1":
                head = _remove_type_prefix(head)
                tail = _remove_type_prefix(tail)
            return [Relation(relation_type, head, tail)]
    if len(relation.nodes) != 2:
        return [Relation(relation_type, "", "")]
    head_ids, tail_ids = (_resolve_node(node, mentions_by_id) for node in relation.nodes)
    return [Relation(relation_type, head, tail) for head in head_ids for tail in tail_ids]


def _remove_type_prefix(argument: str) -> str:
    """Remove the entity type that PubTator 3's XML writes before an id, as in "Disease|MESH:D003920"."""
    return re.sub(r"^[A-Z]\w+\|", "", argument)


def _resolve_node(node: BiocNode, mentions_by_id: dict[str, BiocAnnotation]) -> list[str]:
    """Return the concept ids of the mention that `node` refers to, or [""] if there are none."""
    mention = mentions_by_id.get(str(node.refid))
    concept_ids = [] if mention is None else mention.get_concept_ids()
    return concept_ids or [""]
