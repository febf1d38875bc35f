import gzip

import pytest

import remapcli
from tests.helpers.literature import (
    RETRACTED_TYPE,
    STRUCTURED_ABSTRACT,
    format_article,
    format_deletion,
    format_jsonl,
    format_medline,
    format_pubmed_xml,
    read_document_texts,
    write_corpus,
)
from tests.helpers.projects import format_lexicon, read_table_rows


@pytest.mark.parametrize("workers", [1, 2])
def test_pubmed_update_revises_and_deletes_without_warning(make_project, caplog, workers):
    files = {
        "base/n1.xml.gz": gzip.compress(
            format_pubmed_xml(format_article(1, "Old."), format_article(2, "Gone.")).encode()
        ),
        "base/n1.xml.gz.md5": "MD5(n1.xml.gz)= 00",
        "base/n2.xml": format_pubmed_xml(format_article(1, "New."), format_deletion(2, 99)),
    }
    project = write_corpus(make_project, files, corpus_input="base", workers=workers, shard_bytes=100)
    assert read_table_rows(project, "sentences", "doc_id", "text") == [("1", "New.")]
    assert read_table_rows(project, "dropped", "doc_id", "reason") == [
        ("1", "revised in PubMed"),
        ("2", "deleted from PubMed"),
    ]
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([format_article(1, "Old."), format_article(1, "New.")], ["New."]),
        ([format_article(1, "Second.", version=2), format_article(1, "First.")], ["Second."]),
        (
            [
                format_article(1, "First."),
                format_article(1, "Second.", version=2),
                format_deletion(1, version=2),
            ],
            ["First."],
        ),
        ([format_article(1, "Old."), format_deletion(1), format_article(1, "Back.")], ["Back."]),
        ([format_article(1, "Same."), format_deletion(1), format_article(1, "Same.")], ["Same."]),
        ([format_article(1, "Old."), format_article(1, "New."), format_article(1, "Old.")], ["Old."]),
        ([format_article(1, "Old."), format_article(1, "")], []),
        ([format_article(1, "Same."), format_article(2, "Same."), format_deletion(1)], ["Same."]),
        ([format_article(1, "Same."), format_article(1, "Same.", RETRACTED_TYPE)], []),
        ([format_article(1, "Same.", RETRACTED_TYPE), format_article(1, "Same.")], ["Same."]),
        ([format_article(1, "Same.", RETRACTED_TYPE), format_article(2, "Same.")], ["Same."]),
    ],
)
@pytest.mark.parametrize("shard_bytes", [1, 100_000])
def test_pubmed_records_of_one_file_apply_in_order(make_project, records, expected, shard_bytes):
    project = write_corpus(
        make_project,
        {"a.xml": format_pubmed_xml(format_article(9, "Other."), *records)},
        shard_bytes=shard_bytes,
    )
    assert read_table_rows(project, "documents", "text") == ["Other.", *expected]


def test_retracted_document_is_dropped_and_counted_in_every_format(make_project):
    files = {
        "a.xml": format_pubmed_xml(
            format_article(1, "Lead causes gout.", RETRACTED_TYPE), format_article(2, "Gout hurts.")
        ),
        "b.nbib": format_medline(3, "Gout follows lead.", "PT  - Retracted Publication"),
        "c.txt": "1|t|Lead causes gout!\n",
        "d.jsonl": '{"id": "copy", "text": "Gout follows lead."}',
    }
    project = write_corpus(make_project, files, lexicon=format_lexicon("gout"))
    assert read_table_rows(project, "mentions", "doc_id") == ["2"]
    assert remapcli.build_corpus(project).manifest.counts["dropped: retracted"] == 4


def test_pubmed_deletion_of_document_in_another_format_warns(make_project, caplog):
    project = write_corpus(
        make_project,
        {
            "a.jsonl": '{"id": 1, "text": "Mine."}',
            "b.xml": format_pubmed_xml(format_article(2, "B"), format_deletion(1)),
        },
    )
    assert read_document_texts(project) == [("2", "B")]
    assert "deleted by PubMed records with the same id" in caplog.text


def test_duplicates_across_formats_keep_the_annotated_copy(make_project, caplog):
    abstract = "AIM: Find the cause. RESULTS AND OUTLOOK: Lead causes gout."
    files = {
        "a.xml": format_pubmed_xml(format_article(1, "Gout", STRUCTURED_ABSTRACT)),
        "b.txt": format_medline(1, "Gout", f"AB  - {abstract}"),
        "c.txt": f"1|t|Gout\n1|a|{abstract}\n1\t0\t4\tGout\tDisease\tD1\n",
        "d.csv": f"id,title,abstract\nother,Gout,{abstract}\n",
    }
    project = write_corpus(make_project, files)
    assert read_table_rows(project, "documents", "file") == ["c.txt"]
    assert read_table_rows(project, "annotations", "text") == ["Gout"]
    assert read_table_rows(project, "dropped", "reason") == ["repeated"] * 3
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize("shard_bytes", [10, 100_000])
def test_full_text_replaces_abstract_in_either_order(make_project, caplog, shard_bytes):
    jats = (
        '<article><front><article-meta><article-id pub-id-type="pmid">1</article-id><title-group>'
        "<article-title>Gout</article-title></title-group></article-meta></front>"
        "<body><p>All of it.</p></body></article>"
    )
    files = {"a.xml": format_pubmed_xml(format_article(1, "Gout", STRUCTURED_ABSTRACT)), "b.xml": jats}
    for ordered_files in (files, dict(reversed(files.items()))):
        assert read_document_texts(write_corpus(make_project, ordered_files, shard_bytes=shard_bytes)) == [
            ("1", "Gout\nAll of it.")
        ]
    assert "WARNING" not in caplog.text


def test_later_file_revises_documents_and_duplicates_are_dropped(make_project, caplog):
    first_file = format_jsonl(
        {"id": "1", "text": "Old."}, {"id": "2", "text": "Same."}, {"id": "3", "text": ""}
    )
    second_file = format_jsonl(
        {"id": "1", "text": "New."}, {"id": "2", "text": "Same."}, {"id": "4", "text": "Same."}
    )
    project = write_corpus(make_project, {"a.jsonl": first_file, "b.jsonl": second_file})
    assert read_table_rows(project, "sentences", "doc_id", "text") == [("2", "Same."), ("1", "New.")]
    assert read_table_rows(project, "documents", "doc_id") == ["2", "1"]
    counts = remapcli.build_corpus(project).manifest.counts
    assert counts["dropped: revised by a later file"] == 1
    assert counts["dropped: repeated"] == 2
    assert counts["dropped: no text"] == 1
    assert "replaced by later ones" in caplog.text
