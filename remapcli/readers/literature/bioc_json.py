"""BioC JSON: a collection, a document, a list of either, or one of these on each line."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import (
    MAX_RECORD_BYTES,
    RECORD_TOO_LARGE_MESSAGE,
    Block,
    get_format_suffix,
    open_input,
)
from remapcli.readers.literature.bioc import BiocDocument
from remapcli.readers.literature.jsonl import JSON_ERRORS, format_json_error
from remapcli.readers.literature.types import CorpusChunk, Document


class _Collection(msgspec.Struct):
    """A collection with its documents unparsed. Decoding a single document leaves both fields None."""

    documents: list[msgspec.Raw] | None = None
    pubtator3_documents: list[msgspec.Raw] | None = msgspec.field(default=None, name="PubTator3")


_COLLECTION_DECODER = msgspec.json.Decoder(_Collection | list[msgspec.Raw])


def read_bioc_json_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Yield a chunk for each document of a BioC JSON file."""
    for block in _read_json_values(path):
        try:
            raw_documents = list(_extract_raw_documents(block.data.strip()))
        except JSON_ERRORS as error:
            summary = "none of the documents in this JSON value can be read"
            _report_json_error(block, error, summary, error_policy)
            continue
        previous_offset = 0
        line_number = block.start_line
        for data in raw_documents:
            offset = block.data.find(data, previous_offset)
            line_number += block.data.count(b"\n", previous_offset, offset)
            previous_offset = offset
            if len(data) > MAX_RECORD_BYTES:
                error_policy.report_error(path, line_number, RECORD_TOO_LARGE_MESSAGE)
            else:
                record = Block(path, line_number, data)
                yield CorpusChunk(len(data), partial(_parse_record, record, file_name))


def _read_json_values(path: Path) -> Iterator[Block]:
    """Yield each line if the file has a JSON value on each line, and otherwise the whole file."""
    with open_input(path) as file:
        first_line = file.readline().removeprefix(BOM_UTF8)
        if get_format_suffix(path) in (".jsonl", ".ndjson") or _is_complete_value(first_line):
            yield Block(path, 1, first_line)
            for line_number, line in enumerate(file, 2):
                yield Block(path, line_number, line)
        else:
            yield Block(path, 1, first_line + file.read())


def _is_complete_value(data: bytes) -> bool:
    try:
        _COLLECTION_DECODER.decode(data)
    except JSON_ERRORS:
        return False
    return True


def _extract_raw_documents(data: bytes) -> Iterator[bytes]:
    """Yield the unparsed JSON of each document in a JSON value."""
    if not data:
        return
    value = _COLLECTION_DECODER.decode(data)
    if isinstance(value, list):
        for item in map(bytes, value):
            if item.startswith(b"{"):
                yield from _extract_raw_documents(item)
            else:
                yield item  # `_parse_record` reports it as one malformed document.
    elif value.documents is not None:
        yield from map(bytes, value.documents)
    elif value.pubtator3_documents is not None:
        yield from map(bytes, value.pubtator3_documents)
    else:
        yield data


def _parse_record(record: Block, file_name: str, error_policy: ErrorPolicy) -> Iterator[Document]:
    try:
        bioc_document = msgspec.json.decode(record.data, type=BiocDocument, strict=False)
        yield bioc_document.to_document(file_name, record.start_line)
    except JSON_ERRORS as error:
        _report_json_error(record, error, "this is not a BioC document", error_policy)


def _report_json_error(block: Block, error: Exception, summary: str, error_policy: ErrorPolicy) -> None:
    """Report `error` at the line of its byte offset. An encoding error in `block` takes precedence."""
    if not block.decode_text(error_policy):
        return
    cause, _, offset_text = format_json_error(error).partition(" (byte ")
    error_offset = len(block.data) if "truncated" in cause else int(offset_text.rstrip(")") or 0)
    error_line = block.start_line + block.data[:error_offset].rstrip().count(b"\n")
    error_policy.report_error(
        block.path, error_line, f"{summary} ({cause}). Correct it, or download the file again."
    )
