from collections import Counter

import polars as pl

from remapcli.core.counters import apply_filters, is_reason_counter

ROWS = pl.DataFrame({"group": ["a", "a", "b", "b", "c"], "value": [1, 2, 3, 4, 5]})


def test_is_reason_counter_distinguishes_reasons_from_totals():
    assert is_reason_counter("dropped: short sentence")
    assert not is_reason_counter("sentences")


def test_apply_filters_counts_each_row_under_first_failing_filter():
    counts = Counter()
    filters = {
        "small": pl.col("value") > 2,
        "odd": lambda rows: rows.filter(pl.col("value") % 2 == 0),
        "negative": pl.col("value") >= 0,
    }
    assert apply_filters(ROWS, filters, counts)["value"].to_list() == [4]
    assert dict(counts) == {"dropped: small": 2, "dropped: odd": 2, "dropped: negative": 0}


def test_apply_filters_adds_to_existing_counts():
    counts = Counter({"dropped: small": 10})
    apply_filters(ROWS, {"small": pl.col("value") > 2}, counts)
    assert counts == {"dropped: small": 12}


def test_apply_filters_counts_in_unit_of_count_rows():
    counts = Counter()
    apply_filters(ROWS, {"small": pl.col("value") > 3}, counts, lambda rows: rows.n_unique("group"))
    assert counts == {"dropped: small": 1}
