"""Formatting one generated document as a record of each corpus format."""

import json
from itertools import batched

SENTENCES_PER_PARAGRAPH = 6
WORDS_PER_MEDLINE_LINE = 10
MAX_WIKI_LINKS = 20


def format_pubmed(document):
    """Return a PubmedArticle element."""
    author = "<Author><LastName>Name</LastName><Initials>A</Initials></Author>"
    return (
        f'<PubmedArticle><MedlineCitation><PMID Version="1">{document["id"]}</PMID>'
        f"<Article><ArticleTitle>{document['title']}</ArticleTitle>"
        f"<Abstract><AbstractText>{document['text']}</AbstractText></Abstract>"
        f"<AuthorList>{author * 6}</AuthorList></Article></MedlineCitation></PubmedArticle>\n"
    )


def format_medline(document):
    """Return a MEDLINE record."""
    lines = batched(document["text"].split(), WORDS_PER_MEDLINE_LINE, strict=False)
    abstract = "\n      ".join(map(" ".join, lines))
    return f"PMID- {document['id']}\nTI  - {document['title']}\nAB  - {abstract}\n\n"


def format_pubtator(document):
    """Return a PubTator record with mentions and relations."""
    pmid = document["id"]
    lines = [f"{pmid}|t|{document['title']}", f"{pmid}|a|{document['text']}"]
    for mention in document["mentions"]:
        lines.append("{pmid}\t{start}\t{end}\t{name}\t{semantic_type}\t{id}".format(pmid=pmid, **mention))
    for edge in document["edges"]:
        lines.append("{pmid}\t{relation}\t{head}\t{tail}".format(pmid=pmid, **edge))
    return "\n".join(lines) + "\n\n"


def format_bioc_xml(document):
    """Return a BioC document element with one annotated passage."""
    annotations = "".join(
        f'<annotation><infon key="type">{mention["semantic_type"]}</infon>'
        f'<infon key="identifier">{mention["id"]}</infon>'
        f'<location offset="{mention["start"]}" length="{len(mention["name"])}"/>'
        f"<text>{mention['name']}</text></annotation>"
        for mention in document["mentions"]
    )
    return (
        f"<document><id>{document['id']}</id><passage><offset>0</offset>"
        f"<text>{document['title']} {document['text']}</text>{annotations}</passage></document>\n"
    )


def format_bioc_json(document):
    """Return a BioC document object with one annotated passage."""
    annotations = [
        {
            "infons": {"type": mention["semantic_type"], "identifier": mention["id"]},
            "locations": [{"offset": mention["start"], "length": len(mention["name"])}],
            "text": mention["name"],
        }
        for mention in document["mentions"]
    ]
    passage = {"offset": 0, "text": f"{document['title']} {document['text']}", "annotations": annotations}
    return json.dumps({"id": document["id"], "passages": [passage]})


def format_markdown(document):
    """Return a Markdown page."""
    return f"# {document['title']}\n" + _format_paragraphs(document["text"], "\n", "\n")


def format_html(document):
    """Return an HTML page."""
    body = _format_paragraphs(document["text"], "<p>", "</p>")
    return f"<html><body><h1>{document['title']}</h1><h2>Notes</h2>{body}</body></html>"


def format_jats(document):
    """Return a JATS article."""
    body = _format_paragraphs(document["text"], "<p>", "</p>")
    return (
        f'<article><front><article-meta><article-id pub-id-type="pmid">{document["id"]}</article-id>'
        f"<title-group><article-title>{document['title']}</article-title></title-group>"
        f"</article-meta></front><body><sec><title>Notes</title>{body}</sec></body></article>"
    )


def format_mediawiki(document):
    """Return a MediaWiki page element with links and citation templates."""
    text = document["text"]
    for name in {mention["name"] for mention in document["mentions"][:MAX_WIKI_LINKS]}:
        text = text.replace(f" {name} ", f" [[{name}]] ", 1)
    body = _format_paragraphs(text, "\n", "&lt;ref&gt;{{cite journal|title=A study}}&lt;/ref&gt;\n")
    return (
        f"<page><title>{document['title']}</title><ns>0</ns><id>{document['id']}</id>"
        f"<revision><text>== Notes =={body}</text></revision></page>\n"
    )


def _format_paragraphs(text, prefix, suffix):
    paragraphs = batched(text.split(". "), SENTENCES_PER_PARAGRAPH, strict=False)
    return "".join(prefix + ". ".join(sentences) + suffix for sentences in paragraphs)
