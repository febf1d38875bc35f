import gzip

import pytest

import remapcli
from remapcli import RemapError
from remapcli.storage.artifacts import Artifact
from tests.helpers.literature import (
    STRUCTURED_ABSTRACT,
    format_article,
    format_deletion,
    format_jsonl,
    format_pubmed_xml,
    read_document_texts,
    write_corpus,
)
from tests.helpers.projects import read_table_rows


def test_sentence_offsets_are_character_offsets_in_document_text(make_project):
    sections = [{"heading": "Causes", "text": "İzmir 😀 first. Second\u2028one."}, {"text": " Third. "}]
    project = make_project(corpus=[{"id": 7, "title": "Gout. A review", "sections": sections}])
    (document,) = read_table_rows(project, "documents")
    sentences = read_table_rows(project, "sentences")
    assert [(row["doc_id"], row["heading"], row["is_title"], row["text"]) for row in sentences] == [
        ("7", "", True, "Gout. A review"),
        ("7", "Causes", False, "İzmir 😀 first."),
        ("7", "Causes", False, "Second\u2028one."),
        ("7", "", False, "Third."),
    ]
    assert all(document["text"][row["start"] : row["end"]] == row["text"] for row in sentences)


def test_untitled_document_keeps_its_text_unchanged(make_project):
    text = "  One.\r\n\r\nTwo\tthree. \n"
    project = write_corpus(make_project, {"a.txt": text, "b.jsonl": format_jsonl({"text": text + "x"})})
    assert read_table_rows(project, "documents", "doc_id", "text") == [
        ("a.txt", text),
        ("b.jsonl:1", text + "x"),
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.jsonl", '{"text": "a"}\n\n{"text": "b', "a.jsonl, line 3: .*one object"),
        ("a.jsonl", '{"text": 5}', r"line 1: Expected `str \| null`"),
        ("a.jsonl", '{"title": "a", "abstract": "b"}', "line 1: no \"text\".*'abstract'"),
        ("a.json", '[{"text": "a"}]', "line 1: Expected `object`"),
        ("a.txt", b"fine\nM\xe9ni\xe8re", "a.txt, line 2: this is not UTF-8"),
        ("a.txt", "Gout.".encode("utf-16-le"), "not UTF-8"),
        ("a.txt.gz", gzip.compress(b"Gout hurts. " * 999)[:-20], "a.txt.gz: cannot be read to its end"),
        ("a.pdf", "%PDF", "must end in one of"),
        ("a.txt", " \n", "no sentences: .* contain no text"),
        ("a.jsonl", "", "no sentences: .* contain no text"),
        (
            "a.jsonl",
            format_jsonl({"id": 1, "text": "a"}, {"id": 1, "text": "b"}),
            "line 2: the id '1' already",
        ),
    ],
)
def test_build_corpus_reports_location_and_cause_of_invalid_input(make_project, name, content, expected):
    with pytest.raises(RemapError, match=expected):
        remapcli.build_corpus(write_corpus(make_project, {name: content}))


def test_build_corpus_rejects_corpus_of_only_skipped_records(make_project):
    project = write_corpus(make_project, {"a.jsonl": "oops"}, skip_bad=True)
    with pytest.raises(RemapError, match=r"no sentences: .* only malformed records"):
        remapcli.build_corpus(project)


def test_small_text_files_share_shards(make_project):
    project = write_corpus(make_project, {f"{index}.txt": f"Text {index}." for index in range(300)})
    assert len(remapcli.build_corpus(project).get_parts("documents")) < 10
    assert read_table_rows(project, "sentences", "text") == [f"Text {index}." for index in range(300)]


def test_pages_keep_titles_and_heading_paths_and_share_shards(make_project):
    files = {f"{index}.md": f"# Gout {index}\n\n## Causes\n\n### Diet\n\nBeer.\n" for index in range(30)}
    files["a.html"] = "<html><title>Acne</title><body><h2>Signs</h2><p>Spots.</p></body></html>"
    project = write_corpus(make_project, files)
    sentences = read_table_rows(project, "sentences", "heading", "text")
    assert sentences[:2] + sentences[-2:] == [
        ("", "Gout 0"),
        ("Causes > Diet", "Beer."),
        ("", "Acne"),
        ("Signs", "Spots."),
    ]
    assert len(Artifact.open(project.artifacts_directory / "corpus").get_parts("documents")) < 4


def test_new_update_file_reuses_earlier_shards(make_project):
    files = {"n1.xml": format_pubmed_xml(format_article(1, "Kept."), format_article(2, "Gone."))}
    (shard_path,) = remapcli.build_corpus(write_corpus(make_project, files)).get_table_paths("documents")
    modification_time = shard_path.stat().st_mtime_ns
    project = write_corpus(make_project, files | {"n2.xml": format_pubmed_xml(format_deletion(2))})
    assert read_document_texts(project) == [("1", "Kept.")]
    assert shard_path.stat().st_mtime_ns == modification_time


def test_large_file_gives_same_shards_for_any_worker_count(make_project):
    text = format_pubmed_xml(
        *(format_article(index % 50, f"Title {index}.", STRUCTURED_ABSTRACT) for index in range(80))
    )
    serial_manifest, parallel_manifest = (
        remapcli.build_corpus(
            write_corpus(
                make_project, {"a.xml": text}, workers=workers, shard_bytes=2000, clear_artifacts=True
            )
        ).manifest
        for workers in (1, 2)
    )
    assert serial_manifest == parallel_manifest
    assert len(serial_manifest.parts) > 8
    assert serial_manifest.counts["documents"] == 80
    assert serial_manifest.counts["dropped: revised in PubMed"] == 30
