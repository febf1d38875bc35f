"""Content-defined batching of input files, which keeps incremental builds small."""

from collections.abc import Callable, Iterable, Iterator

from remapcli.core.files import compute_hash


def batch_by_name[Item](
    items: Iterable[Item],
    get_name: Callable[[Item], str],
    mean_batch_size: int,
    needs_own_batch: Callable[[Item], bool],
) -> Iterator[list[Item]]:
    """Split `items` into batches whose boundaries depend on the hashes of their names.

    Adding or removing an item therefore changes one batch, and not every batch after it.
    """
    batch: list[Item] = []
    for item in items:
        is_alone = needs_own_batch(item)
        if batch and is_alone:
            yield batch
            batch = []
        batch.append(item)
        if is_alone or int(compute_hash(get_name(item)), 16) % mean_batch_size == 0:
            yield batch
            batch = []
    if batch:
        yield batch
