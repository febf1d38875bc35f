"""The handling of malformed input records."""

from dataclasses import dataclass, field
from pathlib import Path

from remapcli.core.errors import make_input_error


@dataclass
class ErrorPolicy:
    """Raises on a malformed record or, under --skip-bad, records it so that the reader can continue."""

    skip_malformed: bool = False
    skipped_records: list[tuple[str, int | None, str]] = field(default_factory=list)  # file, line, reason

    def report_error(self, path: Path | str, line: int | None, message: str) -> None:
        """Raise a RemapError, unless `skip_malformed` is set."""
        if not self.skip_malformed:
            raise make_input_error(path, line, message)
        self.skipped_records.append((str(path), line, message))


STRICT_POLICY = ErrorPolicy()  # for files that must be read completely, such as gold labels
