"""PubTator: a title line, an abstract line, then tab-separated lines of mentions and relations."""

import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import Block, read_record_blocks
from remapcli.readers.literature.types import (
    Annotation,
    CorpusChunk,
    Document,
    Relation,
    Section,
    parse_concept_ids,
)

RECORD_START_PATTERN = re.compile(rb"(?m)^[^\t\n|]{1,200}\|t\|")
_TITLE = "t"
_ABSTRACT = "a"
_PASSAGE_PATTERN = re.compile(r"([^\t|]+)\|(?P<type>[ta])\|(?P<text>.*)")
_NEWLINE_PATTERN = re.compile(r"\r\n?|\n")
_OFFSET_PATTERN = re.compile(r"-?[0-9]{1,9}")
_MALFORMED_LINE_MESSAGE = (
    "this line is not PubTator. Expected ID|t|title, ID|a|abstract, "
    "a mention (id, start, end, text, type, concept) "
    "or a relation (id, relation, head, tail), with tabs between the fields."
)


def read_pubtator_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Split a PubTator file into chunks of whole documents."""
    for block in read_record_blocks(path, chunk_size, RECORD_START_PATTERN):
        yield CorpusChunk(len(block.data), partial(_parse_block, block))


def _parse_block(block: Block, error_policy: ErrorPolicy) -> Iterator[Document]:
    for record in block.split_records(RECORD_START_PATTERN):
        if document := _parse_record(record, error_policy):
            yield document


def _parse_record(record: Block, error_policy: ErrorPolicy) -> Document | None:
    """Return the record's document, or None if the record is blank or skipped."""
    doc_id = ""
    passages: dict[str, str] = {}
    annotations = []
    relations = []
    lines = _NEWLINE_PATTERN.split(record.decode_text(error_policy))
    for line_number, line in enumerate(lines, record.start_line):
        if not line.strip():
            continue
        passage_match = _PASSAGE_PATTERN.match(line)
        line_doc_id, *fields = passage_match.groups() if passage_match else line.split("\t")
        doc_id = doc_id or line_doc_id.strip()
        error_message = ""
        if passage_match and passage_match["type"] not in passages:
            passages[passage_match["type"]] = passage_match["text"]
        elif annotation := _parse_annotation(fields, has_title=bool(passages.get(_TITLE))):
            annotations.append(annotation)
        elif relation := _parse_relation(fields):
            relations.append(relation)
        else:
            error_message = _MALFORMED_LINE_MESSAGE
        if fields and (line_doc_id.strip() != doc_id or _TITLE not in passages):
            error_message = (
                "this line does not follow the title of its document. "
                f"Add the line {line_doc_id[:40]}|t|title."
            )
        if error_message:
            error_policy.report_error(record.path, line_number, error_message)
            return None
    if not doc_id:
        return None
    sections = [Section("", passages[_ABSTRACT])] if passages.get(_ABSTRACT) else []
    return Document(
        doc_id, passages[_TITLE], sections, record.start_line, annotations=annotations, relations=relations
    )


def _parse_annotation(fields: list[str], has_title: bool) -> Annotation | None:
    """Parse the fields after the document id as a mention, or return None if they are not one."""
    if len(fields) < 4:
        return None
    start, end, text, entity_type, *optional_fields = fields
    if not (_OFFSET_PATTERN.fullmatch(start) and _OFFSET_PATTERN.fullmatch(end)):
        return None
    # PubTator counts a separator after an empty title too, and `Document.join_text` does not.
    shift = 0 if has_title else -1
    concept_ids = parse_concept_ids(optional_fields[0] if optional_fields else "", entity_type)
    return Annotation(int(start) + shift, int(end) + shift, text, entity_type.strip(), concept_ids)


def _parse_relation(fields: list[str]) -> Relation | None:
    """Parse the fields after the document id as a relation, or return None if they are not one."""
    if len(fields) not in (3, 4):
        return None
    relation_type, head, tail, *_ = fields  # BioRED adds a fourth field, the novelty.
    if _OFFSET_PATTERN.fullmatch(relation_type):
        return None
    return Relation(relation_type.strip(), head.strip(), tail.strip())
