import pytest

from remapcli.exporting.citations import get_citation


@pytest.mark.parametrize(
    ("doc_id", "expected_curie"),
    [
        ("PMID:7", "PMID:7"),
        ("PMID: 7", "PMID:7"),
        ("pubmed_PMID-7", "PMID:7"),
        ("8701013", "PMID:8701013"),
        ("PMC12", "PMC:PMC12"),
    ],
)
def test_get_citation_recognizes_pubmed_and_pmc_ids(doc_id, expected_curie):
    assert get_citation(doc_id).curie == expected_curie


@pytest.mark.parametrize("doc_id", ["12", "0012345", "javascript:12345"])
def test_get_citation_ignores_other_ids(doc_id):
    assert get_citation(doc_id) is None
