import pytest

from tests.helpers.projects import format_tsv, read_table_rows
from tests.helpers.vocabularies import (
    format_ctd_genes,
    format_medic,
    make_medic_row,
    read_parent_edges,
    resolve_ids,
)

GENE_INFO_COLUMNS = (
    "tax_id GeneID Symbol LocusTag Synonyms dbXrefs chromosome map_location description type_of_gene "
    "Symbol_from_nomenclature_authority Full_name_from_nomenclature_authority Nomenclature_status "
    "Other_designations Modification_date Feature_type"
)


def format_gene_info_row(
    gene_id,
    symbol,
    synonyms="-",
    xrefs="-",
    description="-",
    gene_type="protein-coding",
    official_symbol="-",
    other_designations="-",
):
    identity_cells = ("9606", gene_id, symbol, "-", synonyms, xrefs, "1", "-", description, gene_type)
    return format_tsv((*identity_cells, official_symbol, "-", "-", other_designations, "20240101", "-"))


def test_medic_gives_names_synonyms_xrefs_and_parents(make_vocabulary_project):
    medic = format_medic(
        make_medic_row("MESH:D000001", "Gout", "OMIM:100|DO:DOID:7", "MESH:D000002", "Podagra|Chiragra"),
        make_medic_row("MESH:D000002", "Arthritis"),
    )
    project = make_vocabulary_project({"a.tsv": medic})
    assert read_table_rows(project, "concepts", "name", "semantic_types") == [
        ("Gout", ["Disease"]),
        ("Arthritis", ["Disease"]),
    ]
    assert set(resolve_ids(project, "MIM:100", "DOID:7", "D000001", "chiragra", names=True)) == {
        "MESH:D000001"
    }
    assert resolve_ids(project, "chiragra") == [None]
    assert read_parent_edges(project) == [("MESH:D000001", "MESH:D000002")]


@pytest.mark.parametrize(
    ("columns", "cells"),
    [
        (("Synonyms", "DrugBankIDs"), ("Acetylsalicylic Acid|Acylpyrin", "DB1")),
        (("MESHSynonyms", "CTDCuratedSynonyms"), ("Acetylsalicylic Acid", "Acylpyrin")),
    ],
)
def test_ctd_chemicals_accept_old_and_new_synonym_columns(make_vocabulary_project, columns, cells):
    table = "# Fields:\n" + format_tsv(
        ("# ChemicalName", "ChemicalID", "CasRN", "ParentIDs", *columns),
        "#",
        ("Aspirin", "MESH:D000001", "50-78-2", "MESH:D000002", *cells),
        ("Salicylates", "MESH:D000002", "", "", "", ""),
    )
    project = make_vocabulary_project({"a.csv": table.replace("\t", ",")})
    assert read_table_rows(project, "concepts", "semantic_types") == [["Chemical"]] * 2
    queries = ["D000001", "acetylsalicylic acid", "acylpyrin"]
    assert set(resolve_ids(project, *queries, names=True)) == {"MESH:D000001"}
    assert read_parent_edges(project) == [("MESH:D000001", "MESH:D000002")]


def test_ctd_genes_use_bare_ids_with_prefixed_and_alternative_aliases(make_vocabulary_project):
    genes = format_ctd_genes(
        ("TP53", "tumor protein p53", "7157", "22059|596", "LFS1"), ("BCL2", "", "596", "", "")
    )
    project = make_vocabulary_project({"a.tsv": genes})
    assert read_table_rows(project, "concepts", "concept_id", "name", "semantic_types") == [
        ("596", "BCL2", ["Gene"]),
        ("7157", "TP53", ["Gene"]),
    ]
    queries = ["NCBIGene:7157", "22059", "ncbigene:22059", "LFS1", "tumor protein p53"]
    assert set(resolve_ids(project, *queries, names=True)) == {"7157"}
    assert resolve_ids(project, "596", "NCBIGene:596") == ["596", "596"]


@pytest.mark.parametrize(
    "header", [format_tsv("#" + GENE_INFO_COLUMNS), f"#Format: {GENE_INFO_COLUMNS} (tab-separated)\n", ""]
)
def test_gene_info_drops_non_genes_and_placeholder_names(make_vocabulary_project, header):
    rows = [
        format_gene_info_row(
            "7157",
            "TP53",
            synonyms="P53|LFS1",
            xrefs="MIM:191170|HGNC:HGNC:11998",
            description="tumor protein p53",
            other_designations="antigen X",
        ),
        format_gene_info_row("4513", "COX2", official_symbol="MT-CO2"),
        format_gene_info_row(
            "100001",
            "LOC100001",
            description="uncharacterized LOC100001",
            other_designations="hypothetical protein",
        ),
        format_gene_info_row("100002", "NEWENTRY", description="Record to support submission"),
        format_gene_info_row("100003", "LOC100003", description="an enhancer", gene_type="biological-region"),
        format_gene_info_row("100004", "GOUT9", description="gout", gene_type="unknown"),
    ]
    project = make_vocabulary_project({"a.info": header + "".join(rows)})
    expected_names = {"7157": "TP53", "4513": "MT-CO2", "100001": "LOC100001"}
    expected_synonyms = {"P53", "LFS1", "tumor protein p53", "antigen X", "COX2"}
    assert dict(read_table_rows(project, "concepts", "concept_id", "name")) == expected_names
    assert set(read_table_rows(project, "terms", "term")) == {*expected_names.values(), *expected_synonyms}
    assert resolve_ids(project, "NCBIGene:7157", "HGNC:11998", "OMIM:191170") == ["7157", "7157", None]


def test_ctd_alternative_gene_id_merges_ortholog(make_vocabulary_project):
    files = {
        "a.tsv": format_ctd_genes(("TP53", "", "7157", "22059", "")),
        "b.info": format_gene_info_row("22059", "Trp53"),
    }
    project = make_vocabulary_project(files)
    assert resolve_ids(project, "Trp53", "22059", "NCBIGene:22059", names=True) == ["7157"] * 3


def test_shared_gene_symbol_resolves_to_lower_gene_id(make_vocabulary_project):
    gene_info = format_gene_info_row("16193", "Il6") + format_gene_info_row("3569", "IL6")
    project = make_vocabulary_project({"a.info": gene_info})
    assert resolve_ids(project, "IL6", names=True) == ["3569"]
