"""Malformed records and files in each corpus format, with and without --skip-bad."""

import json

import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.literature import format_article, format_medline, format_pubmed_xml, write_corpus
from tests.helpers.projects import read_table_rows

DEEPLY_NESTED_XML = "<i>" * 300 + "</i>" * 300


def embed_in_pubmed(record):
    return format_pubmed_xml(format_article(1, "First."), record, format_article(3, "Last."))


def embed_in_jsonl(record):
    return b'{"id": 1, "text": "First."}\n%b\n{"id": 3, "text": "Last."}' % record


def embed_in_pubtator(record):
    return b"1|t|First.\n\n%b\n\n3|t|Last.\n" % record


def embed_in_bioc(record):
    template = "<document><id>{0}</id><passage><offset>0</offset><text>{0}</text></passage></document>"
    return "\n".join(
        ["<collection>", template.format("First."), record, template.format("Last."), "</collection>"]
    )


def embed_in_bioc_json(record):
    first, last = (json.dumps({"id": text, "passages": [{"text": text}]}) for text in ("First.", "Last."))
    return f'{{"documents": [\n{first},\n{record},\n{last}]}}'


def embed_in_dump(record):
    template = "<page><title>{}</title><revision><text/></revision></page>"
    return "\n".join(
        ['<mediawiki xmlns="w">', template.format("First."), record, template.format("Last."), "</mediawiki>"]
    )


# The file name, its content, the line of the error, and a pattern for the message.
MALFORMED_RECORDS = [
    ("a.xml", embed_in_pubmed(format_article(2, "A & B")), 5, "XML cannot be read"),
    ("a.xml", embed_in_pubmed(format_article(2, "A <i>B")), 5, "tag mismatch"),
    ("a.xml", embed_in_pubmed(format_article(2, "A")[:90]), 6, "XML cannot be read"),
    (
        "a.xml",
        embed_in_pubmed(format_article(2, "A").replace("<PubmedArticle>", "<Pubmed>")),
        5,
        "tag mismatch",
    ),
    ("a.xml", embed_in_pubmed(format_article(2, DEEPLY_NESTED_XML)), 5, "depth"),
    ("a.xml", embed_in_pubmed(format_article("", "A")), 5, "PMID> is empty"),
    ("a.xml", embed_in_pubmed("<PubmedArticle></PubmedArticle>"), 5, "no <MedlineCitation>"),
    ("a.xml", embed_in_pubmed(format_article(2, "é")).encode("latin-1"), 5, "encoding"),
    (
        "a.xml",
        embed_in_pubmed("").removesuffix("</PubmedArticleSet>\n"),
        6,
        "ends before </PubmedArticleSet>",
    ),
    (
        "a.xml",
        embed_in_bioc("<document><passage><offset>x</offset></passage></document>"),
        3,
        "not a BioC document",
    ),
    ("a.xml", embed_in_bioc("<document><passage></document>"), 3, "tag mismatch"),
    ("a.xml", embed_in_dump("<page><title>A & B</title></page>"), 3, "XML cannot be read"),
    ("a.xml", embed_in_dump("<page><title>A"), 3, "never closed"),
    ("a.json", embed_in_bioc_json('{"id": "2", "passages": 5}'), 3, "not a BioC document"),
    ("a.jsonl", embed_in_jsonl(b'{"text": "a'), 2, "one object"),
    ("a.jsonl", embed_in_jsonl(b'{"text": "\xe9"}'), 2, "not UTF-8"),
    ("a.jsonl", embed_in_jsonl(b'{"text": "a", "x": ' + b"[" * 3_000_000), 2, "nested too deeply"),
    ("a.jsonl", embed_in_jsonl(b'{"id": 1, "text": "Other."}'), 2, "already identifies"),
    ("a.txt", embed_in_pubtator(b"2|t|A\n2\t0\tx\tA\tDisease"), 4, "not PubTator"),
    ("a.txt", embed_in_pubtator(b"2|t|A\n4|a|B"), 4, "does not follow the title"),
    ("a.txt", embed_in_pubtator(b"2|t|\xe9"), 3, "not UTF-8"),
    (
        "a.txt",
        format_medline(1, "First.") + format_medline(2, "A\noops") + format_medline(3, "Last."),
        6,
        "neither a field",
    ),
    (
        "a.txt",
        format_medline(1, "First.") + format_medline("", "A") + format_medline(3, "Last."),
        4,
        "no PMID",
    ),
    ("a.csv", "id,text\n1,First.\n2,a,b\n3,Last.\n", 3, "3 cells"),
]


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"), MALFORMED_RECORDS, ids=[cause for *_, cause in MALFORMED_RECORDS]
)
@pytest.mark.parametrize("shard_bytes", [1, 1_000_000])
def test_malformed_record_raises_or_is_skipped_alone(make_project, name, content, line, cause, shard_bytes):
    with pytest.raises(RemapError, match=f"{name}, line {line}: .*{cause}"):
        remapcli.build_corpus(write_corpus(make_project, {name: content}, shard_bytes=shard_bytes))
    project = write_corpus(make_project, {name: content}, shard_bytes=shard_bytes, skip_bad=True)
    assert read_table_rows(project, "documents", "text") == ["First.", "Last."]
    assert read_table_rows(project, "skipped", "line") == [line]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("b.txt", b"\xe9"),
        ("b.md", b"\xe9"),
        ("b.xml", ""),
        ("b.nxml", "<article><p>"),
        ("b.json", '{"documents": ['),
    ],
)
def test_malformed_file_is_skipped_alone_and_stays_listed(make_project, name, content):
    files = {"a.txt": "First.", name: content}
    with pytest.raises(RemapError, match=name):
        remapcli.build_corpus(write_corpus(make_project, files))
    remapcli.build_corpus(write_corpus(make_project, files, skip_bad=True))
    project = write_corpus(make_project, files | {"c.jsonl": '{"text": "Last."}'}, skip_bad=True)
    assert read_table_rows(project, "documents", "text") == ["First.", "Last."]
    assert [file.endswith(name) for file in read_table_rows(project, "skipped", "file")] == [True]


@pytest.mark.parametrize(
    ("name", "content", "line"),
    [
        ("a.jsonl", embed_in_jsonl(b"x" * 5000), 2),
        ("a.xml", format_pubmed_xml(format_article(1, "x" * 5000)), 4),
    ],
    ids=["lines", "records"],
)
def test_record_over_size_limit_is_rejected(make_project, monkeypatch, name, content, line):
    monkeypatch.setattr("remapcli.readers.io.text.MAX_RECORD_BYTES", 1000)
    with pytest.raises(RemapError, match=f"line {line}: a record is larger"):
        remapcli.build_corpus(write_corpus(make_project, {name: content}, shard_bytes=200))
