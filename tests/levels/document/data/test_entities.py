import remapcli
from remapcli import Project
from tests.helpers.abstracts import CHEMICAL, DISEASE, OTHER_DISEASE, format_abstract, write_document_project


def read_mentions(root, *columns):
    return [tuple(row[name] for name in columns) for row in remapcli.show(Project(root), "mentions")]


def test_entities_keep_annotations_with_several_ids_or_none(tmp_path):
    segments = [
        ("mice", "Species", "10090"),
        ("UST", "Gene", "10090"),
        ("x", "Chemical", "-1"),
        "no",
        ("renal and liver harm", "Disease", f"{DISEASE}|{OTHER_DISEASE}"),
    ]
    root = write_document_project(tmp_path, corpus=format_abstract(1, segments))
    assert read_mentions(root, "text", "concept_id", "negated") == [
        ("mice", "NCBITaxon:10090", False),
        ("UST", "10090", False),
        ("x", None, False),
        ("renal and liver harm", DISEASE, True),
        ("renal and liver harm", OTHER_DISEASE, True),
    ]


def test_entities_link_only_documents_without_annotations(tmp_path):
    lexicon = "concept_id\tterm\tsemantic_types\nMESH:D100000\tbaol\tChemical\nG\tgout\tDisease\n"
    lexicon += "H\tacute gout\tDisease\n"
    corpus = format_abstract(1, [CHEMICAL, "and gout."]) + format_abstract(2, ["Then baol and acute gout."])
    root = write_document_project(tmp_path, corpus=corpus, lexicon={"lexicon.tsv": lexicon})
    assert read_mentions(root, "doc_id", "concept_id", "type") == [
        ("1", "MESH:D100000", "Chemical"),
        ("2", "MESH:D100000", "Chemical"),
        ("2", "H", "Disease"),
    ]
