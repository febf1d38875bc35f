"""The PubTator export: documents with their mentions and predicted relations."""

import re
from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from remapcli.core.formatting import CONTROL_CHARACTERS

# Control characters and Unicode line separators. Each becomes one space, which preserves the offsets.
_UNSAFE_CHARACTER_PATTERN = re.compile(rf"[{CONTROL_CHARACTERS}\u2028\u2029]")


def format_pubtator(
    documents: pl.DataFrame, mentions: pl.DataFrame, relations: pl.DataFrame
) -> Iterator[str]:
    """Yield the lines of a PubTator file.

    The three tables are joined on the document index `doc`. A concept id is spelled as in the annotations of
    its document (the column `written` of `mentions`), if there are any.
    """
    mentions = mentions.with_columns(pl.col("written").fill_null(pl.col("concept_id")))
    spans_by_document = _group_spans(mentions)
    relations_by_document = _group_relations(relations, mentions)
    for document_index, doc_id, title, text in documents.select("doc", "doc_id", "title", "text").iter_rows():
        doc_id = doc_id.replace("|", "_")
        # PubTator offsets count a space after the title even if the title is empty, and `text` does not.
        offset_shift = 0 if title else 1
        abstract = text[len(title) + 1 :] if title else text
        yield _format_line(doc_id, "t", title, separator="|")
        yield _format_line(doc_id, "a", abstract, separator="|")
        for start, end, surface_form, entity_type, concept_ids in spans_by_document[document_index]:
            yield _format_line(
                doc_id,
                start + offset_shift,
                end + offset_shift,
                surface_form,
                entity_type or "Concept",
                "|".join(concept_ids) or "-1",
            )
        for relation, source_id, target_id in relations_by_document[document_index]:
            yield _format_line(doc_id, relation, source_id, target_id)
        yield "\n"


def _group_spans(mentions: pl.DataFrame) -> defaultdict[int, list[list]]:
    """Return the distinct spans of each document, as (start, end, text, type, concept ids)."""
    spans = mentions.group_by("doc", "start", "end", "text", "type", maintain_order=True).agg(
        pl.col("written").drop_nulls()
    )
    spans_by_document = defaultdict(list)
    for document_index, *fields in spans.iter_rows():
        spans_by_document[document_index].append(fields)
    return spans_by_document


def _group_relations(relations: pl.DataFrame, mentions: pl.DataFrame) -> defaultdict[int, list[tuple]]:
    """Return the relations of each document, as (relation, source id, target id)."""
    annotated_ids = {
        (document_index, concept_id): annotated_id
        for document_index, concept_id, annotated_id in mentions.select("doc", "concept_id", "written").rows()
    }
    relations_by_document = defaultdict(list)
    rows = relations.select("doc", "relation", "source", "target").iter_rows()
    for document_index, relation, source_id, target_id in rows:
        source_id = annotated_ids.get((document_index, source_id), source_id)
        target_id = annotated_ids.get((document_index, target_id), target_id)
        relations_by_document[document_index].append((relation, source_id, target_id))
    return relations_by_document


def _format_line(*fields: object, separator: str = "\t") -> str:
    return separator.join(_UNSAFE_CHARACTER_PATTERN.sub(" ", str(field)) for field in fields) + "\n"
