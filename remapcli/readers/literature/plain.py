"""Plain text: each file is a document. A file larger than a shard is split at line ends into several."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.text import Block, read_blocks
from remapcli.readers.literature.types import CorpusChunk, Document, Section


def read_plain_text_chunks(
    path: Path, file_name: str, chunk_size: int, error_policy: ErrorPolicy
) -> Iterator[CorpusChunk]:
    """Split a text file into chunks of whole lines, each of which is one document."""
    for block in read_blocks(path, chunk_size):
        yield CorpusChunk(len(block.data), partial(_parse_block, block, file_name))


def _parse_block(block: Block, file_name: str, error_policy: ErrorPolicy) -> Iterator[Document]:
    if text := block.decode_text(error_policy):
        doc_id = file_name if block.start_line == 1 else f"{file_name}:{block.start_line}"
        yield Document(doc_id, "", [Section("", text)], block.start_line)
