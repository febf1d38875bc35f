"""Bounded prefetching of concurrent work."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator


def prefetch_items[Item](items: Iterable[Item], buffer_size: int | Callable[[], int]) -> Iterator[Item]:
    """Yield `items` in order, consuming up to `buffer_size` items in advance.

    Over a lazy sequence of futures, this bounds the number of tasks in flight. `buffer_size` may be a
    function, for a pool that grows or shrinks.
    """
    buffer: deque[Item] = deque()
    for item in items:
        buffer.append(item)
        if len(buffer) > (buffer_size() if callable(buffer_size) else buffer_size):
            yield buffer.popleft()
    while buffer:
        yield buffer.popleft()
