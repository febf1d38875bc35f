"""Hashing, atomic writes and directory locks."""

import errno
import hashlib
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
from filelock import FileLock, Timeout

from remapcli.core.errors import RemapError

_DISK_FULL_PATTERN = re.compile("|".join(map(os.strerror, (errno.ENOSPC, errno.EDQUOT, errno.EFBIG))))


def compute_hash(*values: Any) -> str:
    """Return 16 hexadecimal digits of the SHA-256 of the values' JSON encoding."""
    return hashlib.sha256(msgspec.json.encode(values)).hexdigest()[:16]


@contextmanager
def reserve_temporary_path(temporary_path: Path, target_path: Path | None = None) -> Iterator[Path]:
    """Yield `temporary_path`, deleting whatever is there before and after the block.

    Raises:
        RemapError: If the block fails for lack of disk space. The message names `target_path`.
    """
    temporary_path.parent.mkdir(parents=True, exist_ok=True)
    remove_path(temporary_path)
    try:
        yield temporary_path
    except Exception as error:
        # Each library raises its own exception type, but all of them include the operating system's message.
        match = _DISK_FULL_PATTERN.search(str(error))
        if match and not isinstance(error, RemapError):
            raise RemapError(
                f"cannot write {target_path or temporary_path}: {match[0]}. "
                "Free some space and run it again: finished work is kept."
            ) from None
        raise
    finally:
        remove_path(temporary_path)


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and on success rename the file or directory written there to `path`."""
    temporary_path = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}.tmp")
    with reserve_temporary_path(temporary_path, path):
        yield temporary_path
        temporary_path.replace(path)


def remove_path(path: Path) -> None:
    """Delete a file or a directory tree, if it exists."""
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def reject_existing_paths(paths: Iterable[Path], hint: str) -> None:
    """Raise a RemapError that ends in `hint` if any of `paths` exists."""
    for path in paths:
        if path.exists():
            raise RemapError(f"{path} already exists. {hint}")


def write_json(path: Path, value: Any) -> None:
    """Write `value` atomically as indented JSON."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_bytes(msgspec.json.format(msgspec.json.encode(value)) + b"\n")


class _FormatHeader(msgspec.Struct):
    format: int


def read_versioned_json[Value](path: Path, value_type: type[Value], max_format: int) -> Value:
    """Decode a JSON file that has a `format` field.

    Raises:
        RemapError: If the file is corrupt, or its format is later than `max_format`.
    """
    content = path.read_bytes()
    try:
        stored_format = msgspec.json.decode(content, type=_FormatHeader).format
        if stored_format > max_format:
            raise RemapError(
                f"{path} has format version {stored_format}, and this remap reads up to {max_format}. "
                "Upgrade remap."
            )
        return msgspec.json.decode(content, type=value_type)
    except msgspec.DecodeError as error:
        raise RemapError(f"{path} is corrupt ({error}). Restore it, or delete its directory.") from None


@contextmanager
def lock_directory(directory: Path, activity: str) -> Iterator[None]:
    """Hold an exclusive lock on `directory`. The operating system releases the lock of a killed process."""
    directory.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(directory / ".lock").acquire(timeout=0)
    except Timeout:
        raise RemapError(f"another remap process is {activity} in {directory}. Wait for it to end.") from None
    with lock:
        yield


class _HashEntry(NamedTuple):
    size: int
    modification_time: int
    change_time: int  # Detects an edit that keeps the size and restores the modification time.
    content_hash: str


class FileHashCache:
    """Content hashes of files, cached in a JSON file by size and timestamps."""

    def __init__(self, cache_path: Path) -> None:
        self._cache_path = cache_path
        self._is_modified = False
        self._entries: dict[str, _HashEntry] = {}
        with suppress(OSError, msgspec.DecodeError):
            self._entries = msgspec.json.decode(cache_path.read_bytes(), type=dict[str, _HashEntry])

    def hash_file(self, path: Path) -> str:
        """Return the SHA-256 of a file, which is read only if it has changed."""
        status = path.stat()
        signature = (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        entry = self._entries.get(str(path))
        if entry is None or entry != _HashEntry(*signature, entry.content_hash):
            with path.open("rb") as file:
                entry = _HashEntry(*signature, hashlib.file_digest(file, "sha256").hexdigest())
            self._entries[str(path)] = entry
            self._is_modified = True
        return entry.content_hash

    def save_entries(self) -> None:
        """Write the cache file if it has changed."""
        if self._is_modified:
            with suppress(PermissionError):  # A read-only project can still be inspected.
                write_json(self._cache_path, self._entries)
            self._is_modified = False
