"""How the ids that the vocabulary readers return are merged and resolved."""

import pytest

from remapcli.linking.identifiers import match_ids
from tests.helpers.projects import format_tsv, read_table_rows
from tests.helpers.vocabularies import (
    format_medic,
    format_obo,
    make_medic_row,
    read_parent_edges,
    resolve_ids,
)

MEDIC_GOUT = format_medic(make_medic_row("MESH:D000001", "gout"))


@pytest.mark.parametrize(
    ("known_id", "spellings", "unrelated_id"),
    [
        ("MESH:D001234", ["MSH:D001234", "MeSH:D001234", "D001234"], "NCI:D001234"),
        ("C0001234", ["UMLS:C0001234", "UMLS_CUI:C0001234"], "MESH:C0001234"),
        ("C001234", ["mesh:C001234"], "NCIT:C001234"),
        ("OMIM:100", ["MIM:100"], "100"),
    ],
)
def test_match_ids_accepts_prefix_variants(known_id, spellings, unrelated_id):
    assert match_ids([*spellings, unrelated_id], [known_id]) == dict.fromkeys(spellings, known_id)


@pytest.mark.parametrize(
    ("file_order", "expected_id", "expected_name"),
    [(["a.obo", "b.tsv"], "DOID:1", "podagra"), (["b.tsv", "a.obo"], "MESH:D000001", "gout")],
)
def test_merged_concept_has_first_vocabulary_id_and_all_terms(
    make_vocabulary_project, file_order, expected_id, expected_name
):
    files = {
        "a.obo": format_obo(
            ("DOID:1", "podagra", "xref: MSH:D000001", "is_a: DOID:2"), ("DOID:2", "arthritis")
        ),
        "b.tsv": MEDIC_GOUT,
    }
    project = make_vocabulary_project({file_name: files[file_name] for file_name in file_order})
    assert set(resolve_ids(project, "DOID:1", "D000001", "gout", "podagra", names=True)) == {expected_id}
    assert dict(read_table_rows(project, "concepts", "concept_id", "name"))[expected_id] == expected_name
    assert read_parent_edges(project) == [(expected_id, "DOID:2")]


def test_shared_xref_merges_only_concept_with_matching_name(make_vocabulary_project):
    medic = format_medic(
        make_medic_row("MESH:D000001", "Gout, Acute"), make_medic_row("MESH:D000002", "Anemia")
    )
    ontology = format_obo(
        ("DOID:1", "saturnine gout", "xref: MSH:D000001"),
        ("DOID:2", "acute gout", "xref: MSH:D000001"),
        ("DOID:3", "chlorosis", "xref: MSH:D000002"),
        ("DOID:4", "favism", "xref: MSH:D000002"),
    )
    project = make_vocabulary_project({"a.tsv": medic, "b.obo": ontology})
    concept_ids = resolve_ids(project, "DOID:1", "DOID:2", "DOID:3", "DOID:4", "D000002")
    assert concept_ids == ["DOID:1", "MESH:D000001", "DOID:3", "DOID:4", "MESH:D000002"]


def test_xref_chain_does_not_merge_concepts_of_one_vocabulary(make_vocabulary_project):
    files = {
        "a.tsv": MEDIC_GOUT,
        "b.tsv": format_medic(make_medic_row("MESH:D000002", "pseudogout")),
        "c.obo": format_obo(("DOID:1", "podagra", "xref: MSH:D000001", "xref: HP:1")),
        "d.obo": format_obo(("HP:1", "chiragra", "xref: MSH:D000002")),
    }
    project = make_vocabulary_project(files)
    assert resolve_ids(project, "D000001", "D000002") == ["MESH:D000001", "MESH:D000002"]
    assert len(read_table_rows(project, "concepts")) == 2


def test_shared_cui_merges_concepts_but_shared_billing_code_does_not(make_vocabulary_project):
    files = {
        "a.obo": format_obo(
            ("DOID:1", "gout", "xref: UMLS_CUI:C0000001"), ("DOID:2", "kuru", "xref: ICD9CM:1")
        ),
        "b.obo": format_obo(
            ("HP:1", "podagra", "xref: UMLS:C0000001"), ("HP:2", "scrapie", "xref: ICD9CM:1")
        ),
    }
    project = make_vocabulary_project(files)
    assert resolve_ids(project, "HP:1", "C0000001", "HP:2", "ICD9CM:1") == ["DOID:1", "DOID:1", "HP:2", None]


def test_two_spellings_of_id_merge_into_one_concept(make_vocabulary_project):
    project = make_vocabulary_project(
        {"a.tsv": format_tsv("id term", "D000001 podagra"), "b.tsv": MEDIC_GOUT}
    )
    assert read_table_rows(project, "concepts", "concept_id") == ["D000001"]


def test_name_on_stop_list_still_resolves(make_project):
    lexicon = format_tsv("id term", "A gout", "B fever")
    project = make_project(lexicon=lexicon, linking={"stop_list": ["fever"]})
    assert resolve_ids(project, "Fever", names=True) == ["B"]
