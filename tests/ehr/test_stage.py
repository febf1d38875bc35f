import math

import numpy as np
import pytest
from scipy import sparse

import remapcli
from remapcli import RemapError
from remapcli.ehr.metadata import CooccurrenceMetadata
from remapcli.ehr.stage import compute_positive_pmi, embed_concepts
from tests.helpers.projects import format_tsv

COOCCURRENCE = sparse.csr_array([[99, 60, 20, 0], [60, 99, 20, 0], [20, 20, 99, 100], [0, 0, 100, 999]])


def test_positive_pmi_matches_manual_calculation():
    # The marginals are 80, 80, 140 and 100, of 400. The cells of 20 therefore have a negative PMI.
    expected = np.zeros((4, 4))
    expected[0, 1] = math.log(60 * 400 / (80 * 80))
    expected[2, 3] = math.log(100 * 400 / (140 * 100))
    assert compute_positive_pmi(COOCCURRENCE).toarray() == pytest.approx(expected + expected.T)


def test_embeddings_are_svd_of_pmi_capped_at_concept_count():
    _, vectors = embed_concepts(COOCCURRENCE, 1000)
    left_vectors, singular_values, _ = np.linalg.svd(compute_positive_pmi(COOCCURRENCE).toarray())
    assert vectors.shape == (4, 4)
    assert vectors @ vectors.T == pytest.approx(left_vectors * singular_values @ left_vectors.T, abs=1e-5)


@pytest.mark.parametrize(
    ("ehr", "expected"),
    [
        (format_tsv("patient code", "p A", "p B", "q A"), CooccurrenceMetadata(2, 0)),
        (format_tsv("head tail count total", "A B 12 90", "A C 30 90"), CooccurrenceMetadata(90, 11)),
        (format_tsv("head tail count", "A B 12"), CooccurrenceMetadata(0, 11)),
        (",V1\nA,1\n", CooccurrenceMetadata(0, 0)),
    ],
)
def test_stage_stores_totals_as_metadata(make_project, ehr, expected):
    artifact = remapcli.build_cooccurrence(make_project(ehr=ehr))
    assert artifact.read_metadata(CooccurrenceMetadata) == expected


def test_stage_rejects_diagnoses_mixed_with_pair_counts(make_ehr_project):
    files = {"ehr1.tsv": format_tsv("patient code", "p A"), "ehr2.tsv": format_tsv("head tail n", "A B 1")}
    with pytest.raises(RemapError, match="one or the other"):
        remapcli.build_cooccurrence(make_ehr_project(files))
