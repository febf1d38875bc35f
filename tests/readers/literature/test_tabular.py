import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook

from tests.helpers.literature import read_document_texts, write_corpus


def encode_parquet(**columns):
    buffer = io.BytesIO()
    pq.write_table(pa.table(columns), buffer)
    return buffer.getvalue()


def encode_workbook(*rows):
    workbook = Workbook()
    for row in rows:
        workbook.active.append(row)
    buffer = io.BytesIO()
    workbook.save(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "make_content"),
    [
        ("a.csv", lambda: 'PMID,Title,Abstract\n7,Gout,"One,\ntwo."\n8,Bare,\n'),
        ("a.tsv", lambda: 'text\tid\ttitle\n"One,\ntwo."\t7\tGout\n\t8\tBare\n'),
        ("a.csv", lambda: "id;title;text;abstract\n7;Gout;two.;One,\n8;Bare;;\n"),
        ("a.xlsx", lambda: encode_workbook(["id", "title", "text"], [7, "Gout", "One,\ntwo."], [8, "Bare"])),
        (
            "a.parquet",
            lambda: encode_parquet(PMID=[7.0, 8.0], title=["Gout", "Bare"], abstract=["One,\ntwo.", None]),
        ),
        (
            "a.parquet",
            lambda: encode_parquet(
                id=[7, 8], title=["Gout", "Bare"], sections=[[{"text": "One,\ntwo."}], []]
            ),
        ),
    ],
)
def test_table_gives_one_document_per_row(make_project, name, make_content):
    assert read_document_texts(write_corpus(make_project, {name: make_content()})) == [
        ("7", "Gout\nOne,\ntwo."),
        ("8", "Bare"),
    ]


def test_table_cell_can_hold_full_text(make_project):
    text = "Gout, again. " * 20_000
    assert read_document_texts(write_corpus(make_project, {"a.csv": f'text\n"{text}x"\n'})) == [
        ("a.csv:2", text + "x")
    ]
