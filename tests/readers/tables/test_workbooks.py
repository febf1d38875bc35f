from datetime import date

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from remapcli import RemapError
from remapcli.readers.tables.reader import has_columns, read_rows
from tests.helpers.tables import REQUIRED_COLUMNS, read_by_batch, read_by_row


def write_workbook(path, *sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for rows in sheets:
        sheet = workbook.create_sheet()
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def test_workbook_is_read_from_only_sheet_with_required_columns(tmp_path):
    sheet = [
        [],
        [None, "My terms"],
        [None, "Term", "CUI", 2024],
        [None, "NA", "007", 1.5],
        [],
        [None, "x", 12],
    ]
    path = write_workbook(tmp_path / "table.xlsx", [["Notes"]], [], sheet)
    assert list(read_rows(path, REQUIRED_COLUMNS)) == [(4, ["007", "NA"]), (6, ["12", "x"])]

    write_workbook(path, sheet, sheet)
    with pytest.raises(RemapError, match="sheets 1 and 2 each have the columns"):
        list(read_rows(path, REQUIRED_COLUMNS))


@pytest.mark.parametrize(
    ("value", "expected_message"),
    [(date(2024, 9, 2), "a date"), (250.1, "trailing zeros"), (1e17, "last digits"), ("#N/A", "error")],
)
def test_workbook_cell_with_lossy_type_is_rejected(tmp_path, value, expected_message):
    path = write_workbook(tmp_path / "table.xlsx", [["cui", "term"], ["A", value]])
    with pytest.raises(RemapError, match=f"line 2: the term .*{expected_message}.*type to text"):
        list(read_rows(path, REQUIRED_COLUMNS))


@pytest.mark.parametrize("file_name", ["table.xlsx", "table.parquet"])
def test_file_that_does_not_match_its_suffix_is_rejected(tmp_path, file_name):
    path = tmp_path / file_name
    path.write_text("cui,term\n")
    with pytest.raises(RemapError, match=r"this is not a .*Save it again"):
        has_columns(path, REQUIRED_COLUMNS)


@pytest.mark.parametrize("read_table", [read_by_row, read_by_batch])
def test_parquet_cells_are_read_as_text(tmp_path, read_table):
    path = tmp_path / "table.parquet"
    terms = pa.array([" a", "b"]).dictionary_encode()
    pq.write_table(pa.table({"x": [0.5, 1], "Term": terms, "CUI": [7, 8]}), path)
    assert read_table(path) == ([(1, ["7", "a", ""]), (2, ["8", "b", ""])], [])

    _, skipped_records = read_table(path, code_columns=["concept_id"])
    _, _, message = skipped_records[0]
    assert "lost leading" in message

    pq.write_table(pa.table({"term": [None, "b"], "cui": [7.0, 8.0], "note": [[], ["c", "d"]]}), path)
    rows, [(_, line_number, message)] = read_table(path)
    assert rows == [(2, ["8", "b", "c|d"])]
    assert line_number == 1
    assert message.startswith("the term is missing")
