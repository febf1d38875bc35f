import pytest

import remapcli
from remapcli import Project, RemapError
from remapcli.storage.tables import read_table
from tests.ehr.helpers import MIMIC4_HEADER, read_counters, read_prevalence
from tests.helpers.projects import format_tsv, read_table_rows


def test_diagnoses_count_distinct_patients_and_keep_leading_zeros(make_project):
    project = make_project(
        ehr=format_tsv(
            "patient_id code", "p 003.0", "p 0030", "p 0031", "p v10", "q 0030", "q V1.0", "r 30", "s 0031"
        ),
        code_map=format_tsv("code concept_id", "0030 A", "003.1 A", "V10 B", "V10 C"),
    )
    assert read_table_rows(project, "prevalence", "concept_id", "patients") == [("A", 3), ("B", 2), ("C", 2)]
    assert read_table_rows(project, "cooccurrence", "head", "tail", "patients") == [
        ("A", "B", 2),
        ("A", "C", 2),
        ("B", "C", 2),
    ]
    counters = read_counters(project)
    assert counters["patients"] == 3
    assert counters["dropped: code with no concept"] == 1


def test_diagnoses_count_patient_once_across_files_and_formats(make_ehr_project):
    project = make_ehr_project(
        {
            "ehr3.csv.gz": '"ROW_ID","SUBJECT_ID","ICD9_CODE"\n1,7,"25000"\n2,8,"25000"\n3,8,\n',
            "ehr4.tsv": format_tsv(MIMIC4_HEADER, "7 1 1 E119 10", "9 2 1 E119 10.0"),
            "code_map.tsv": format_tsv("code cui", "250.00 A", "E11.9 A"),
        }
    )
    assert read_prevalence(project) == {"A": 3}
    assert read_counters(project)["dropped: no code"] == 1


@pytest.mark.parametrize("code_map", [{}, {"code_map": format_tsv("code cui", "4019 A", "2749 B")}])
def test_diagnoses_leak_no_patient_id_from_swapped_or_malformed_rows(make_project, caplog, code_map):
    valid_rows = [f"SECRET{index} {code} 9" for index in range(30) for code in ("4019", "2749", "V700")]
    malformed_rows = [
        "4019 SECRET99 9",
        "SECRET1 SECRET2 9",
        "9 4019 SECRET3",
        "SECRET4",
        "SECRET5 1 9 SECRET6",
    ]
    ehr = format_tsv("subject_id icd_code icd_version", *valid_rows, *malformed_rows)
    project = Project(make_project(ehr=ehr, **code_map).root, skip_bad=True)
    assert list(read_prevalence(project).values()) == [30] * (2 if code_map else 3)
    assert read_table_rows(project, "unmapped", "code") == (["V700"] if code_map else [])
    assert sorted(read_table_rows(project, "skipped", "line")) == [94, 95, 96]
    table_paths = project.artifacts_directory.glob("**/*.parquet")
    stored_text = "".join(str(read_table(path).to_pylist()) for path in table_paths)
    assert "SECRET" not in stored_text + caplog.text


def test_diagnoses_reject_swapped_columns_when_some_ids_match_codes(make_project):
    rows = [f"{patient_id} {code}" for patient_id in range(4000, 4030) for code in ("4019", "2749")]
    project = make_project(
        ehr=format_tsv("code patient_id", *rows), code_map=format_tsv("code cui", "4019 A", "2749 B")
    )
    with pytest.raises(RemapError, match="seem swapped"):
        remapcli.build_cooccurrence(project)
