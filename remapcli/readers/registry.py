"""Dispatch from a format's name to its reader."""

import pkgutil
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class ReaderRegistry[Reader]:
    """The readers of one kind of input. Each is imported on first use, with the parser that it needs."""

    import_paths: Mapping[str, str]  # format name -> "package.module:function"

    def load_reader(self, format_name: str) -> Reader:
        """Import and return the reader of `format_name`."""
        return pkgutil.resolve_name(self.import_paths[format_name])
