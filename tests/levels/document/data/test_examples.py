import pytest

import remapcli
from remapcli import Project, RemapError
from tests.helpers.abstracts import (
    CHEMICAL,
    DEV_ABSTRACTS,
    DISEASE,
    OTHER_CHEMICAL,
    TEST_ABSTRACTS,
    TRAIN_ABSTRACTS,
    format_abstract,
    format_corpus,
    format_graph,
    format_labels,
    write_annotated_project,
    write_document_project,
)


def read_rows(root, table, *columns):
    return [tuple(row[name] for name in columns) for row in remapcli.show(Project(root), table)]


def read_keys_by_split(root):
    keys_by_split = {}
    for split, key in read_rows(root, "examples", "split", "key"):
        keys_by_split.setdefault(split, set()).add(key)
    return keys_by_split


def read_positive_labels(root, split):
    return {
        (row["key"], row["head"], row["relation"], row["tail"])
        for row in remapcli.show(Project(root), "labels")
        if row["split"] == split and row["value"] == 1
    }


def read_cited_keys(root):
    return {key for row in remapcli.show(Project(root), "edges") for key in row["documents"]}


def collect_keys(abstracts):
    return {str(abstract.doc_id) for abstract in abstracts}


def collect_labels(abstracts):
    return {
        (str(abstract.doc_id), f"MESH:{head}", relation, f"MESH:{tail}")
        for abstract in abstracts
        for relation, head, tail in abstract.relations
    }


def test_examples_infer_relations_and_types_from_training_labels(tmp_path):
    extra_abstract = format_abstract(9, [CHEMICAL, DISEASE], [("binds", CHEMICAL, DISEASE)])
    root = write_annotated_project(tmp_path, gold=format_corpus(TEST_ABSTRACTS) + extra_abstract)
    assert read_rows(root, "schema", "relation", "head_types", "tail_types") == [
        ("causes", ["Chemical"], ["Disease"]),
        ("treats", ["Chemical"], ["Disease"]),
    ]
    assert read_keys_by_split(root) == {
        "train": collect_keys(TRAIN_ABSTRACTS),
        "validation": collect_keys(DEV_ABSTRACTS),
    }
    assert read_positive_labels(root, "train") == collect_labels(TRAIN_ABSTRACTS)


@pytest.mark.parametrize("header", ["", "PMID\trelation\thead\ttail\n"])
def test_label_file_covers_unlabelled_documents_of_its_corpus_file_only(tmp_path, header):
    corpus_files = {
        "train.txt": format_corpus(TRAIN_ABSTRACTS, include_relations=False),
        "dev.txt": format_corpus(DEV_ABSTRACTS, include_relations=False),
        "test.txt": format_corpus(TEST_ABSTRACTS, include_relations=False),
        "other.txt": format_abstract(7, [CHEMICAL, DISEASE]),
    }
    root = write_document_project(
        tmp_path,
        corpus=corpus_files,
        labels=header + format_labels(TRAIN_ABSTRACTS[5:]),
        validation=header + format_labels(DEV_ABSTRACTS[5:]),
        gold=header + format_labels(TEST_ABSTRACTS[5:]),
    )
    assert read_keys_by_split(root) == {
        "train": collect_keys(TRAIN_ABSTRACTS),
        "validation": collect_keys(DEV_ABSTRACTS),
    }
    assert read_positive_labels(root, "validation") == collect_labels(DEV_ABSTRACTS[5:])
    assert ("gold", len(TEST_ABSTRACTS)) in read_rows(root, "overview", "dataset", "documents")


def test_examples_drop_duplicates_of_held_out_documents_and_their_edges(tmp_path):
    duplicate = TEST_ABSTRACTS[0]._replace(doc_id=40000)
    root = write_annotated_project(
        tmp_path,
        corpus=format_corpus([*TRAIN_ABSTRACTS, duplicate, TEST_ABSTRACTS[1]]),
        triplets=format_graph([*TRAIN_ABSTRACTS, duplicate]),
    )
    assert read_keys_by_split(root)["train"] == collect_keys(TRAIN_ABSTRACTS)
    assert read_cited_keys(root) == collect_keys(TRAIN_ABSTRACTS)


def test_examples_drop_edges_that_cite_only_held_out_documents(tmp_path):
    citations_by_tail = {"both": "20000|PMID:30000", "trained": "30000|10000", "uncited": ""}
    triplets = "head\trelation\ttail\tpmids\n" + "".join(
        f"{CHEMICAL}\tcauses\t{tail}\t{citations}\n" for tail, citations in citations_by_tail.items()
    )
    root = write_annotated_project(tmp_path, triplets=triplets)
    assert sorted(read_rows(root, "edges", "tail", "documents")) == [("trained", ["10000"]), ("uncited", [])]


