import pytest

import remapcli
from remapcli import RemapError
from remapcli.readers.vocabularies.reader import VOCABULARY_READERS
from tests.helpers.projects import read_table_rows
from tests.helpers.vocabularies import (
    format_ctd_genes,
    format_medic,
    format_mrconso_row,
    format_obo,
    make_medic_row,
    make_umls_release,
)


@pytest.mark.parametrize("format_name", VOCABULARY_READERS.import_paths)
def test_vocabulary_reader_is_importable(format_name):
    assert callable(VOCABULARY_READERS.load_reader(format_name))


@pytest.mark.parametrize(
    ("files", "line_number", "expected_message"),
    [
        ({"a.obo": format_obo(("X:1", "gout", 'synonym: "podag'))}, 6, "double quotes"),
        ({"a.obo": format_obo(("X:1", "gout", "stray words"))}, 6, "tag: value"),
        ({"a.obo": format_obo(("X:1", "gout")) + "[Term]\nname: kuru\n"}, 6, "0 ids"),
        ({"a.tsv": format_medic(make_medic_row("X:1", "gout"), make_medic_row("", "kuru"))}, 7, "diseaseid"),
        (
            {"a.tsv": format_ctd_genes(("gout", "", "1", "", ""), ("BAX", "", "1E+08", "", ""))},
            5,
            "plain digits",
        ),
        ({"a.tsv": "D000001\tgout\t\tC01\nD000002\tku"}, 2, "tree numbers"),
        (
            {
                "META": make_umls_release(
                    format_mrconso_row("C0000001", "gout"), MRCUI=["\n", "C0000002|2020"]
                )
            },
            2,
            "expected 7 fields",
        ),
    ],
)
def test_malformed_vocabulary_record_raises_or_is_skipped(
    make_vocabulary_project, files, line_number, expected_message
):
    project = make_vocabulary_project(files)
    with pytest.raises(RemapError, match=f"line {line_number}: .*{expected_message}"):
        read_table_rows(project, "concepts")
    assert read_table_rows(remapcli.Project(project.root, skip_bad=True), "concepts", "name") == ["gout"]
    assert read_table_rows(project, "skipped", "line") == [line_number]
