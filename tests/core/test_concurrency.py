import pytest

from remapcli.core.concurrency import prefetch_items


@pytest.mark.parametrize("item_count", [0, 2, 10])
@pytest.mark.parametrize("buffer_size", [0, 3])
def test_prefetch_items_yields_all_items_in_order(item_count, buffer_size):
    assert list(prefetch_items(range(item_count), buffer_size)) == list(range(item_count))


@pytest.mark.parametrize("buffer_size", [0, 3])
def test_prefetch_items_consumes_buffer_size_items_in_advance(buffer_size):
    source = iter(range(10))
    assert next(prefetch_items(source, buffer_size)) == 0
    assert next(source) == buffer_size + 1


def test_prefetch_items_follows_growing_buffer_size():
    source = iter(range(10))
    buffer_size = 1
    items = prefetch_items(source, lambda: buffer_size)
    assert next(items) == 0
    buffer_size = 4
    assert next(items) == 1
    assert next(source) == 6
