import pytest

import remapcli
from remapcli import RemapError
from tests.ehr.helpers import MIMIC4_HEADER, read_counters, read_prevalence
from tests.helpers.projects import format_lexicon, format_tsv, read_table_rows

OMOP_HEADER = "condition_occurrence_id person_id condition_concept_id"
OMOP_CONCEPT_ROWS = [
    ("concept_id", "concept_name", "vocabulary_id", "concept_code"),
    ("0", "No matching concept", "None", "No matching concept"),
    ("11", "Gout", "SNOMED", "90560007"),
    ("12", "Asthma", "ICD10CM", "J45"),
    ("13", "Acne", "SNOMED", "11381005"),
]


def format_mrconso(*atoms):
    return "".join(
        f"{cui}|ENG|P|L1|PF|S1|Y|A1||||{source}|{term_type}|{code}|gout|0|N||\n"
        for cui, source, term_type, code in map(str.split, atoms)
    )


def test_mapper_rejects_records_in_another_coding_system(make_project):
    project = make_project(
        ehr=format_tsv("patient_id code", "p I10"), code_map=format_tsv("code cui", "4019 A")
    )
    with pytest.raises(RemapError, match="same coding system"):
        remapcli.build_cooccurrence(project)


def test_mapper_rejects_records_without_codes(make_project):
    with pytest.raises(RemapError, match=r"no code in inputs\.ehr maps to a concept"):
        remapcli.build_cooccurrence(make_project(ehr=format_tsv("patient code")))


@pytest.mark.parametrize(
    ("code_map", "expected"),
    [
        (("system code cui", "ICD-9-CM V451 A", "ICD10CM V451 B"), {"A": 1, "B": 2}),
        (("code cui", "ICD9CM:V45.1 A", "ICD10CM:V45.1 B"), {"A": 1, "B": 2}),
        (("code cui", "V451 A", "4019 C"), {"A": 1, "C": 1}),
        (("code cui", "V451 B", "I10 D"), {"B": 2}),
        (("code cui", "V451 X", "4019 C", "I10 D"), {"C": 1}),
    ],
)
def test_mapper_never_maps_across_icd_versions(make_project, code_map, expected):
    ehr = format_tsv(MIMIC4_HEADER, "p 1 1 V451 9", "p 1 2 4019 9", "q 2 1 V451 10", "r 3 1 V451 10")
    project = make_project(ehr=ehr, code_map=format_tsv(*code_map))
    assert read_prevalence(project) == expected
    if expected == {"C": 1}:
        assert "several systems" in read_table_rows(project, "unmapped", "reason")[0]


def test_mrconso_maps_by_system_and_preferred_term(make_ehr_project):
    mrconso = format_mrconso(
        "A ICD9CM PT 003.0",
        "proc ICD9CM PT 00.30",
        "cpt CPT PT 0030",
        "B ICD10CM PT E11.9",
        "narrow ICD10CM ET E11.9",
        "fall ICD9CM PT E880.1",
        "metabolic ICD10CM PT E88.01",
    )
    files = {
        "code_map/MRCONSO.RRF": mrconso,
        "code_map/MRSTY.RRF": "",
        "code_map/MRDEF.RRF": "x",
        "ehr.tsv": format_tsv("patient code", "p 0030", "p e119", "p E8801", "q E88.01"),
    }
    project = make_ehr_project(files, inputs={"code_map": "code_map"})
    assert read_prevalence(project) == {"A": 1, "B": 1, "metabolic": 1}
    assert read_table_rows(project, "unmapped", "code") == ["E8801"]


@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_omop_ids_map_through_concept_table_and_zero_is_dropped(make_ehr_project, delimiter):
    project = make_ehr_project(
        {
            "ehr.tsv": format_tsv(
                OMOP_HEADER, "1 p 11", "2 p 11", "3 p 12", "4 p 0", "5 p 13", "6 p 13", "7 p 99", "8 q 0"
            ),
            "code_map_CONCEPT.csv": format_tsv(*OMOP_CONCEPT_ROWS).replace("\t", delimiter),
            "code_map.tsv": format_tsv("code cui", "90560007 A", "J45 B", "99 wrong", "0 wrong"),
        }
    )
    assert read_table_rows(project, "cooccurrence", "head", "tail", "patients") == [("A", "B", 1)]
    assert read_table_rows(project, "unmapped", "system", "code", "rows") == [
        ("SNOMEDCT_US", "11381005", 2),
        ("OMOP", "99", 1),
    ]
    expected_counters = {
        "dropped: OMOP concept 0": 2,
        "rows": 8,
        "codes": 4,
        "codes with a concept": 2,
        "patients": 1,
        "patients in the records": 2,
    }
    assert read_counters(project).items() >= expected_counters.items()


def test_omop_ids_require_concept_table(make_project):
    project = make_project(
        ehr=format_tsv(OMOP_HEADER, "1 p 372328"), code_map=format_tsv("code cui", "372328 A")
    )
    with pytest.raises(RemapError, match=r"Add OMOP's CONCEPT\.csv"):
        remapcli.build_cooccurrence(project)


def test_mapper_resolves_prefixed_lexicon_ids_and_reports_coverage(make_project, caplog):
    lexicon = format_tsv(
        "concept_id term", "ICD9CM:250.00 diabetes", "ICD10CM:E11 diabetic", "C gout", "D acne"
    )
    ehr = format_tsv(MIMIC4_HEADER, "p 1 1 25000 9", "p 1 2 E11 10", "p 1 3 I10 10")
    project = make_project(ehr=ehr, lexicon=lexicon)
    assert read_prevalence(project) == {"ICD10CM:E11": 1, "ICD9CM:250.00": 1}
    assert read_table_rows(project, "unmapped", "code") == ["I10"]
    assert "cover 50.0% of the lexicon" in caplog.text


def test_mapper_keeps_mapped_id_missing_from_lexicon(make_project):
    project = make_project(
        ehr=format_tsv("patient code", "p 4019"),
        code_map=format_tsv("code cui", "4019 X"),
        lexicon=format_lexicon("aa"),
    )
    assert read_prevalence(project) == {"X": 1}


def test_mapper_resolves_lexicon_cross_references(make_ehr_project):
    files = {
        "terms.obo": "[Term]\nid: DOID:1\nname: diabetes\nxref: ICD9CM:250.00\nxref: UMLS_CUI:C0000001\n",
        "ehr.tsv": format_tsv("patient system code", "p ICD-9 25000", "q ICD-10 E119"),
        "code_map.tsv": format_tsv("code cui", "E11.9 C0000001"),
    }
    assert read_prevalence(make_ehr_project(files, inputs={"lexicon": "terms.obo"})) == {"DOID:1": 2}


def test_umls_lexicon_requires_code_map_unless_records_have_cuis(make_ehr_project):
    def make_umls_project(code):
        files = {
            "META/MRCONSO.RRF": format_mrconso("C0000001 MSH MH D1"),
            "META/MRSTY.RRF": "C0000001|T047|B|Disease|A||\n",
            "ehr.tsv": format_tsv("patient code", f"p {code}"),
        }
        return make_ehr_project(files, inputs={"lexicon": "META"})

    with pytest.raises(RemapError, match="Add the lexicon's META directory to `code_map`"):
        remapcli.build_cooccurrence(make_umls_project("4019"))
    assert read_prevalence(make_umls_project("C0000001")) == {"C0000001": 1}
