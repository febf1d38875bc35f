"""Errors that the user can correct. The CLI prints them without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path


class RemapError(Exception):
    """An error whose message names its cause and how to correct it."""


def make_input_error(path: Path | str, line: int | None, message: str) -> RemapError:
    """Return an error that names the file and, if it is known, the line."""
    return RemapError(f"{path}, line {line}: {message}" if line else f"{path}: {message}")


def suggest_closest(value: str, valid_values: Iterable[str]) -> str:
    """Return a sentence that suggests the valid value most similar to `value`."""
    matches = get_close_matches(value, list(valid_values), n=1, cutoff=0)
    return f"Did you mean {matches[0]!r}?" if matches else ""
