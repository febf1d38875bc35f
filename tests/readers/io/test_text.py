import bz2
import gzip
import json
import lzma

import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.literature import (
    format_article,
    format_pubmed_xml,
    write_corpus,
)
from tests.helpers.projects import read_table_rows


@pytest.mark.parametrize(
    ("suffix", "compress"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress)]
)
def test_compressed_files_are_decompressed(make_project, suffix, compress):
    files = {f"a.jsonl.{suffix}": compress(b'{"text": "One."}'), f"b.txt.{suffix}": compress(b"Two.")}
    assert read_table_rows(write_corpus(make_project, files), "sentences", "text") == ["One.", "Two."]


@pytest.mark.parametrize("name", ["a.xml.gz", "a.jsonl.gz"])
def test_truncated_gzip_raises_despite_skip_bad_and_keeps_previous_artifact(make_project, name):
    records = [format_article(index, f"Title {index}.") for index in range(1000)]
    text = (
        format_pubmed_xml(*records)
        if "xml" in name
        else "".join(json.dumps({"text": record}) + "\n" for record in records)
    )
    previous_corpus = remapcli.build_corpus(write_corpus(make_project, {"a.txt": "First."}))
    with pytest.raises(RemapError, match=f"{name}: cannot be read to its end"):
        remapcli.build_corpus(
            write_corpus(make_project, {name: gzip.compress(text.encode())[:-99]}, skip_bad=True)
        )
    assert previous_corpus.read("documents")["text"].to_pylist() == ["First."]
