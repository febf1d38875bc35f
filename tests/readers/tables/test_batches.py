from functools import partial
from unittest.mock import patch

from hypothesis import given
from hypothesis import strategies as st

from remapcli.readers.io.text import read_blocks
from tests.helpers.tables import read_by_batch, read_by_row

REGULAR_CELLS = ["a", "b", "é", " c ", "", '"d"', '"e,\t""f"""']
ALL_CELLS = [*REGULAR_CELLS, '"g\nh"', '"', ' "i"', 'j"', "# k", "#", "\0", "\udce9"]
ROW_STRATEGY = st.one_of(
    st.lists(st.sampled_from(REGULAR_CELLS), min_size=3, max_size=3),
    st.lists(st.sampled_from(ALL_CELLS), min_size=3, max_size=3),
    st.lists(st.sampled_from(ALL_CELLS), max_size=4),
    st.just(["\ufeffx", "CUI", "Term"]),
)


@given(
    rows=st.lists(ROW_STRATEGY),
    delimiter=st.sampled_from(",\t|"),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    block_size=st.integers(1, 40),
)
def test_read_batches_matches_row_reader_in_rows_and_errors(
    tmp_path_factory, rows, delimiter, newline, block_size
):
    path = tmp_path_factory.getbasetemp() / "random.csv"
    text = newline.join(delimiter.join(cells) for cells in [["# title"], ["x", "cui", "term"], *rows])
    path.write_bytes(text.encode(errors="surrogateescape"))
    with patch("remapcli.readers.tables.delimited.read_blocks", partial(read_blocks, size=block_size)):
        assert read_by_batch(path, may_be_blank=["term"]) == read_by_row(path, may_be_blank=["term"])


def test_read_batches_bypasses_row_reader_for_well_formed_blocks(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text('cui,term\r\n1,"a, b"\r\n2,NA\r\n')
    with patch("remapcli.readers.tables.batches.split_rows", side_effect=AssertionError):
        assert read_by_batch(path) == ([(2, ["1", "a, b", ""]), (3, ["2", "NA", ""])], [])
