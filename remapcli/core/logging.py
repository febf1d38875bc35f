"""The package's logger and progress bars. Both write to stderr."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

logger = logging.getLogger("remap")


def track_progress(items: Iterable[Any] | None, label: str, **tqdm_options: Any) -> Any:
    """Wrap `items` in a progress bar, which is shown only on a terminal."""
    return tqdm(items, desc=label, disable=None, leave=False, dynamic_ncols=True, **tqdm_options)


@contextmanager
def suppress_info_logging() -> Iterator[None]:
    """Let only warnings and errors through within the block."""
    previous_level = logger.level
    logger.setLevel(max(logger.getEffectiveLevel(), logging.WARNING))
    try:
        yield
    finally:
        logger.setLevel(previous_level)
