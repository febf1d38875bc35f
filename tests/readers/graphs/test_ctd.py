from tests.helpers.graphs import read_merge_counts, read_merged_triplets
from tests.helpers.projects import format_tsv, read_table_rows


def format_ctd_export(columns, *rows):
    return "# An export\n#\n# Fields:\n# " + format_tsv(columns, "#", *rows)


def test_ctd_associations_require_direct_evidence(make_graph_project):
    files = {
        "chemicals.tsv": format_ctd_export(
            "ChemicalName ChemicalID DiseaseName DiseaseID DirectEvidence PubMedIDs",
            "lead D000001 gout MESH:D000002 marker/mechanism|therapeutic 1|2",
            ("lead", "D000001", "kuru", "MESH:D000003", "", "3"),
        ),
        "genes.csv": format_ctd_export(
            "GeneSymbol GeneID DiseaseName DiseaseID DirectEvidence PubMedIDs",
            "ABC 10 gout MESH:D000002 marker/mechanism 4",
        ).replace("\t", ","),
    }
    relations = {"may_cause": {}, "treats": {}, "gene_disease:marker/mechanism": {}}
    project = make_graph_project(files, relations=relations)
    assert read_merged_triplets(project, "documents") == [
        ("10", "gene_disease:marker/mechanism", "MESH:D000002", ["4"]),
        ("MESH:D000001", "may_cause", "MESH:D000002", ["1", "2"]),
        ("MESH:D000001", "treats", "MESH:D000002", ["1", "2"]),
    ]
    assert read_merge_counts(project)["dropped: inferred, not curated"] == 1


def test_ctd_interactions_give_edge_for_each_action_unless_nested(make_graph_project):
    interactions = [
        ("1", "lead binds to and raises A", "affects^binding|increases^phosphorylation"),
        ("2", "lead inhibits the reaction [tin binds to B]", "affects^binding|decreases^reaction"),
        ("3", "[lead binds to C] which raises D", "affects^binding"),
        ("4", "lead raises the secretion of E", "increases^secretion"),
        ("5", "lead moves F", "increases^localization"),
    ]
    table = format_ctd_export(
        "ChemicalID GeneID Interaction InteractionActions PubMedIDs",
        *(("D000001", *row, "9") for row in interactions),
    )
    expected = [
        ("chem_gene:affects^binding", "1"),
        ("chem_gene:increases^metabolic_processing", "1"),
        ("chem_gene:increases^transport", "4"),
    ]
    project = make_graph_project({"ixns.tsv": table}, relations={relation: {} for relation, _ in expected})
    assert read_table_rows(project, "triplets", "relation", "tail") == expected
    assert read_merge_counts(project)["dropped: nested interaction"] == 2


def test_bc5cdr_and_chemdisgene_edges_merge(make_graph_project):
    files = {
        "a.tsv": format_tsv("ChemicalID DiseaseID PubMedIDs", "D000001 D000002 11"),
        "b.tsv": format_tsv(
            "12 chem_disease:marker/mechanism MESH:D000001 MESH:D000002",
            "13 chem_gene:affects^binding D000001 7",
        ),
    }
    project = make_graph_project(files, relations={"CID": {}})
    assert read_merged_triplets(project, "documents") == [("D000001", "CID", "D000002", ["11", "12"])]


def test_chemdisgene_format_accepts_spreadsheet_export(make_graph_project):
    content = '\ufeffOur edges;;;\r\n;;;\r\n"11";"may_cause";"A";"B; acute"\r\n'
    project = make_graph_project({"a.csv": content})
    assert read_merged_triplets(project, "documents") == [("A", "may_cause", "B; acute", ["11"])]
