import pytest

import remapcli
from remapcli import RemapError
from remapcli.readers.graphs.reader import GRAPH_READERS
from tests.helpers.graphs import format_json_lines, format_mrrel_row, read_merged_triplets
from tests.helpers.projects import format_tsv, read_table_rows

VALID_JSON_EDGE = format_json_lines({"subject": "A", "predicate": "biolink:causes", "object": "B"})


@pytest.mark.parametrize("format_name", GRAPH_READERS.import_paths)
def test_graph_reader_is_importable(format_name):
    assert callable(GRAPH_READERS.load_reader(format_name))


def test_unknown_relation_error_names_line_and_allowed_labels(make_project):
    project = make_project(triplets=format_tsv("head relation tail", "A treats B"))
    expected_message = r"line 2: unknown relation 'treats'.*ddx, may_cause, may_be_caused_by, NA"
    with pytest.raises(RemapError, match=expected_message):
        remapcli.merge_triplets(project)


@pytest.mark.parametrize(
    ("file_name", "content", "line_number", "expected_message"),
    [
        ("MRREL.RRF", format_mrrel_row("B", "cause_of", "A") + "C|A1|", 2, "expected 16 fields.*found 2"),
        ("edges.jsonl", VALID_JSON_EDGE + '{"subject": "A', 2, "not a JSON object"),
        ("edges.jsonl", VALID_JSON_EDGE + '{"subject": "A"}', 2, "predicate is missing"),
        (
            "a.tsv",
            format_tsv("subject predicate object", "A may_cause B", "A may_cuase C"),
            3,
            "unknown relation",
        ),
        ("a.tsv", format_tsv("head relation tail", "A may_cause B", "A ddx"), 3, "tail is missing"),
        (
            "a.tsv",
            format_tsv("head relation tail pmid", "A may_cause B 1", "A ddx C 6,703,113"),
            3,
            "formatted",
        ),
        ("a.tsv", format_tsv("1 may_cause A B", "2.0 ddx A C"), 2, "formatted"),
        ("a.tsv", format_tsv("1 may_cause A B", "2 may_cause A"), 2, "PMID, relation, head, tail"),
    ],
)
def test_malformed_graph_row_raises_or_is_skipped(
    make_graph_project, file_name, content, line_number, expected_message
):
    project = make_graph_project({file_name: content})
    with pytest.raises(RemapError, match=f"{file_name}, line {line_number}: .*{expected_message}"):
        read_merged_triplets(project)
    assert read_merged_triplets(remapcli.Project(project.root, skip_bad=True)) == [("A", "may_cause", "B")]
    assert read_table_rows(project, "skipped", "line") == [line_number]
