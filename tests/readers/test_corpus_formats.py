import bz2
import gzip
import json
import lzma

import pytest

import remapcli
from remapcli import RemapError
from remapcli.readers.corpus_formats import CORPUS_READERS
from tests.helpers.literature import (
    format_article,
    format_medline,
    format_pubmed_xml,
    read_document_texts,
    write_corpus,
)


@pytest.mark.parametrize("format_name", CORPUS_READERS.import_paths)
def test_corpus_reader_import_path_resolves(format_name):
    assert callable(CORPUS_READERS.load_reader(format_name))


@pytest.mark.parametrize(
    ("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_format_is_detected_from_content_for_ambiguous_suffix(make_project, suffix, compress):
    files = {
        "a.txt": format_pubmed_xml(format_article(1, "A")),
        "b": format_medline(2, "B"),
        "c.sample": "3|t|C\n",
        "d.json": json.dumps({"id": 4, "text": "D", "passages": []}),
        "e.json": json.dumps({"documents": [{"id": "5", "passages": [{"text": "E"}]}]}),
        "f.txt": "pmid\ttext\n6\tF\n",
        "g.txt": "<5 mg helps.",
    }
    project = write_corpus(
        make_project, {f"{name}.{suffix}": compress(text.encode()) for name, text in files.items()}
    )
    assert read_document_texts(project) == [
        *zip("123456", "ABCDEF", strict=True),
        (f"g.txt.{suffix}", "<5 mg helps."),
    ]


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.xml", "<eSearchResult/>", "none of PubMed XML"),
        ("README", "Read me.", "none of PubMed XML"),
        ("a.xml", "<PubmedArticleSet></PubmedArticleSet>".encode("utf-16"), "not UTF-8"),
        ("a.parquet", "text\nGout.", "cannot be read as a Parquet"),
        ("a.csv", "id,words\n1,Gout.", "text"),
    ],
)
def test_unrecognized_format_is_rejected(make_project, name, content, expected):
    with pytest.raises(RemapError, match=f"{name}.*{expected}"):
        remapcli.build_corpus(write_corpus(make_project, {name: content}))
