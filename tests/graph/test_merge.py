import remapcli
from tests.helpers.graphs import read_merge_counts, read_merged_triplets
from tests.helpers.projects import format_lexicon, format_tsv, read_table_rows, update_config


def test_merge_combines_inverse_and_symmetric_edges_and_keeps_sources(make_project):
    project = make_project(lexicon=format_lexicon("aa", "bb"), inputs={"triplets": ["a.tsv", "b.csv"]})
    rows = ["aa may_cause bb one", "cc ddx aa one", "aa ddx aa one", "aa NA bb one"]
    (project.root / "a.tsv").write_text(format_tsv("head relation tail source", *rows))
    (project.root / "b.csv").write_text(
        "head,relation,tail\nbb,May be caused by,aa\naa,DDx,cc\nbb,may_cause,aa\n"
    )
    assert read_merged_triplets(project, "sources") == [
        ("aa", "ddx", "cc", ["b.csv", "one"]),
        ("aa", "may_cause", "bb", ["b.csv", "one"]),
        ("bb", "may_cause", "aa", ["b.csv"]),
    ]
    assert read_merge_counts(project) == {
        "rows": 7,
        "triplets": 3,
        "concepts": 3,
        "concepts unknown to the lexicon": 1,
        "triplets with an unknown concept": 1,
        "merged: duplicate, inverse or symmetric": 2,
        "dropped: self-loop": 1,
        "dropped: NA": 1,
    }


def test_merge_requires_no_other_input(make_project):
    project = make_project(triplets=format_tsv("head relation tail", "B ddx A"))
    assert read_table_rows(project, "triplets", "head", "tail") == [("A", "B")]


def test_merge_drops_triplet_with_wrong_argument_types(make_project):
    project = make_project(
        lexicon=format_tsv("concept_id term semantic_type", "A aspirin drug", "B gout disease"),
        triplets=format_tsv("head relation tail", "A treats B", "B treats A"),
        relations={"treats": {"head_types": ["drug"], "tail_types": ["disease"]}},
    )
    assert read_table_rows(project, "triplets", "head", "tail") == [("A", "B")]


def test_merge_resolves_names_and_id_spellings(make_project):
    project = make_project(
        lexicon=format_tsv("id term", ("MESH:D000001", "iron deficiency"), "C0000002 anemia"),
        triplets=format_tsv(
            "head relation tail",
            "Iron-Deficiency may_cause Anemia",
            "D000001 may_cause UMLS:C0000002",
            "anemia may_cause MSH:D000009",
            "anemia may_cause D000009",
        ),
    )
    assert read_merged_triplets(project) == [
        ("C0000002", "may_cause", "MSH:D000009"),
        ("MESH:D000001", "may_cause", "C0000002"),
    ]


def test_merge_logs_coverage_and_sorts_unknown_concepts_by_degree(make_project, caplog):
    triplets = format_tsv("head relation tail", "gout ddx kuru", "gout ddx Y", "gout ddx Z", "kuru ddx Z")
    project = make_project(lexicon=format_lexicon("gout", "kuru"), triplets=triplets)
    assert read_table_rows(project, "unknown", "concept_id", "edges") == [("Z", 2), ("Y", 1)]
    assert "2 of 4 (50.0%) concepts, and both ends of 1 of 4 (25.0%) triplets" in caplog.text


def test_merge_lists_no_documents_if_any_row_cites_none(make_project):
    rows = ["A ddx B 1|2", "B ddx A PMID:3;2", "A ddx C 4", ("A", "ddx", "C", "")]
    project = make_project(triplets=format_tsv("head relation tail pmids", *rows))
    assert read_table_rows(project, "triplets", "tail", "documents") == [("B", ["1", "2", "3"]), ("C", [])]


def test_merge_strips_pmid_prefix_only_before_digits(make_project):
    citations = "PMID: 1|pubmed:2|pmid_3|pubmed:draft|pubmed-4-5"
    project = make_project(triplets=format_tsv("head relation tail pmids", ("A", "ddx", "B", citations)))
    assert read_table_rows(project, "triplets", "documents") == [
        ["1", "2", "3", "pubmed-4-5", "pubmed:draft"]
    ]


def test_merge_includes_scraped_triplets_with_or_without_tables(make_project):
    root = make_project(lexicon=format_lexicon("gout", "cellulitis"), inputs={"pages": "gout.md"}).root
    (root / "gout.md").write_text("# Gout\n\n## Differential diagnosis\n\n- Cellulitis\n")
    assert read_merged_triplets(remapcli.Project(root)) == [("cellulitis", "ddx", "gout")]

    (root / "a.tsv").write_text(format_tsv("head relation tail pmids", "gout ddx cellulitis 1"))
    [edge] = read_table_rows(update_config(root, inputs={"triplets": "a.tsv"}), "triplets")
    assert len(edge["sources"]) == 2
    assert edge["documents"] == []
