import pytest

from remapcli import RemapError
from tests.helpers.projects import format_tsv, read_table_rows, update_config
from tests.helpers.vocabularies import (
    format_mrconso_row,
    make_umls_release,
    read_parent_edges,
    resolve_ids,
)

MERGED_CUI_ROW = "C0000007|2020AA|SY|||C0000001|Y|\n"


def format_mrrel_row(cui1, rel, cui2, rela=""):
    return f"{cui1}|A1|AUI|{rel}|{cui2}|A2|AUI|{rela}|R1||MSH|MSH|||N||\n"


def test_umls_gives_hierarchy_retired_ids_and_source_codes(make_vocabulary_project):
    release = make_umls_release(
        format_mrconso_row("C0000001", "gout", code="D000001"),
        format_mrconso_row("C0000001", "gout", "SNOMEDCT_US", "PT", "90"),
        format_mrconso_row("C0000002", "tophaceous gout", term_type="PEP", code="D000001"),
        format_mrconso_row("C0000002", "tophaceous gout", "SNOMEDCT_US", "SY", "90"),
        format_mrconso_row("C0000003", "arthritis", "HPO", "PT", "HP:0000003"),
        MRREL=[
            format_mrrel_row("C0000001", "PAR", "C0000003", "inverse_isa"),
            format_mrrel_row("C0000001", "CHD", "C0000002"),
            format_mrrel_row("C0000003", "PAR", "C0000002", "has_part"),
            format_mrrel_row("C0000003", "RO", "C0000001"),
            format_mrrel_row("C0000003", "PAR", "C0000099"),
        ],
        MRCUI=[MERGED_CUI_ROW, "C0000008|2020AA|RB|||C0000003|Y|\n"],
    )
    project = make_vocabulary_project({"META": release})
    assert read_parent_edges(project) == [("C0000001", "C0000003"), ("C0000002", "C0000001")]
    aliases = ["C0000007", "UMLS_CUI:C0000007", "D000001", "SNOMEDCT_2010_1_31:90"]
    assert set(resolve_ids(project, *aliases)) == {"C0000001"}
    assert resolve_ids(project, "HP:0000003", "C0000008", "MSH:NOCODE") == ["C0000003", None, None]


def test_term_with_retired_cui_joins_its_replacement(make_vocabulary_project):
    release = make_umls_release(format_mrconso_row("C0000001", "gout"), MRCUI=[MERGED_CUI_ROW])
    project = make_vocabulary_project({"META": release, "a.tsv": format_tsv("cui term", "C0000007 podagra")})
    assert read_table_rows(project, "concepts", "concept_id") == ["C0000001"]
    assert resolve_ids(project, "podagra", names=True) == ["C0000001"]


def test_each_input_key_selects_its_rrf_files_from_meta_directory(make_vocabulary_project):
    release = make_umls_release(format_mrconso_row("C0000001", "gout"), MRREL=[], MRSAT=[])
    root = make_vocabulary_project({"META": release}).root
    project = update_config(root, inputs={"triplets": "META", "code_map": "META"})
    expected = {"lexicon": ["MRCONSO", "MRREL", "MRSTY"], "triplets": ["MRREL"], "code_map": ["MRCONSO"]}
    assert {key: [path.stem for path in project.get_input_paths(key)] for key in expected} == expected

    (root / "META" / "MRREL.RRF").unlink()
    with pytest.raises(RemapError, match=r"inputs.triplets needs MRREL.RRF"):
        project.get_input_paths("triplets")
