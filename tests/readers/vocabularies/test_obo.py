import gzip

import pytest

from tests.helpers.projects import read_table_rows
from tests.helpers.vocabularies import (
    format_obo,
    read_parent_edges,
    resolve_ids,
)


def make_obsolete_term(concept_id, *replacement_ids):
    replacement_lines = (f"replaced_by: {replacement_id}" for replacement_id in replacement_ids)
    return concept_id, "obsolete dropsy", "is_obsolete: true", *replacement_lines


def test_obo_keeps_only_exact_synonyms(make_vocabulary_project):
    synonyms = [
        'synonym: "podagra" EXACT layperson [PMID:1]',
        'exact_synonym: "chiragra" []',
        'synonym: "arthritis" BROAD [] ! not EXACT',
        'synonym: "tophus" []',
        'synonym: "rheumatism" EXACT obsolete_synonym []',
    ]
    ontology = format_obo(("DOID:1", "gout", *synonyms)) + "\n[Typedef]\nid: part_of\nname: part of\n"
    project = make_vocabulary_project({"a.obo": ontology})
    assert set(read_table_rows(project, "terms", "term")) == {"gout", "podagra", "chiragra"}
    assert read_table_rows(project, "concepts", "concept_id", "name", "semantic_types") == [
        ("DOID:1", "gout", ["Disease"])
    ]


@pytest.mark.parametrize(
    ("raw_name", "expected_name"),
    [
        ("gout ! a comment", "gout"),
        ('gout {source="X:1"} ! both', "gout"),
        (r"gout\, type\W1\: acute \! severe", "gout, type 1: acute ! severe"),
        ("ethyl {[2-amino]oxy}", "ethyl {[2-amino]oxy}"),
        ("acute \\\n  gout", "acute gout"),
    ],
)
def test_obo_parses_escapes_comments_and_modifiers(make_vocabulary_project, raw_name, expected_name):
    project = make_vocabulary_project({"a.obo": format_obo(("X:1", raw_name))})
    assert read_table_rows(project, "concepts", "name") == [expected_name]


def test_obo_strips_id_trailers_and_ignores_non_equivalent_xrefs(make_vocabulary_project):
    lines = [
        r'synonym: "the \"king\" malady" EXACT []',
        'is_a: X:2 {source="Y:1"} ! arthritis',
        r'xref: ICD10:M10\,0 "Gout"',
        'xref: OMIM:1 {source="MONDO:relatedTo"}',
        'xref: OMIM:2 {source="MONDO:GARD", source="MONDO:equivalentTo"}',
    ]
    project = make_vocabulary_project({"a.obo": format_obo(("X:1", "gout", *lines), ("X:2", "arthritis"))})
    assert 'the "king" malady' in read_table_rows(project, "terms", "term")
    assert resolve_ids(project, "ICD10:M10,0", "OMIM:1", "OMIM:2") == ["X:1", None, "X:1"]
    assert read_parent_edges(project) == [("X:1", "X:2")]


def test_obo_resolves_obsolete_id_to_its_only_active_replacement(make_vocabulary_project):
    ontology = format_obo(
        ("X:1", "edema", "alt_id: X:9"),
        ("X:2", "ascites"),
        make_obsolete_term("X:3", "X:4"),
        make_obsolete_term("X:4", "X:1"),
        make_obsolete_term("X:5", "X:1", "X:2"),
        make_obsolete_term("X:6", "X:6"),
        make_obsolete_term("X:7"),
    )
    project = make_vocabulary_project({"a.obo": ontology})
    assert read_table_rows(project, "concepts", "concept_id") == ["X:1", "X:2"]
    assert resolve_ids(project, "X:9", "X:3", "X:4") == ["X:1"] * 3
    assert resolve_ids(project, "X:5", "X:6", "X:7") == [None] * 3


def test_obo_accepts_gzip_with_byte_order_mark_and_crlf(make_project):
    project = make_project(inputs={"lexicon": "a.obo.gz"})
    content = format_obo(("X:1", "gout")).replace("\n", "\r\n").encode("utf-8-sig")
    (project.root / "a.obo.gz").write_bytes(gzip.compress(content))
    assert read_table_rows(project, "concepts", "concept_id", "name") == [("X:1", "gout")]
