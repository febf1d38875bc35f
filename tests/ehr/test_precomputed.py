import random

import pytest

import remapcli
from remapcli import RemapError
from tests.ehr.helpers import find_low_cooccurrence_tails, read_counters, read_prevalence
from tests.helpers.projects import format_tsv, read_table_rows


def test_pair_counts_give_same_tables_as_diagnoses(make_project):
    rng = random.Random(0)
    diagnoses = [f"p{index} {rng.choice('ABCD')}" for index in range(200) for _ in range(3)]
    project = make_project(ehr=format_tsv("patient code", *diagnoses))
    expected_tables = {
        name: read_table_rows(project, name) for name in ("prevalence", "cooccurrence", "embeddings")
    }
    expected_tails = find_low_cooccurrence_tails(project, threshold=0.95)
    prevalence = read_prevalence(project)
    reversed_rows = [
        f"{tail} {head} {patient_count} {prevalence[tail]} {prevalence[head]} 200"
        for head, tail, patient_count in read_table_rows(project, "cooccurrence", "head", "tail", "patients")
    ]

    header = "head tail count head_count tail_count total"
    project = make_project(ehr=format_tsv(header, *reversed_rows, reversed_rows[0]))
    assert {name: read_table_rows(project, name) for name in expected_tables} == expected_tables
    assert expected_tails
    assert find_low_cooccurrence_tails(project, threshold=0.95) == expected_tails


def test_pair_counts_without_prevalence_use_marginals_and_bound_unlisted_pairs(make_project):
    project = make_project(ehr=format_tsv("cui1 cui2 count", "A B 500", "B A 500", "A C 11", "C D 500"))
    assert read_prevalence(project) == dict.fromkeys("ABCD")
    assert find_low_cooccurrence_tails(project) == ["C", "D"]
    assert find_low_cooccurrence_tails(project, rule="count", threshold=10) == []
    assert find_low_cooccurrence_tails(project, rule="count", threshold=11) == ["D"]


def test_pair_counts_sum_codes_of_same_concept(make_project):
    ehr = format_tsv(
        "code1 code2 n", "4010 2749 3", "4019 2749 4", "4019 4019 9", "4010 4010 5", "2749 555 8"
    )
    project = make_project(ehr=ehr, code_map=format_tsv("code cui", "401.0 A", "401.9 A", "274.9 B"))
    assert read_table_rows(project, "cooccurrence", "head", "tail", "patients") == [("A", "B", 7)]
    assert read_prevalence(project) == {"A": 14, "B": None}
    assert read_counters(project)["dropped: code with no concept"] == 1


def test_vectors_alone_leave_cooccurrence_unknown(make_project):
    project = make_project(ehr=",V1\nA,1\nB,2\n")
    assert find_low_cooccurrence_tails(project) == []
    assert find_low_cooccurrence_tails(project, rule="count", threshold=99) == []


def test_vectors_replace_svd_and_are_averaged_by_concept(make_ehr_project):
    project = make_ehr_project(
        {
            "ehr.csv": ",V1\n4010,1\n4019,2\nC0000001,5\n",
            "ehr.tsv": format_tsv("patient code", "p 4019"),
            "code_map.tsv": format_tsv("code cui", "4010 A", "4019 A"),
        }
    )
    assert read_table_rows(project, "embeddings", "concept_id", "vector") == [("A", [1.5]), ("C0000001", [5])]
    assert read_prevalence(project) == {"A": 1}


def test_vectors_reject_files_with_different_dimensions(make_ehr_project):
    project = make_ehr_project({"ehr1.csv": ",V1\nA,1\n", "ehr2.csv": ",V1,V2\nB,1,2\n"})
    with pytest.raises(
        RemapError, match="line 2: this vector has 2 values, but those of earlier files have 1"
    ):
        remapcli.build_cooccurrence(project)


@pytest.mark.parametrize(
    ("ehr", "expected_message"),
    [
        (format_tsv("head tail count"), "no row below the header"),
        (format_tsv("head tail count", "A B 5", "B A 6"), "line 3: an earlier row gives another count"),
        (",V1\nA,1\nA,2\n", "line 3: this code already has a vector"),
    ],
)
def test_precomputed_input_rejects_missing_or_conflicting_rows(make_project, ehr, expected_message):
    with pytest.raises(RemapError, match=expected_message):
        remapcli.build_cooccurrence(make_project(ehr=ehr))
