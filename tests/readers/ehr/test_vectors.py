import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.projects import read_table_rows


@pytest.mark.parametrize(
    "ehr",
    [
        '"","V1","V2"\n"C0000001",0.5,-1e-1\n"C0000002",2,3\n',
        "V2,V1,cui\n-0.1,0.5,C0000001\n3,2,C0000002\n",
        ",0,1\nC0000001,0.5,-0.1\nC0000002,2,3\n",
        "2 2\nC0000001 0.5 -0.1 \nC0000002 2 3\n",
    ],
)
def test_vector_reader_reads_each_format(make_project, ehr):
    embeddings = dict(read_table_rows(make_project(ehr=ehr), "embeddings", "concept_id", "vector"))
    assert embeddings == {"C0000001": pytest.approx([0.5, -0.1]), "C0000002": [2, 3]}


@pytest.mark.parametrize(
    ("ehr", "expected_message"),
    [
        (",V1,V2\nA,1,2\nB,1,NA\n", "line 3: a value is not a number"),
        ("3 1\nA 1\nB 2\n", "fewer than the 3 vectors"),
        ("1 2\nA 1\n", "line 2: expected a code and 2 values"),
    ],
)
def test_vector_reader_rejects_malformed_input(make_project, ehr, expected_message):
    with pytest.raises(RemapError, match=expected_message):
        remapcli.build_cooccurrence(make_project(ehr=ehr))
