import pytest

import remapcli
from remapcli import Project
from tests.helpers.predictions import predict_edges, select_pair_edges
from tests.helpers.projects import append_text, format_tsv


def test_negated_and_retracted_sentences_do_not_support_edges(trained_directory):
    corpus_directory = trained_directory / "corpus"
    (corpus_directory / "a.txt").write_text(
        "Gout does not cause tremor in adults. Gout does not cause jaundice in adults."
    )
    (corpus_directory / "b.txt").write_text("Gout brings on tremor in some adults.")
    (corpus_directory / "c.nbib").write_text(
        "PMID- 7\nTI  - Gout causes tremor in every adult.\nPT  - Retracted Publication\n"
    )
    edges = predict_edges(trained_directory)
    assert select_pair_edges(edges, "gout", "jaundice") == []
    edge = select_pair_edges(edges, "gout", "tremor")[0]
    assert edge["documents"] == 1
    assert [sentence["doc_id"] for sentence in edge["evidence"]] == ["corpus/b.txt"]
    explanation = remapcli.explain(Project(trained_directory), "gout", "tremor")
    assert [sentence["negated"] for sentence in explanation.sentences] == [False, True]


@pytest.mark.parametrize(
    ("text", "expected_relations"),
    [
        ("Gout is a cause of tremor in adults.", {"ddx", "may_cause"}),
        ("Gout is a major tremor risk factor.", {"ddx", "may_cause"}),
        ("The first sign of gout is a fine tremor.", {"ddx", "may_cause"}),
        ("In men with gout, mild tremor is common.", {"ddx", "may_cause"}),
        ("Gout, with its tremor, is seen in adults.", {"ddx", "may_cause"}),
        ("We saw gout (severe), fever, and mild tremor.", {"ddx"}),
        ("Gout (GT) is a rare, inherited tremor characterized by pain.", set()),
        ("Gout is the most common type of tremor.", set()),
        ("Gout, also known as tremor, is common.", set()),
        ("Old gout tremors are one cause of tremor.", set()),
    ],
)
def test_filters_drop_enumerations_subtypes_and_synonyms(trained_directory, text, expected_relations):
    append_text(trained_directory / "lexicon.tsv", format_tsv(("EX:gout", "old gout tremor", "T047", "0")))
    (trained_directory / "corpus/a.txt").write_text(text)
    edges = select_pair_edges(predict_edges(trained_directory), "gout", "tremor")
    assert {edge["relation"] for edge in edges} == expected_relations
