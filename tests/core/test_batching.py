from itertools import chain

from remapcli.core.batching import batch_by_name

NAMES = [f"file-{index}.txt" for index in range(1000)]


def split_names(names, mean_batch_size=10, large_names=()):
    return list(batch_by_name(names, str, mean_batch_size, lambda name: name in large_names))


def test_batch_by_name_keeps_order_and_approximates_mean_size():
    batches = split_names(NAMES)
    assert list(chain.from_iterable(batches)) == NAMES
    assert all(batches)
    assert 70 < len(batches) < 130


def test_batch_by_name_yields_nothing_for_empty_input():
    assert split_names([]) == []


def test_batch_by_name_changes_one_batch_when_item_is_inserted():
    original_batches = split_names(NAMES)
    new_batches = split_names([*NAMES[:500], "new.txt", *NAMES[500:]])
    assert sum(batch not in new_batches for batch in original_batches) <= 1


def test_batch_by_name_isolates_items_that_need_own_batch():
    batches = split_names("abcdef", mean_batch_size=10**9, large_names="acd")
    assert batches == [["a"], ["b"], ["c"], ["d"], ["e", "f"]]
