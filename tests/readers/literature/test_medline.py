from tests.helpers.literature import format_medline, write_corpus
from tests.helpers.projects import read_table_rows


def test_medline_unwraps_fields_and_uses_labels_as_headings(make_project):
    text = format_medline(
        1, "Lead and \n      gout.", "AB  - AIM: Find the\n      cause. RESULTS: Lead did. It was old."
    )
    text += (
        format_medline(2, "B", "AB  - AIDS: a review.") + "PMID- 3\nBTI - Joints\nOAB - Gicht.\nOABL- ger\n"
    )
    project = write_corpus(make_project, {"a.txt": "\ufeff\r\n" + text.replace("\n", "\r\n")}, shard_bytes=10)
    assert read_table_rows(project, "sentences", "doc_id", "heading", "text") == [
        ("1", "", "Lead and gout."),
        ("1", "AIM", "Find the cause."),
        ("1", "RESULTS", "Lead did."),
        ("1", "RESULTS", "It was old."),
        ("2", "", "B"),
        ("2", "", "AIDS: a review."),
        ("3", "", "Joints"),
    ]
