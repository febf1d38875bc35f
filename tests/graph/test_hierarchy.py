from tests.helpers.projects import format_tsv
from tests.helpers.vocabularies import format_obo, read_parent_edges


def test_hierarchy_table_extends_vocabulary_parents(make_project):
    project = make_project(inputs={"lexicon": "a.obo", "hierarchy": "tree.tsv"})
    ontology = format_obo(
        ("X:1", "gout", "is_a: X:2", "alt_id: X:9"), ("X:2", "arthritis"), ("X:3", "tophus")
    )
    (project.root / "a.obo").write_text(ontology)
    rows = ["Tophus X:9", "X:9 X:2", "X:9 X:1", "X:2 Y:1"]
    (project.root / "tree.tsv").write_text(format_tsv("child parent", *rows))
    assert read_parent_edges(project) == [("X:1", "X:2"), ("X:2", "Y:1"), ("X:3", "X:1")]
