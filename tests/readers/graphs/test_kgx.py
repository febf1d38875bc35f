import pytest

from tests.helpers.graphs import format_json_lines, read_merge_counts, read_merged_triplets
from tests.helpers.projects import format_tsv

EDGES = [
    {
        "predicate": "biolink:causes",
        "object": "B",
        "relation": "RO:0003303",
        "publications": ["PMID:2", "PMID:1"],
    },
    {"predicate": "biolink:causes", "object": "C", "negated": True},
    {
        "predicate": "biolink:caused_by",
        "object": "D",
        "negated": False,
        "primary_knowledge_source": "infores:x",
    },
    {"predicate": "biolink:related_to", "object": "E", "original_predicate": "remap:ddx"},
    {"predicate": "biolink:related_to", "object": "F"},
    {"predicate": "biolink:causes", "object": "G", "original_predicate": "may_be_caused_by"},
    {"predicate": "biolink:causes", "object": "H", "original_predicate": "NA"},
]


def format_cell(value):
    return "|".join(value) if isinstance(value, list) else str(value)


def format_kgx(file_name, records):
    if file_name.endswith(".jsonl"):
        return format_json_lines(*records)
    columns = list(dict.fromkeys(key for record in records for key in record))
    rows = ([format_cell(record.get(column, "")) for column in columns] for record in records)
    return format_tsv(columns, *rows)


@pytest.mark.parametrize("file_name", ["edges.tsv", "edges.jsonl"])
def test_kgx_edges_apply_negation_provenance_and_original_predicate(make_graph_project, file_name):
    records = [{"id": "e", "category": ["biolink:Association"], "subject": "A", **edge} for edge in EDGES]
    project = make_graph_project({file_name: format_kgx(file_name, records)})
    default_sources = [f"graph/{file_name}"]
    assert read_merged_triplets(project, "sources", "documents") == [
        ("A", "ddx", "E", default_sources, []),
        ("A", "may_cause", "B", default_sources, ["1", "2"]),
        ("A", "may_cause", "G", default_sources, []),
        ("A", "may_cause", "H", default_sources, []),
        ("D", "may_cause", "A", ["infores:x"], []),
    ]
    counts = read_merge_counts(project)
    assert counts["dropped: negated"] == 1
    assert counts["dropped: predicate with no label"] == 1


def test_kgx_edges_keep_their_predicate_when_relations_are_inferred(make_graph_project):
    edges = format_tsv("subject predicate object original_predicate", "A biolink:treats B RO:0002606")
    project = make_graph_project({"edges.tsv": edges}, model={"level": "document"})
    assert read_merged_triplets(project) == [("A", "treats", "B")]


@pytest.mark.parametrize("file_name", ["nodes.tsv", "nodes.jsonl"])
def test_kgx_nodes_resolve_unknown_ids_unless_two_match_one_concept(make_graph_project, file_name):
    nodes = [
        {"id": "M:1", "category": "biolink:Disease", "name": "?", "xref": "MSH:D000001"},
        {"id": "M:2", "category": "biolink:Disease", "name": "Anemia", "xref": ""},
        {"id": "M:3", "category": "biolink:Disease", "name": "kuru", "xref": ""},
        {"id": "M:4", "category": "biolink:Disease", "name": "?", "xref": "D000003"},
    ]
    edges = format_tsv("subject predicate object", "M:1 biolink:causes M:2", "M:3 biolink:causes M:4")
    project = make_graph_project(
        {file_name: format_kgx(file_name, nodes), "edges.tsv": edges},
        lexicon=format_tsv("id term", "D000001 gout", "D000002 anemia", "D000003 kuru"),
    )
    assert read_merged_triplets(project) == [("D000001", "may_cause", "D000002"), ("M:3", "may_cause", "M:4")]
