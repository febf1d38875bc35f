"""BioC XML."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.xml_stream import Element, extract_raw_text
from remapcli.readers.literature.bioc import BiocDocument
from remapcli.readers.literature.types import CorpusChunk, Document
from remapcli.readers.literature.xml_records import XmlRecordFormat

_REPEATABLE_TAGS = frozenset({"passage", "sentence", "annotation", "relation", "location", "node"})


def read_bioc_xml_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Split a BioC XML file into chunks of whole documents."""
    xml_format = XmlRecordFormat("collection", ("document",), _parse_record)
    return xml_format.read_chunks(path, file_name, chunk_size)


def _parse_record(record: Element, file_name: str, line_number: int) -> Iterator[Document]:
    try:
        bioc_document = msgspec.convert(_convert_to_json(record), BiocDocument, strict=False)
    except msgspec.ValidationError as error:
        raise ValueError(f"this is not a BioC document ({error}). Correct it.") from None
    yield bioc_document.to_document(file_name, line_number)


def _convert_to_json(element: Element) -> dict[str, Any]:
    """Convert `element` to BioC JSON, whose keys are the XML tags, in the plural for lists."""
    fields: dict[str, Any] = {**element.attrib, "infons": {}}
    for child in element:
        if child.tag == "infon":
            fields["infons"][child.get("key", "")] = extract_raw_text(child)
        elif child.tag in _REPEATABLE_TAGS:
            fields.setdefault(f"{child.tag}s", []).append(_convert_to_json(child))
        elif child.tag == "text":
            fields["text"] = extract_raw_text(child)  # Offsets count its whitespace.
        elif child.tag in ("id", "offset"):
            fields[child.tag] = extract_raw_text(child).strip()
    return fields
