import csv
import json

import networkx as nx
import pyarrow.parquet as pq
import pytest
import yaml

import remapcli
from remapcli import Project, RemapError
from tests.helpers.projects import append_text, format_tsv, read_table_rows, update_config

UNSAFE_SENTENCE = '=HYPERLINK("x") says that gout |\tcauses\x0b\x1b tremor & <b>more</b>'


@pytest.fixture
def trained_project(trained_directory):
    """A trained project whose corpus contains `UNSAFE_SENTENCE`."""
    document = {"id": "31415926", "text": UNSAFE_SENTENCE}
    append_text(trained_directory / "corpus/pages.jsonl", json.dumps(document) + "\n")
    return Project(trained_directory)


def export_all_edges(project, output=None, **options):
    return remapcli.export(project, output, min_probability=0, **options)


def predict_triplets(project):
    edges = remapcli.predict(project, min_probability=0).to_pylist()
    return [(edge["head"], edge["relation"], edge["tail"]) for edge in edges]


def read_csv_rows(path, **options):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file, **options))


def list_evidence_texts(edges):
    return [[sentence["text"] for sentence in edge["evidence"]] for edge in edges]


def test_export_parquet_and_jsonl_keep_all_evidence(trained_project):
    predicted_edges = remapcli.predict(trained_project, min_probability=0).to_pylist()
    expected_edges = [edge | {"origin": "predicted"} for edge in predicted_edges]
    assert pq.read_table(export_all_edges(trained_project, "out.parquet")).to_pylist() == expected_edges
    jsonl_path = export_all_edges(trained_project, format="jsonl")
    jsonl_edges = list(map(json.loads, jsonl_path.read_bytes().splitlines()))
    assert list_evidence_texts(jsonl_edges) == list_evidence_texts(expected_edges)
    assert UNSAFE_SENTENCE in [edge["evidence"][0]["text"] for edge in jsonl_edges]


def test_export_tsv_writes_one_line_per_edge_and_escapes_formulas(trained_project):
    path = export_all_edges(trained_project)
    rows = read_csv_rows(path, delimiter="\t")
    assert [(row["head"], row["relation"], row["tail"]) for row in rows] == predict_triplets(trained_project)
    assert len(path.read_text().splitlines()) == len(rows) + 1
    expected_sentence = '\'=HYPERLINK("x") says that gout | causes tremor & <b>more</b>'
    assert expected_sentence in [row["sentence"] for row in rows]


def test_export_kgx_uses_biolink_terms_and_round_trips(trained_project, make_project):
    output_directory = export_all_edges(trained_project, format="kgx")
    edges = read_csv_rows(output_directory / "edges.tsv", delimiter="\t", quoting=csv.QUOTE_NONE)
    nodes = read_csv_rows(output_directory / "nodes.tsv", delimiter="\t", quoting=csv.QUOTE_NONE)
    assert {
        (edge["original_predicate"], edge["predicate"], edge["knowledge_level"], edge["agent_type"])
        for edge in edges
    } == {
        ("may_cause", "biolink:causes", "prediction", "computational_model"),
        ("ddx", "biolink:associated_with", "prediction", "computational_model"),
    }
    endpoint_ids = {edge[column] for edge in edges for column in ("subject", "object")}
    assert {node["id"] for node in nodes} == endpoint_ids
    assert {node["category"] for node in nodes} == {"biolink:Disease", "biolink:PhenotypicFeature"}
    assert len({edge["id"] for edge in edges}) == len(edges)
    assert "PMID:31415926" in {edge["publications"] for edge in edges}
    importing_project = make_project(inputs={"triplets": str(output_directory)})
    imported_triplets = read_table_rows(importing_project, "triplets", "head", "relation", "tail")
    assert imported_triplets == sorted(predict_triplets(trained_project))


def test_export_kgx_uses_configured_biolink_predicates(trained_project):
    project = update_config(trained_project.root, predicates={"biolink:contributes_to": "may_cause"})
    edges_path = export_all_edges(project, format="kgx") / "edges.tsv"
    assert "\tbiolink:contributes_to\t" in edges_path.read_text()


def test_export_graphml_includes_known_graph(trained_project):
    graph = nx.read_graphml(export_all_edges(trained_project, "g.graphml", with_graph=True))
    origin_by_triplet = {
        (head, attributes["relation"], tail): attributes["origin"]
        for head, tail, attributes in graph.edges(data=True)
    }
    known_triplets = read_table_rows(trained_project, "triplets", "head", "relation", "tail")
    expected_origins = dict.fromkeys(known_triplets, "known")
    expected_origins |= dict.fromkeys(predict_triplets(trained_project), "predicted")
    assert origin_by_triplet == expected_origins
    assert graph.nodes["EX:gout"]["name"].lower() == "gout"


def test_export_neo4j_relationships_reference_exported_nodes(trained_project):
    output_directory = export_all_edges(trained_project, format="neo4j")
    nodes = read_csv_rows(output_directory / "nodes.csv")
    edges = read_csv_rows(output_directory / "relationships.csv")
    triplets = [(edge[":START_ID"], edge[":TYPE"], edge[":END_ID"]) for edge in edges]
    assert triplets == predict_triplets(trained_project)
    endpoint_ids = {edge[column] for edge in edges for column in (":START_ID", ":END_ID")}
    assert {node["id:ID"] for node in nodes} == endpoint_ids
    assert all(0 <= float(edge["probability:float"]) <= 1 for edge in edges)


def test_export_dgl_writes_symmetric_edges_in_both_directions(trained_project):
    output_directory = export_all_edges(trained_project, format="dgl")
    nodes = read_csv_rows(output_directory / "nodes.tsv", delimiter="\t")
    concept_id_by_node = {node["node"]: node["concept_id"] for node in nodes}
    metadata = yaml.safe_load((output_directory / "meta.yaml").read_text())
    node_rows = read_csv_rows(output_directory / metadata["node_data"][0]["file_name"])
    assert [row["node_id"] for row in node_rows] == list(concept_id_by_node)

    exported_triplets = set()
    for edge_file in metadata["edge_data"]:
        _, relation, _ = edge_file["etype"]
        for row in read_csv_rows(output_directory / edge_file["file_name"]):
            exported_triplets.add(
                (concept_id_by_node[row["src_id"]], relation, concept_id_by_node[row["dst_id"]])
            )
    triplets = predict_triplets(trained_project)
    reversed_triplets = [(tail, relation, head) for head, relation, tail in triplets if relation == "ddx"]
    assert exported_triplets == {*triplets, *reversed_triplets}


def test_export_and_report_reject_existing_output_file(trained_project):
    existing_path = trained_project.root / "triplets.tsv"
    original_text = existing_path.read_text()
    with pytest.raises(RemapError, match="already exists"):
        export_all_edges(trained_project, "triplets.tsv")
    with pytest.raises(RemapError, match="is no report"):
        remapcli.report(trained_project, "triplets.tsv")
    assert existing_path.read_text() == original_text


def test_export_overwrites_only_its_own_files_and_only_on_request(trained_project):
    output_directory = export_all_edges(trained_project, format="kgx")
    (output_directory / "unrelated.tsv").write_text(format_tsv("a b"))
    with pytest.raises(RemapError, match="already exists"):
        export_all_edges(trained_project, format="kgx")
    export_all_edges(trained_project, format="kgx", overwrite=True)
    file_names = {path.name for path in output_directory.parent.glob("**/*")}
    assert file_names == {"kgx", "edges.tsv", "nodes.tsv", "unrelated.tsv"}
