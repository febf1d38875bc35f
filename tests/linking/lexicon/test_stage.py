import gzip

import pytest

from remapcli import RemapError
from tests.helpers.projects import read_table_rows, update_config


def format_atom(cui, text, language="ENG", source="MSH", suppress="N", preferred=False):
    status = "P" if preferred else "S"
    return f"{cui}|{language}|{status}|L1|PF|S1|Y|A1||||{source}|ET|D1|{text}|0|{suppress}|256|\n"


@pytest.fixture
def make_umls_project(make_project):
    def create_project(*atoms):
        project = make_project(inputs={"lexicon": "META"})
        release_directory = project.root / "META"
        release_directory.mkdir()
        (release_directory / "MRCONSO.RRF").write_text("".join(atoms))
        types = [("C1", "T047"), ("C2", "T121"), ("C3", "T109"), ("C3", "T184")]
        type_rows = "".join(f"{cui}|{tui}|B1|Name|AT1||\n" for cui, tui in types)
        (release_directory / "MRSTY.RRF.gz").write_bytes(gzip.compress(type_rows.encode()))
        (release_directory / "MRSAT.RRF").write_text("not read")
        return project

    return create_project


MIXED_ATOMS = [
    format_atom("C1", "podagra", source="NCI"),
    format_atom("C1", "gout", preferred=True),
    format_atom("C1", "goutte", language="FRE"),
    format_atom("C1", "gouty", suppress="O"),
    format_atom("C2", "aspirin"),
    format_atom("C3", "fever"),
]


@pytest.mark.parametrize(
    ("filters", "expected"),
    [
        ({}, ["fever", "gout", "podagra"]),
        ({"languages": ["fre"]}, ["goutte"]),
        ({"suppress": ["N", "O"]}, ["fever", "gout", "gouty", "podagra"]),
        ({"sources": ["NCI"]}, ["podagra"]),
        ({"semantic_types": ["T121"]}, ["aspirin"]),
        ({"semantic_types": ["Chemicals & Drugs"]}, ["aspirin", "fever"]),
        ({"semantic_types": []}, ["aspirin", "fever", "gout", "podagra"]),
    ],
)
def test_umls_filters_select_terms(make_umls_project, filters, expected):
    assert (
        read_table_rows(update_config(make_umls_project(*MIXED_ATOMS).root, umls=filters), "terms", "term")
        == expected
    )


def test_umls_concept_has_preferred_name_and_all_types(make_umls_project):
    concepts = read_table_rows(
        make_umls_project(*MIXED_ATOMS), "concepts", "concept_id", "name", "semantic_types"
    )
    assert concepts == [("C1", "gout", ["T047"]), ("C3", "fever", ["T109", "T184"])]


def test_umls_strings_are_not_parsed_as_quoted_or_null(make_umls_project):
    strings = ['"pink eye', "NA", "null"]
    assert set(
        read_table_rows(make_umls_project(*(format_atom("C1", text) for text in strings)), "terms", "term")
    ) == set(strings)


def test_truncated_umls_row_reports_line_and_field_count(make_umls_project):
    with pytest.raises(RemapError, match=r"MRCONSO.RRF, line 2: expected 18 fields.*found 9"):
        read_table_rows(make_umls_project(format_atom("C1", "gout"), "C1|ENG|S|L1|PF|S1|Y|A1||"), "terms")


def test_empty_lexicon_error_lists_dropped_counts(make_umls_project):
    with pytest.raises(RemapError, match=r"no term is left; 1 dropped: other semantic type"):
        read_table_rows(make_umls_project(format_atom("C2", "aspirin")), "terms")


def test_lexicon_rejects_unknown_semantic_group(make_umls_project):
    with pytest.raises(RemapError, match="CHEM, DISO, GENE"):
        read_table_rows(
            update_config(make_umls_project(*MIXED_ATOMS).root, umls={"semantic_types": ["DISEASE"]}), "terms"
        )