def test_examples_sample_validation_documents_and_hide_their_edges(tmp_path):
    root = write_document_project(
        tmp_path, corpus=format_corpus(TRAIN_ABSTRACTS), triplets=format_graph(TRAIN_ABSTRACTS)
    )
    keys = read_keys_by_split(root)
    assert keys["train"] | keys["validation"] == collect_keys(TRAIN_ABSTRACTS)
    assert 3 <= len(keys["validation"]) == len(TRAIN_ABSTRACTS) - len(keys["train"]) <= 20
    assert read_cited_keys(root) == keys["train"]


def test_distant_labels_apply_only_to_cited_documents(tmp_path):
    uncited_abstract = format_abstract(7, ["Again,", *TRAIN_ABSTRACTS[0].segments])
    root = write_document_project(
        tmp_path,
        corpus=format_corpus(TRAIN_ABSTRACTS, include_relations=False) + uncited_abstract,
        triplets=format_graph(TRAIN_ABSTRACTS),
    )
    labels = read_positive_labels(root, "train") | read_positive_labels(root, "validation")
    assert labels == collect_labels(TRAIN_ABSTRACTS)


def test_distant_label_of_uncited_edge_is_unknown_without_shared_sentence(tmp_path):
    corpus = format_abstract(1, [CHEMICAL, "and", DISEASE, "met."])
    corpus += format_abstract(2, [CHEMICAL, "came first.", "Then", DISEASE, "and", OTHER_CHEMICAL, "met."])
    triplets = f"head\trelation\ttail\n{CHEMICAL}\tcauses\t{DISEASE}\n{OTHER_CHEMICAL}\tcauses\t{DISEASE}\n"
    root = write_document_project(
        tmp_path, corpus=corpus, triplets=triplets, validation=format_corpus(DEV_ABSTRACTS)
    )
    rows = read_rows(root, "labels", "split", "key", "head", "value")
    assert {(key, head, value) for split, key, head, value in rows if split == "train"} == {
        ("1", f"MESH:{CHEMICAL}", 1),
        ("2", f"MESH:{CHEMICAL}", None),
        ("2", f"MESH:{OTHER_CHEMICAL}", 1),
    }


def test_reviews_update_labels_and_edges(tmp_path):
    relation, head, tail = TRAIN_ABSTRACTS[0].relations[0]
    reviews = f"head\trelation\ttail\tverdict\n{head}\t{relation}\t{tail}\treject\n"
    reviews += f"Z\tcauses\t{DISEASE}\taccept\n"
    corpus_files = {
        "train.txt": format_corpus(TRAIN_ABSTRACTS),
        "other.txt": format_abstract(7, [("zol", "Chemical", "Z"), "induces", DISEASE]),
    }
    root = write_annotated_project(tmp_path, corpus=corpus_files, reviews={"reviews.tsv": reviews})
    labels = read_rows(root, "labels", "key", "head", "relation", "tail", "value")
    assert ("7", "Z", "causes", f"MESH:{DISEASE}", 1) in labels
    assert ("10000", f"MESH:{head}", relation, f"MESH:{tail}", 0) in labels
    assert ("7", "train") in read_rows(root, "examples", "key", "split")
    edges = read_rows(root, "edges", "head", "relation", "tail")
    assert ("Z", "causes", f"MESH:{DISEASE}") in edges
    assert (f"MESH:{head}", relation, f"MESH:{tail}") not in edges


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"gold": f"10000\tcuases\t{CHEMICAL}\t{DISEASE}\n"}, r"gold.txt, line 1: unknown relation 'cuases'"),
        ({"labels": f"5\tcauses\t{CHEMICAL}\t{DISEASE}\n"}, "not in the corpus, such as '5'"),
        ({"labels": f"1.0E+04\tcauses\t{CHEMICAL}\t{DISEASE}\n"}, "formatted as a number"),
        (
            {"labels": f"#N/A\tcauses\t{CHEMICAL}\t{DISEASE}\n" + format_labels(TRAIN_ABSTRACTS)},
            "labels.txt, line 1",
        ),
        ({"gold": format_corpus(TEST_ABSTRACTS, include_relations=False)}, "contains no labels"),
        (
            {"gold": format_corpus(TRAIN_ABSTRACTS), "triplets": "head\trelation\ttail\na\tcauses\tb\n"},
            "too few labels",
        ),
        ({"corpus": format_abstract(1, [CHEMICAL] * 10_001)}, "line 1: '1' has 10,001 mentions"),
        ({"corpus": format_abstract(1, ["No mention."])}, "no linked mention"),
    ],
)
def test_build_bags_reports_invalid_input(tmp_path, inputs, message):
    with pytest.raises(RemapError, match=message):
        remapcli.build_bags(Project(write_annotated_project(tmp_path, **inputs)))


def test_build_bags_rejects_misspelled_declared_relation_before_any_stage(tmp_path):
    root = write_annotated_project(
        tmp_path, gold=f"1\tcuases\t{CHEMICAL}\t{DISEASE}\n", relations={"causes": {}, "treats": {}}
    )
    with pytest.raises(RemapError, match="cuases"):
        remapcli.build_bags(Project(root))
    assert not (root / "artifacts" / "corpus").exists()
