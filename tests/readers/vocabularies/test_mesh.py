from tests.helpers.projects import format_tsv, read_table_rows
from tests.helpers.vocabularies import read_parent_edges, resolve_ids


def test_mesh_derives_types_and_parents_from_tree_numbers(make_vocabulary_project):
    table = format_tsv(
        ("D000001", "Gout", "Podagra|Chiragra", "C05.1.2|G01.1", ""),
        ("D000002", "Arthropathy", "", "C05", ""),
        ("D000000003", "Colchicine", "", "D03.1", ""),
        ("D000004", "Mania", "", "F03.1", ""),
        ("D000005", "Nurses", "", "M01", "9606"),
    )
    project = make_vocabulary_project({"a.tsv": table})
    assert dict(read_table_rows(project, "concepts", "name", "semantic_types")) == {
        "Gout": ["Disease", "Phenomenon"],
        "Arthropathy": ["Disease"],
        "Colchicine": ["Chemical"],
        "Mania": ["Disease"],
        "Nurses": ["Other"],
    }
    assert resolve_ids(project, "MeSH:D000000003", "podagra", names=True) == ["D000000003", "D000001"]
    assert read_parent_edges(project) == [("D000001", "D000002")]
