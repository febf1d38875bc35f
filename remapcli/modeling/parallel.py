"""Multithreaded scoring whose results do not depend on the number of cores.

The rounding of a matrix product depends on how many threads compute it. So each item is processed by a single
thread, and the items are processed concurrently.
"""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import torch
from threadpoolctl import ThreadpoolController

from remapcli.core.concurrency import prefetch_items

THREAD_COUNT = torch.get_num_threads()
_BLAS_CONTROLLER = ThreadpoolController().select(user_api="blas")


def map_in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], *, on_cpu: bool = True
) -> Iterator[Result]:
    """Yield `function(item)` for each item, in order.

    The first item runs alone, because it fills the caches that the others read.
    """
    previous_thread_count = torch.get_num_threads()
    items = iter(items)
    pool = ThreadPoolExecutor(THREAD_COUNT, initializer=torch.set_num_threads, initargs=(1,))
    torch.set_num_threads(1)
    try:
        with _BLAS_CONTROLLER.limit(limits=1), pool:
            yield from map(function, islice(items, 1 if on_cpu and THREAD_COUNT > 1 else None))
            for future in prefetch_items((pool.submit(function, item) for item in items), 2 * THREAD_COUNT):
                yield future.result()
    finally:
        torch.set_num_threads(previous_thread_count)
