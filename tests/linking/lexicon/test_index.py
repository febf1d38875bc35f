import pytest

from remapcli.levels import create_pipeline
from tests.helpers.projects import format_tsv, read_table_rows
from tests.linking.helpers import list_mentions


@pytest.mark.parametrize(
    ("term", "text"),
    [
        ("hives", "a hive of bees"),
        ("AIDS", "hearing aids, first aid"),
        ("Down syndrome|Down's", "it went down"),
        ("Graves disease", "a grave disease, a grave injury"),
        ("seizure|fit", "the data fit"),
        ("lead", "This may lead to harm."),
        ("CHARGE syndrome|CHARGE", "free of charge"),
        ("carpal tunnel syndrome|CT", "A CT of carpal bones."),
        ("Pain, Abdominal", "fever, pain, abdominal swelling"),
        ("pneumonia", "S. pneumoniae"),
        ("breast cancer", "breast tumor"),
        ("Disease|malady", "a disease or malady"),
    ],
)
def test_index_excludes_ordinary_words(term, text):
    assert list_mentions([term, "gout"], [text], "text") == []


def test_stop_list_accepts_terms_and_ids():
    concepts = ["pain|dolor", "fever|pyrexia", "gout"]
    texts = ["dolor, pyrexia and gout"]
    assert list_mentions(concepts, texts, "text", stop_list=("Pains", "fever")) == [("gout",)]


def test_allow_list_restores_ordinary_words_and_general_concepts():
    mentions = list_mentions(["lead", "injury"], ["lead injury"], "text", allow=("Lead", "injury"))
    assert mentions == [("lead",), ("injury",)]


def test_index_drops_and_counts_blank_terms(make_project):
    project = make_project(
        corpus=["İzmir cohort: gout"], lexicon=format_tsv("concept_id term", ("A", " "), "B gout")
    )
    assert read_table_rows(project, "mentions", "start", "end", "concept_id") == [(14, 18, "B")]
    assert (
        create_pipeline(project).ensure_artifacts("lexicon")["lexicon"].manifest.counts["dropped: blank"] == 1
    )


def test_shared_key_goes_to_preferred_term_then_lowest_id(make_project):
    project = make_project(
        corpus=["A cold, a tic."],
        lexicon=format_tsv(
            "concept_id term preferred", "A cold 0", "A flu 1", "B Cold 1", "D tic 0", "C tic 0"
        ),
    )
    assert read_table_rows(project, "mentions", "concept_id") == ["B", "C"]
