import openpyxl
import pytest

import remapcli
from remapcli import Project, RemapError
from tests.ehr.helpers import MIMIC4_HEADER, read_prevalence
from tests.helpers.projects import format_tsv


def test_diagnosis_reader_rejects_numeric_code_cell_but_reads_numeric_patient_id(make_project):
    project = make_project(code_map=format_tsv("code cui", "0030 A", "30 B"), inputs={"ehr": "ehr.xlsx"})
    workbook = openpyxl.Workbook()
    for row in (["patient", "code"], [1, "0030"], ["1", "0030"], [2, 30]):
        workbook.active.append(row)
    workbook.save(project.root / "ehr.xlsx")
    with pytest.raises(RemapError, match=r"line 4: the code is stored as a number.*leading"):
        remapcli.build_cooccurrence(project)
    assert read_prevalence(Project(project.root, skip_bad=True)) == {"A": 1}


@pytest.mark.parametrize(
    ("ehr", "expected_message"),
    [
        (format_tsv("who what", "p 1"), "line 1: no header names the columns of diagnoses"),
        (format_tsv(MIMIC4_HEADER, "p 1 1 4019 11"), "line 2: icd_version is neither 9 nor 10"),
        (format_tsv("head tail count", "A B 1,200"), "line 2: patients is not a whole number"),
    ],
)
def test_record_readers_reject_malformed_input(make_project, ehr, expected_message):
    with pytest.raises(RemapError, match=expected_message):
        remapcli.build_cooccurrence(make_project(ehr=ehr))
