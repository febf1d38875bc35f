"""Parsing chunks of corpus files into one shard of documents, sentences, annotations and relations."""

import hashlib
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from remapcli.core.error_policy import ErrorPolicy
from remapcli.corpus.splitter import Spans, Splitter, load_splitter, trim_span
from remapcli.readers.literature.abstract_sections import split_abstract_sections
from remapcli.readers.literature.types import CorpusChunk, Document, Section
from remapcli.storage.artifacts import write_part
from remapcli.storage.manifest import Part
from remapcli.storage.tables import build_table

DOCUMENTS_SCHEMA = pa.schema(
    {
        "doc_id": pa.string(),
        "title": pa.string(),
        "text": pa.string(),
        "file": pa.string(),
        "line": pa.int64(),
        "digest": pa.binary(),
        "version": pa.int32(),
        "retracted": pa.bool_(),
        "annotated": pa.bool_(),
        "full_text": pa.bool_(),
    }
)
# `doc` is a row index in the shard's documents table.
ANNOTATIONS_SCHEMA = pa.schema(
    {
        "doc": pa.int32(),
        "doc_id": pa.string(),
        "start": pa.int32(),
        "end": pa.int32(),
        "text": pa.string(),
        "type": pa.string(),
        "concept_ids": pa.list_(pa.string()),
    }
)
RELATIONS_SCHEMA = pa.schema(
    {
        "doc": pa.int32(),
        "doc_id": pa.string(),
        "relation": pa.string(),
        "head": pa.string(),
        "tail": pa.string(),
    }
)
# `doc` is the index of the document that follows the deletion.
DELETIONS_SCHEMA = pa.schema({"doc": pa.int32(), "doc_id": pa.string(), "version": pa.int32()})


class ShardInput(NamedTuple):
    """The unparsed content of a shard."""

    chunks: list[tuple[CorpusChunk, str]]  # each with the name of its file
    error_policy: ErrorPolicy  # already lists the records that were skipped while the files were split


def build_shard(shard_input: ShardInput, splitter_name: str, source_key: str, output_directory: Path) -> Part:
    """Parse the chunks, split their text into sentences, and write the tables as one part.

    Args:
        source_key: Identifies the input files, so that a later build can reuse the part.
    """
    counts: Counter[str] = Counter()
    documents, document_table, deletion_table = _read_documents(shard_input, counts)
    tables = {
        "documents": document_table,
        "deletions": deletion_table,
        "sentences": _build_sentence_table(documents, document_table["doc_id"], load_splitter(splitter_name)),
        "annotations": _build_annotation_table(documents, counts),
        "relations": _build_relation_table(documents, counts),
    }
    row_counts = {name: len(tables[name]) for name in ("documents", "sentences")}
    row_counts |= {name: len(tables[name]) for name in ("annotations", "relations") if len(tables[name])}
    return write_part(
        output_directory, tables, {**row_counts, **counts}, source_key, shard_input.error_policy
    )


def _read_documents(
    shard_input: ShardInput, counts: Counter[str]
) -> tuple[list[Document], pa.Table, pa.Table]:
    """Return the documents that have text, their table, and the table of deletions."""
    documents: list[Document] = []
    document_rows = []
    deletion_rows = []
    for chunk, file_name in shard_input.chunks:
        for document in chunk.read_documents(shard_input.error_policy):
            text = document.join_text()
            if text and not text.isspace():
                documents.append(document)
                document_rows.append(_create_document_row(document, text, file_name))
                counts["characters"] += len(text)
                continue
            if not document.deleted:
                counts["dropped: no text"] += 1
            if document.version is not None:  # A revision without text still replaces the earlier record.
                deletion_rows.append((len(documents), document.doc_id, document.version))
    return (
        documents,
        build_table(document_rows, DOCUMENTS_SCHEMA),
        build_table(deletion_rows, DELETIONS_SCHEMA),
    )


def _create_document_row(document: Document, text: str, file_name: str) -> tuple:
    """Return the values of `DOCUMENTS_SCHEMA`."""
    is_annotated = bool(document.annotations or document.relations)
    return (
        document.doc_id,
        document.title,
        text,
        file_name,
        document.line_number,
        _compute_text_hash(text),
        document.version,
        document.retracted,
        is_annotated,
        document.full_text,
    )


def _compute_text_hash(text: str) -> bytes:
    """Hash `text` without its section labels and line breaks, which differ between formats."""
    unlabelled_text = " ".join(section.text for section in split_abstract_sections(text))
    return hashlib.sha256(unlabelled_text.replace("\n", " ").encode()).digest()[:16]


def _build_annotation_table(documents: list[Document], counts: Counter[str]) -> pa.Table:
    rows = []
    for document_index, document in enumerate(documents):
        text = document.join_text() if document.annotations else ""
        for annotation in document.annotations:
            is_in_bounds = 0 <= annotation.start < annotation.end <= len(text)
            if is_in_bounds and text[annotation.start : annotation.end] == annotation.text:
                rows.append((document_index, document.doc_id, *annotation))
            else:
                counts["dropped: annotation that does not match the text"] += 1
    return build_table(rows, ANNOTATIONS_SCHEMA)


def _build_relation_table(documents: list[Document], counts: Counter[str]) -> pa.Table:
    rows = []
    for document_index, document in enumerate(documents):
        for relation in document.relations:
            if all(relation):
                rows.append((document_index, document.doc_id, *relation))
            else:
                counts["dropped: relation without a type and two concepts"] += 1
    return build_table(rows, RELATIONS_SCHEMA)


def _build_sentence_table(
    documents: list[Document], doc_ids: pa.ChunkedArray, splitter: Splitter
) -> pa.Table:
    """Split each section into sentences. A title is always one sentence."""
    spans_by_section = splitter(section.text for document in documents for section in document.sections)
    # One item for each sentence. Spans are relative to the passage, which is a title or a section.
    spans: Spans = []
    texts: list[str] = []
    # One item for each passage.
    document_indices: list[int] = []
    passage_offsets: list[int] = []
    headings: list[str] = []
    title_flags: list[bool] = []
    sentence_counts: list[int] = []
    for document_index, document in enumerate(documents):
        offset = 0
        title_passages = [Section("", document.title)] if document.title else []
        for passage_index, (heading, text) in enumerate(title_passages + document.sections):
            is_title = passage_index < len(title_passages)
            passage_spans = trim_span(text) if is_title else next(spans_by_section)
            spans += passage_spans
            texts += [text[start:end] for start, end in passage_spans]
            document_indices.append(document_index)
            passage_offsets.append(offset)
            headings.append(heading)
            title_flags.append(is_title)
            sentence_counts.append(len(passage_spans))
            offset += len(text) + 1
    passage_indices = np.repeat(np.arange(len(headings)), np.array(sentence_counts, np.int32))
    sentence_document_indices = np.array(document_indices, np.int32)[passage_indices]
    sentence_offsets = np.array(passage_offsets, np.int32)[passage_indices]
    starts, ends = np.fromiter(chain.from_iterable(spans), np.int32).reshape(-1, 2).T
    return pa.table(
        {
            "doc": sentence_document_indices,
            "doc_id": doc_ids.take(sentence_document_indices),
            "start": starts + sentence_offsets,
            "end": ends + sentence_offsets,
            "heading": pa.array(headings, pa.string()).take(passage_indices),
            "is_title": np.array(title_flags, bool)[passage_indices],
            "text": pa.array(texts, pa.string()),
        }
    )
