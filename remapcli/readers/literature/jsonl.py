"""JSON Lines: an object on each line, with `id`, `title`, and `text` or `sections`."""

from codecs import BOM_UTF8
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import msgspec
from msgspec import UNSET, UnsetType

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import Block, read_blocks
from remapcli.readers.literature.types import CorpusChunk, Document, Section

JSON_ERRORS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)
_FORMAT_HINT = 'Each line must be one object such as {"id": "1", "title": "...", "text": "..."}.'


class _SectionRecord(msgspec.Struct):
    text: str | None
    heading: str | None = None


class DocumentRecord(msgspec.Struct):
    """The fields of a JSON Lines object or of a table row."""

    id: str | int | None = None
    doc_id: str | int | None = None
    title: str | None = None
    text: str | UnsetType | None = UNSET
    sections: list[_SectionRecord] | UnsetType | None = UNSET

    def to_document(self, file_name: str, line_number: int) -> Document:
        """Convert to a `Document`. `file_name` and `line_number` form the id of a record without one."""
        sections = [Section("", self.text)] if self.text else []
        if self.sections:
            sections += [
                Section(section.heading or "", section.text) for section in self.sections if section.text
            ]
        record_id = self.doc_id if self.id is None else self.id
        doc_id = "" if record_id is None else str(record_id).strip()
        return Document(doc_id or f"{file_name}:{line_number}", self.title or "", sections, line_number)


def read_jsonl_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Split a JSON Lines file into chunks of whole lines."""
    for block in read_blocks(path, chunk_size):
        yield CorpusChunk(len(block.data), partial(_parse_block, block, file_name))


def format_json_error(error: Exception) -> str:
    """Describe one of `JSON_ERRORS` for the user."""
    return "the JSON is nested too deeply" if isinstance(error, RecursionError) else str(error)


def _parse_block(block: Block, file_name: str, error_policy: ErrorPolicy) -> Iterator[Document]:
    decoder = msgspec.json.Decoder(DocumentRecord)
    for line_number, line in enumerate(block.data.split(b"\n"), block.start_line):
        line = line.removeprefix(BOM_UTF8)  # Concatenated files keep their byte-order marks.
        try:
            record = decoder.decode(line)
            if record.text is UNSET and record.sections is UNSET:
                _reject_unknown_keys(line)
        except JSON_ERRORS as error:
            # `decode_text` reports an encoding error itself, and a blank line is not an error.
            if Block(block.path, line_number, line).decode_text(error_policy).strip():
                message = f"{format_json_error(error)}. {_FORMAT_HINT}"
                error_policy.report_error(block.path, line_number, message)
        else:
            yield record.to_document(file_name, line_number)


def _reject_unknown_keys(line: bytes) -> None:
    """Raise if a record without text has an unknown key, which may hold its text. A title alone is valid."""
    keys = msgspec.json.decode(line).keys()
    if keys - set(DocumentRecord.__struct_fields__):
        raise msgspec.ValidationError(f'no "text" or "sections" among the keys {", ".join(map(repr, keys))}')
