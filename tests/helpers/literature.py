"""Projects and records for the tests of corpus formats."""

import json
import shutil

import remapcli
from tests.helpers.projects import read_table_rows

RETRACTED_TYPE = (
    '<PublicationTypeList><PublicationType UI="D016441">x</PublicationType></PublicationTypeList>'
)
STRUCTURED_ABSTRACT = (
    '<Abstract><AbstractText Label="AIM">Find the cause.</AbstractText>'
    '<AbstractText Label="RESULTS AND OUTLOOK">Lead causes gout.</AbstractText></Abstract>'
)


def write_corpus(
    make_project,
    files,
    *,
    corpus_input=None,
    shard_bytes=8_000_000,
    workers=1,
    skip_bad=False,
    clear_artifacts=False,
    **project_options,
):
    """Write `files`, a dict from name to content, and return a project that has them as its corpus."""
    root = make_project(
        inputs={"corpus": corpus_input or list(files)}, corpus={"shard_bytes": shard_bytes}, **project_options
    ).root
    if clear_artifacts:
        shutil.rmtree(root / "artifacts", ignore_errors=True)
    for name, content in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return remapcli.Project(root, workers=workers, skip_bad=skip_bad)


def read_document_texts(project):
    """Return the id and the text of each document that is not dropped."""
    return read_table_rows(project, "documents", "doc_id", "text")


def format_jsonl(*records):
    """Format dicts as JSON Lines."""
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records)


def format_pubmed_xml(*records):
    """Format a PubMed XML file with three header lines, followed by one line for each record."""
    prolog = '<?xml version="1.0" encoding="utf-8"?>\n<!DOCTYPE PubmedArticleSet SYSTEM "pubmed.dtd">'
    return "\n".join([prolog, "<PubmedArticleSet>", *records, "</PubmedArticleSet>\n"])


def format_article(pmid, title, article_xml="", *, citation_xml="", version=1):
    """Format a <PubmedArticle>, with extra children for <Article> and for <MedlineCitation>."""
    return (
        f'<PubmedArticle><MedlineCitation><PMID Version="{version}">{pmid}</PMID>'
        f"<Article><ArticleTitle>{title}</ArticleTitle>{article_xml}</Article>{citation_xml}"
        "<CommentsCorrectionsList><CommentsCorrections><PMID>777</PMID></CommentsCorrections>"
        "</CommentsCorrectionsList></MedlineCitation></PubmedArticle>"
    )


def format_deletion(*pmids, version=1):
    """Format a <DeleteCitation>."""
    pmid_elements = "".join(f'<PMID Version="{version}">{pmid}</PMID>' for pmid in pmids)
    return f"<DeleteCitation>{pmid_elements}</DeleteCitation>"


def format_medline(pmid, title, *field_lines):
    """Format a MEDLINE record, followed by a blank line."""
    return "\n".join([f"PMID- {pmid}", f"TI  - {title}", *field_lines, "\n"])
