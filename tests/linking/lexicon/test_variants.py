import pytest

from tests.linking.helpers import list_mentions


@pytest.mark.parametrize(
    ("term", "spelling"),
    [
        ("Crohn disease", "Crohn's disease"),
        ("Graves' disease", "Graves disease"),
        ("Alzheimer's disease", "ALZHEIMER’S DISEASE"),
        ("Seizures", "seizure"),
        ("neuropathy", "neuropathies"),
        ("psychosis", "psychoses"),
        ("abscess", "abscesses"),
        ("headache", "headaches"),
        ("pulmonary embolus", "pulmonary emboli"),
        ("anal fistula", "anal fistulae"),
        ("liver metastasis", "liver metastases"),
        ("varices", "varix"),
        ("urinary tract infection|UTI", "UTIs"),
        ("anemia", "anaemia"),
        ("oedema", "edema"),
        ("diarrhea", "diarrhœa"),
        ("brain tumor", "brain tumours"),
        ("goiter", "goitre"),
        ("leukopenia", "leucopaenia"),
        ("generalized anxiety", "generalised anxiety"),
        ("Sjögren syndrome", "Sjogren's syndrome"),
        ("beta thalassemia", "β-thalassaemia"),
        ("type 2 diabetes", "type II diabetes"),
        ("Kidney Failure, Acute", "acute kidney failure"),
        ("Leukemia, Myeloid, Acute", "acute myeloid leukemia"),
        ("Diabetes Mellitus, Type 2", "diabetes mellitus, type 2"),
        ("Diabetes Mellitus, Type 2", "type 2 diabetes mellitus"),
        ("Gout (disorder)", "gout"),
        ("Asthma, NOS", "asthma"),
        ("Kidney Failure, Acute", "acute renal failure"),
        ("Liver Diseases", "hepatic dysfunction"),
        ("Kidney Diseases", "nephropathy"),
        ("Breast Neoplasms", "breast cancer"),
        ("hypertension", "hypertensive"),
        ("hives", "Hives"),
    ],
)
def test_variant_links_with_exact_offsets(term, spelling):
    mentions = list_mentions([term], [f"İn 2 {spelling} again."], "start", "end", "text")
    assert mentions == [(5, 5 + len(spelling), spelling)]


def test_variant_never_takes_the_key_of_another_concept():
    mentions = list_mentions(
        ["Kidney Diseases", "kidney injury"], ["renal injury, renal damage"], "concept_id"
    )
    assert mentions[0] == ("kidney injury",)


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        ("2,4-Dinitrophenol", "2,4-dinitrophenol, not 2,6-dinitrophenol", ["2,4-dinitrophenol"]),
        (
            "ethylenediamine-N,N-diacetate",
            "ethylenediamine-N,N-diacetate binds",
            ["ethylenediamine-N,N-diacetate"],
        ),
        ("toluene-2,4-diamine", "4-diamine toluene 2", []),
        ("Benzo(a)pyrene", "benzo[a]pyrene", ["benzo[a]pyrene"]),
        ("dibenz[a,h]anthracene", "dibenz(a,h)anthracene", ["dibenz(a,h)anthracene"]),
        ("Acid, Ethacrynic", "ethacrynic acid", ["ethacrynic acid"]),
        ("Magnesia", "magnetic", []),
        ("Drug Combinations", "a combination", []),
    ],
)
def test_chemical_keeps_commas_and_gets_no_disease_variants(term, text, expected):
    assert list_mentions([term], [text], "text", semantic_types=("Chemical",)) == [
        (spelling,) for spelling in expected
    ]
