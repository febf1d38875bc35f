"""The reader of HTML pages. It removes boilerplate such as navigation, scripts and references."""

import re
from collections.abc import Iterator
from pathlib import Path

from lxml import etree
from w3lib.encoding import html_to_unicode

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.io.xml_stream import Element
from remapcli.readers.pages.outline import extract_passages, extract_plain_text
from remapcli.readers.pages.reader import read_page_bytes
from remapcli.readers.pages.types import NESTING_TOO_DEEP_MESSAGE, MalformedPageError, Page

_BOILERPLATE_TAGS = frozenset(
    {"script", "style", "noscript", "template", "nav", "aside", "footer", "svg", "iframe", "object"}
    | {"select", "textarea", "dialog", "annotation", "title"}
)
_BOILERPLATE_ROLES = frozenset(
    {"navigation", "contentinfo", "complementary", "search", "menu", "menubar", "dialog"}
    | {"doc-toc", "doc-bibliography", "doc-endnotes", "doc-noteref", "doc-biblioref"}
)
# The classes and ids that MediaWiki, the documentation generators and most themes use.
_BOILERPLATE_NAMES = frozenset(
    {"toc", "nav", "navbar", "navigation", "navbox", "menu", "sidebar", "breadcrumb", "breadcrumbs", "footer"}
    | {"editsection", "mw-editsection", "mw-jump-link", "catlinks", "printfooter", "hatnote", "noprint"}
    | {"reference", "references", "reflist", "ref-list", "footnotes", "footnote-ref", "headerlink"}
)
_CITATION_NUMBERS_PATTERN = re.compile(r"\[?\d+(?:\s*[,–-]\s*\d+)*\]?")
_SITE_HEADER_XPATH = ".//header[not(ancestor::article | ancestor::section | ancestor::main | .//h2)]"


def read_html(path: Path, default_id: str, error_policy: ErrorPolicy) -> Iterator[Page]:
    """Yield the page of an HTML file."""
    yield parse_html_page(decode_html(read_page_bytes(path)), default_id)


def decode_html(content: bytes, content_type: str | None = None) -> str:
    """Decode `content` with the charset that it or the HTTP header `content_type` declares.

    Raises:
        MalformedPageError: If `content` is not valid in that charset.
    """
    encoding, text = html_to_unicode(content_type, content)
    if text.count("\ufffd") > content.count("\ufffd".encode()) or "\0" in text:
        raise MalformedPageError(f"the page is not valid {encoding.upper()} text. Save the file as UTF-8.")
    return text


def parse_html_page(markup: str, page_id: str, title: str = "", line_number: int = 1) -> Page:
    """Parse HTML into a page. `title` defaults to the main heading, and then to the `title` element."""
    root = _parse_tree(markup)
    document_title = next(map(extract_plain_text, root.xpath("//title[not(ancestor::svg)]")), "")
    _remove_boilerplate(root)
    main_elements = root.xpath("//main | //*[@role='main']")
    body = main_elements[0] if len(main_elements) == 1 else root

    heading, heading_text = _find_main_heading(root, body, document_title)
    if heading is not None and title in ("", heading_text):
        title = heading_text
        heading.clear(keep_tail=True)
    for header in body.xpath(_SITE_HEADER_XPATH):
        header.clear(keep_tail=True)
    return Page(page_id, title or document_title, line_number, extract_passages(body))


def _parse_tree(markup: str) -> Element:
    parser = etree.HTMLParser(encoding="utf-8", remove_comments=True, remove_pis=True, huge_tree=True)
    # A browser renders the content after these end tags, but libxml2 drops it.
    markup = re.sub(r"</(?:body|html)\s*>|[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", markup, flags=re.IGNORECASE)
    root = etree.fromstring(markup.encode(), parser) if markup.strip() else None
    if any(error.type_name == "ERR_RESOURCE_LIMIT" or "depth" in error.message for error in parser.error_log):
        raise MalformedPageError(NESTING_TOO_DEEP_MESSAGE)
    return etree.Element("html") if root is None else root


def _find_main_heading(root: Element, body: Element, document_title: str) -> tuple[Element | None, str]:
    """Return the `h1` that names the page, if any, and its text.

    The site's name can be an `h1` too, so prefer one in `body`, and one that starts `document_title`.
    """
    headings = [
        (heading, extract_plain_text(heading)) for heading in body.xpath(".//h1") or root.xpath("//h1")
    ]
    headings = [(heading, text) for heading, text in headings if text]
    for heading, text in headings:
        if document_title.startswith(text):
            return heading, text
    return headings[0] if headings else (None, "")


def _remove_boilerplate(root: Element) -> None:
    # Classify every element before renaming any, because the classification inspects descendants.
    boilerplate_elements = [element for element in root.iter() if _is_boilerplate(element)]
    for element in boilerplate_elements:
        element.tag = "boilerplate"
    etree.strip_elements(root, "boilerplate", with_tail=False)


def _is_boilerplate(element: Element) -> bool:
    tag = element.tag
    role = element.get("role")
    if (
        (tag == "sup" and _is_citation_mark(element))
        or tag in _BOILERPLATE_TAGS
        or role in _BOILERPLATE_ROLES
    ):
        return True
    names = element.get("class", "").lower().split()
    if tag in ("div", "table", "ul", "ol", "section"):
        names.append(element.get("id", "").lower())
    if _BOILERPLATE_NAMES.isdisjoint(names) and role != "banner":
        return False
    # Themes also put these names on the element that wraps the whole page.
    return tag not in ("html", "body", "main") and not element.xpath(".//h1 | .//main")


def _is_citation_mark(superscript: Element) -> bool:
    """Return whether `superscript` is a linked number, which would merge with the preceding word."""
    is_link = superscript.find("a") is not None or superscript.getparent().tag == "a"
    return is_link and bool(_CITATION_NUMBERS_PATTERN.fullmatch(extract_plain_text(superscript)))
