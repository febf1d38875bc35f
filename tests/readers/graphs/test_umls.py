from tests.helpers.graphs import format_mrrel_row, read_merge_counts, read_merged_triplets


def test_mrrel_edge_points_from_second_concept_to_first(make_graph_project):
    mrrel = format_mrrel_row("anemia", "cause_of", "iron") + format_mrrel_row("iron", "due_to", "anemia")
    project = make_graph_project({"MRREL.RRF": mrrel, "MRCONSO.RRF": "not read"})
    assert read_merged_triplets(project, "sources") == [("iron", "may_cause", "anemia", ["SNOMEDCT_US"])]


def test_mrrel_counts_dropped_rows_by_reason(make_graph_project, caplog):
    rows = [
        format_mrrel_row("B", "cause_of", "A"),
        format_mrrel_row("C", "cause_of", "A", suppress="O"),
        format_mrrel_row("D", "cause_of", "A", source="NCI"),
        format_mrrel_row("E", "", "A"),
        format_mrrel_row("F", "finding_site_of", "A"),
        format_mrrel_row("F", "finding_site_of", "A"),
    ]
    project = make_graph_project({"MRREL.RRF": "".join(rows)}, umls={"sources": ["SNOMEDCT_US"]})
    assert read_merged_triplets(project) == [("A", "may_cause", "B")]
    counts = read_merge_counts(project)
    expected = {"suppressed": 1, "other source": 1, "no RELA": 1, "predicate with no label": 2}
    assert {reason: counts[f"dropped: {reason}"] for reason in expected} == expected
    assert "finding_site_of (2)" in caplog.text
