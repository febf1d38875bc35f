import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.literature import format_jsonl, write_corpus
from tests.helpers.projects import read_table_rows


def test_jsonl_ignores_byte_order_marks_blank_lines_and_crlf(make_project):
    project = write_corpus(
        make_project,
        {"a.jsonl": '\ufeff{"id": "a", "text": "One."}\r\n\r\n\ufeff{"id": "b", "text": "Two."}'},
    )
    assert read_table_rows(project, "documents", "doc_id", "text") == [("a", "One."), ("b", "Two.")]


def test_jsonl_line_numbers_continue_across_shards(make_project):
    project = write_corpus(
        make_project,
        {"a.jsonl": format_jsonl(*({"text": f"Text {index}."} for index in range(30))) + "oops"},
        shard_bytes=100,
    )
    with pytest.raises(RemapError, match="line 31"):
        remapcli.build_corpus(project)
