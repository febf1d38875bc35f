"""Opening input files, compressed or not, and reading them as blocks of lines or records."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, NamedTuple

from xopen import xopen

from remapcli.core.error_policy import STRICT_POLICY, ErrorPolicy
from remapcli.core.errors import RemapError, make_input_error

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz")
ESTIMATED_COMPRESSION_RATIO = 3
FILE_PREFIX_BYTES = 65_536
READ_BYTES = 1_000_000
MAX_DELIMITER_BYTES = 65_536  # the longest match of a pattern that starts a record
MAX_RECORD_BYTES = 64_000_000
RECORD_TOO_LARGE_MESSAGE = (
    f"a record is larger than {MAX_RECORD_BYTES // 10**6} MB. Split it, or correct where it ends."
)
NOT_UTF8_MESSAGE = "this is not UTF-8 text. Save the file as UTF-8."


class Block(NamedTuple):
    """Consecutive whole lines or whole records of a file."""

    path: Path
    start_line: int  # 1-based
    data: bytes
    is_last: bool = False  # set by `read_record_blocks` on the block that ends the file

    def decode_text(self, error_policy: ErrorPolicy = STRICT_POLICY) -> str:
        """Decode the block as UTF-8, or return "" if it is malformed and `error_policy` skips it."""
        try:
            text = self.data.decode("utf-8-sig")
        except UnicodeDecodeError as error:
            # `error.object` lacks the byte-order mark.
            error_offset = error.start + len(self.data) - len(error.object)
        else:
            error_offset = self.data.find(b"\0")  # UTF-16 text can be valid UTF-8, with NUL bytes.
            if error_offset < 0:
                return text
        error_line = self.start_line + self.data.count(b"\n", 0, error_offset)
        error_policy.report_error(self.path, error_line, NOT_UTF8_MESSAGE)
        return ""

    def split_at_offsets(self, offsets: Iterable[int]) -> Iterator[Block]:
        """Split the block at ascending byte `offsets`, omitting blank segments."""
        line_number = self.start_line
        for start, end in pairwise([0, *offsets, len(self.data)]):
            data = self.data[start:end]
            if data and not data.isspace():
                yield Block(self.path, line_number, data)
            line_number += data.count(b"\n")

    def split_records(self, start_pattern: re.Pattern[bytes]) -> Iterator[Block]:
        """Split the block before each match of `start_pattern`."""
        return self.split_at_offsets(match.start() for match in start_pattern.finditer(self.data))


def get_format_suffix(path: Path) -> str:
    """Return the file's suffix in lower case, ignoring a compression suffix."""
    return (path.with_suffix("") if _is_compressed(path) else path).suffix.lower()


def estimate_text_size(path: Path) -> int:
    """Estimate the file's uncompressed size in bytes, for scheduling."""
    return path.stat().st_size * (ESTIMATED_COMPRESSION_RATIO if _is_compressed(path) else 1)


def _is_compressed(path: Path) -> bool:
    return path.suffix.lower() in COMPRESSION_SUFFIXES


@contextmanager
def open_input(path: Path) -> Iterator[BinaryIO]:
    """Open a file for binary reading, with decompression.

    Raises:
        RemapError: In place of any other exception that is raised while the file is open.
    """
    try:
        with xopen(path, "rb", threads=0) as file:
            yield file
    except RemapError:
        raise
    except Exception as error:  # Each decompressor that xopen may select has its own exception class.
        raise make_input_error(
            path, None, f"cannot be read to its end ({error}). If it is truncated or corrupt, replace it."
        ) from None


def read_file_prefix(path: Path) -> bytes:
    """Return the first `FILE_PREFIX_BYTES` uncompressed bytes, for format detection."""
    with open_input(path) as file:
        return file.read(FILE_PREFIX_BYTES)


def read_bytes(path: Path, size: int) -> Iterator[bytes]:
    """Yield the uncompressed content, `size` bytes at a time."""
    with open_input(path) as file:
        while data := file.read(size):
            yield data


def read_blocks(path: Path, size: int = 4_000_000) -> Iterator[Block]:
    """Yield blocks of about `size` bytes, each extended to the end of its last line."""
    line_number = 1
    with open_input(path) as file:
        while data := file.read(size):
            line_remainder = file.readline(MAX_RECORD_BYTES)
            if len(line_remainder) == MAX_RECORD_BYTES:
                raise make_input_error(path, line_number + data.count(b"\n"), RECORD_TOO_LARGE_MESSAGE)
            data += line_remainder
            yield Block(path, line_number, data)
            line_number += data.count(b"\n")


def read_record_blocks(path: Path, size: int, start_pattern: re.Pattern[bytes]) -> Iterator[Block]:
    """Yield blocks of about `size` bytes, each extended to the next match of `start_pattern`."""
    line_number = 1
    buffer = bytearray()
    search_offset = size
    for data in read_bytes(path, READ_BYTES):
        buffer += data
        while match := start_pattern.search(buffer, search_offset):
            block = Block(path, line_number, bytes(memoryview(buffer)[: match.start()]))
            del buffer[: len(block.data)]
            yield block
            line_number += block.data.count(b"\n")
            search_offset = size
        if len(buffer) > size + MAX_RECORD_BYTES:
            raise make_input_error(path, line_number + buffer.count(b"\n", 0, size), RECORD_TOO_LARGE_MESSAGE)
        search_offset = max(size, len(buffer) - MAX_DELIMITER_BYTES)  # A match may span two reads.
    yield Block(path, line_number, bytes(buffer), is_last=True)


def read_lines(path: Path) -> Iterator[str]:
    """Yield the lines of a UTF-8 file, with universal newlines."""
    for block in read_blocks(path):
        yield from io.StringIO(block.decode_text(), newline=None)
