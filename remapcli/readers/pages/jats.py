"""The reader of JATS articles, as PubMed Central distributes them, and of BITS book chapters."""

from collections.abc import Iterator
from pathlib import Path

from lxml import etree

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.xml_stream import (
    Element,
    extract_inline_text,
    extract_raw_text,
    get_local_name,
    iter_records,
)
from remapcli.readers.pages.outline import extract_passages
from remapcli.readers.pages.types import MalformedPageError, Page

_HTML_TAG_BY_JATS_TAG = {
    **dict.fromkeys(("sec", "abstract", "app", "boxed-text", "statement", "book-part"), "section"),
    **dict.fromkeys(("fig", "supplementary-material"), "figure"),
    **dict.fromkeys(("p", "caption", "disp-quote", "table-wrap", "attrib", "speech", "verse-line"), "div"),
    **{tag: tag for tag in ("table", "thead", "tbody", "tfoot", "tr", "th", "td")},
    "list": "ul",
    "list-item": "li",
    "def-list": "dl",
    "def-item": "div",
    "term": "dt",
    "def": "dd",
    "break": "br",
    "preformat": "pre",
    "code": "pre",
    "title": "div",
}
_SKIPPED_TAGS = frozenset(
    {"ref-list", "fn", "fn-group", "table-wrap-foot", "ack", "label", "object-id", "sec-meta", "kwd-group"}
    | {"permissions", "alt-text", "long-desc", "tex-math", "col", "colgroup", "index-term", "book-part-meta"}
)
_CONTENT_PATHS = ("{*}body", "{*}back/{*}app-group", "{*}back/{*}sec", "{*}floats-group")


def read_jats(path: Path, default_id: str, error_policy: ErrorPolicy) -> Iterator[Page]:
    """Yield a page for each article or book part. After the first, `default_id` gets a suffix like "#2"."""
    for index, article in enumerate(iter_records(path, ["article", "book-part"], error_policy)):
        try:
            yield _parse_article(article, f"{default_id}#{index + 1}" if index else default_id)
        except MalformedPageError as error:
            error_policy.report_error(path, article.sourceline, str(error))


def _parse_article(article: Element, default_id: str) -> Page:
    metadata = _find_first(article, "{*}front/{*}article-meta", "{*}book-part-meta")
    if metadata is None:
        metadata = etree.Element("article-meta")
    title = _find_first(metadata, "{*}title-group/{*}article-title", "{*}title-group/{*}title")
    retraction_notice = metadata.find("{*}related-article[@related-article-type='retraction-forward']")
    return Page(
        id=_get_article_id(metadata) or default_id,
        title=extract_inline_text(title),
        line_number=article.sourceline,
        passages=extract_passages(_convert_article(article, metadata)),
        is_retracted=retraction_notice is not None or article.get("article-type") == "retracted-article",
    )


def _find_first(parent: Element, *element_paths: str) -> Element | None:
    return next((element for path in element_paths for element in parent.iterfind(path)), None)


def _get_article_id(metadata: Element) -> str | None:
    """Return the PMID, the PMC id or the DOI, in that order of preference."""
    ids = {
        element.get("pub-id-type"): extract_inline_text(element)
        for element in metadata.iterfind("{*}article-id")
    }
    pmc_id = ids.get("pmc") or ids.get("pmcid")
    if pmc_id:
        pmc_id = "PMC" + pmc_id.removeprefix("PMC")
    return ids.get("pmid") or pmc_id or ids.get("doi")


def _convert_article(article: Element, metadata: Element) -> Element:
    """Return the abstracts and the content of `article` as an HTML tree."""
    root = etree.Element("div")
    for abstract in metadata.iterfind("{*}abstract"):
        section = _convert_element(abstract, root, heading_level=1)
        if abstract.find("{*}title") is None:
            heading = etree.Element("h2")
            heading.text = "Abstract"
            section.insert(0, heading)
    for content_path in _CONTENT_PATHS:
        for element in article.iterfind(content_path):
            _convert_element(element, root, heading_level=1)
    return root


def _convert_element(source: Element, parent: Element, heading_level: int) -> Element:
    """Append the HTML equivalent of the JATS element `source` to `parent`, and return it."""
    source_tag = get_local_name(source)
    target = etree.SubElement(parent, _HTML_TAG_BY_JATS_TAG.get(source_tag, "span"))
    for attribute in ("colspan", "rowspan"):
        target.set(attribute, source.get(attribute, ""))
    if source_tag == "math" or not len(source):
        target.text = extract_raw_text(source)
        return target
    if target.tag == "section":
        heading_level += 1
    target.text = source.text
    for child in source:
        if child.tag is etree.Entity:
            _convert_entity(child, target).tail = child.tail
            continue
        child_tag = get_local_name(child)
        if child_tag in _SKIPPED_TAGS or _is_citation_mark(child):
            _append_text(target, child.tail)
            continue
        converted_child = _convert_element(child, target, heading_level)
        converted_child.tail = child.tail
        if child_tag == "title" and target.tag == "section":
            converted_child.tag = f"h{heading_level}"
        elif child_tag == "title" and target.tag in ("ul", "dl"):  # A list's title becomes its lead.
            _append_text(target, converted_child.tail)
            converted_child.tail = None
            target.addprevious(converted_child)
        elif child_tag == "caption" and source_tag == "boxed-text" and child.find("{*}title") is not None:
            converted_child[0].tag = f"h{heading_level}"
    return target


def _convert_entity(entity: Element, parent: Element) -> Element:
    """Append a `span` with the replacement text of an entity reference to `parent`, and return it."""
    span = etree.SubElement(parent, "span")
    span.append(etree.Entity(entity.name))
    span.text = extract_raw_text(span)
    del span[0]
    return span


def _append_text(element: Element, text: str | None) -> None:
    if len(element):
        element[-1].tail = (element[-1].tail or "") + (text or "")
    else:
        element.text = (element.text or "") + (text or "")


def _is_citation_mark(element: Element) -> bool:
    """Return whether `element` is a citation or footnote mark that would merge with the preceding word.

    Citations such as "[1]" and "Doe 2001" are not marks in this sense.
    """
    tag = get_local_name(element)
    if tag == "sup":
        return element.find("{*}xref") is not None
    if tag != "xref" or element.get("ref-type") not in ("bibr", "fn", "table-fn"):
        return False
    previous_sibling = element.getprevious()
    preceding_text = (element.getparent().text if previous_sibling is None else previous_sibling.tail) or " "
    follows_word = preceding_text[-1].isalpha() or preceding_text[-1] == "."
    is_unbracketed = extract_inline_text(element)[:1] not in "[("
    return (follows_word and is_unbracketed) or element.find("{*}sup") is not None
