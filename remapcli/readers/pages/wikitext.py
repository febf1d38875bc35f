"""The reader of MediaWiki markup, which it renders as HTML.

Template definitions are not available, so common templates are emulated and all others are dropped.
"""

import re
from collections import Counter
from collections.abc import Iterator
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import mwparserfromhell
from mwparserfromhell import nodes

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.pages.html import parse_html_page
from remapcli.readers.pages.reader import derive_title, read_page_text
from remapcli.readers.pages.types import (
    MAX_NESTING_DEPTH,
    MAX_PAGE_BYTES,
    NESTING_TOO_DEEP_MESSAGE,
    PAGE_TOO_LARGE_MESSAGE,
    MalformedPageError,
    Page,
)


class _ListTags(NamedTuple):
    container: str
    item: str


_LIST_TAGS_BY_MARKER = {
    "*": _ListTags("ul", "li"),
    "#": _ListTags("ol", "li"),
    ";": _ListTags("dl", "dt"),
    ":": _ListTags("dl", "dd"),
}
_MARKER_SENTINEL = "\x02"  # precedes each list marker in rendered text, until `_render_blocks` consumes it
_LINE_PATTERN = re.compile(rf"((?:{_MARKER_SENTINEL}.)*)(.*)")  # Groups: the list markers, and the text.
_REDIRECT_PATTERN = re.compile(r"\s*#redirect\s*:?\s*\[\[", re.IGNORECASE)
# Removed before parsing: unbalanced markup in a comment or a citation makes the parser treat the enclosing
# markup as plain text.
_INVISIBLE_MARKUP_PATTERN = re.compile(
    r"<!--.*?(?:-->|\Z)|<ref\b[^<>]*/>|<ref\b[^<>]*>(?:(?!<ref\b).)*?</ref\s*>|__[A-Z]+__|^:+ *(?=\{\|)"
    f"|{_MARKER_SENTINEL}",
    re.DOTALL | re.MULTILINE,
)
# File, category and interlanguage links, which are not rendered as text.
_NON_TEXT_LINK_PATTERN = re.compile(r"\s*(?:(?i:file|image|category)\s*:|[a-z]{2,3}(?:-[a-z]+)*:[^|]*$)")
# The parser treats an unpaired tag as text, whereas MediaWiki treats it as a tag.
_UNPAIRED_TAG_PATTERN = re.compile(
    r"&lt;(/?)(br|li|p|div|span|center|small|font|b|i)(?: [^&\n]*=[^&\n]*| ?/?)&gt;"
)
_OPENING_BY_CLOSING_BRACKET = {"}}": "{{", "]]": "[[", "|}": "{|"}
_DELIMITER_PATTERN = re.compile(
    r"\{\{|\}\}|\[\[|\]\]|\{\||\|\}(?!\})"
    r"|<(?P<slash>/)?(?!(?:w?br|hr|li|d[dt]|t[dhr])\b)(?P<tag>[a-z]+)\b[^<>]*(?<!/)>",
    re.IGNORECASE,
)
_SKIPPED_TAGS = frozenset(
    {"ref", "references", "gallery", "imagemap", "math", "timeline", "score", "graph", "includeonly"}
    | {"templatedata", "templatestyles", "categorytree", "inputbox", "mapframe"}
)
_LIST_TEMPLATES = frozenset({"hlist", "ubl", "ubil", "unbulleted list", "bulleted list", "ordered list"})
# Templates that only format a text, grouped by the positional argument that holds the text.
_LAST_ARGUMENT_TEMPLATES = frozenset(
    {"plainlist", "plain list", "flatlist", "flat list", "columns-list", "columns list", "collist", "div col"}
    | {"nowrap", "nobr", "small", "smaller", "big", "em", "strong", "sub", "sup", "lang", "transl", "math"}
)
_FIRST_ARGUMENT_TEMPLATES = frozenset(
    {"quote", "blockquote", "abbr", "tooltip", "ill", "vanchor", "visible anchor"}
)
_PUNCTUATION_BY_TEMPLATE = {
    "ndash": "–",
    "mdash": "—",
    "snd": " – ",
    "spaced ndash": " – ",
    "nbsp": " ",
    "!": "|",
    "'": "'",
}


def read_wikitext(path: Path, default_id: str, error_policy: ErrorPolicy) -> Iterator[Page]:
    """Yield the page of a wikitext file, unless it is a redirect. The file name provides the title."""
    wikitext = read_page_text(path)
    if not is_redirect(wikitext):
        yield parse_wikitext_page(wikitext, default_id, derive_title(path), line_number=1)


def is_redirect(wikitext: str) -> bool:
    """Return whether `wikitext` starts with a #REDIRECT directive."""
    return bool(_REDIRECT_PATTERN.match(wikitext))


def parse_wikitext_page(wikitext: str, page_id: str, title: str, line_number: int) -> Page:
    """Parse `wikitext` into a page.

    Raises:
        MalformedPageError: If it exceeds `MAX_PAGE_BYTES` or `MAX_NESTING_DEPTH`.
    """
    if len(wikitext) > MAX_PAGE_BYTES:
        raise MalformedPageError(PAGE_TOO_LARGE_MESSAGE)
    wikitext = _INVISIBLE_MARKUP_PATTERN.sub("", wikitext)
    _check_nesting(wikitext)
    try:
        markup = _render_blocks(mwparserfromhell.parse(wikitext, skip_style_tags=True))
    except RecursionError:
        raise MalformedPageError(NESTING_TOO_DEEP_MESSAGE) from None
    return parse_html_page(f"<body>{markup}", page_id, title, line_number)


def _check_nesting(wikitext: str) -> None:
    """Reject deep nesting early: the parser scans to the end of the page for each unclosed bracket or tag."""
    depths: Counter[str] = Counter()
    for match in _DELIMITER_PATTERN.finditer(wikitext):
        delimiter = (match["tag"] or match[0]).lower()
        is_closing = match["slash"] or delimiter in _OPENING_BY_CLOSING_BRACKET
        delimiter = _OPENING_BY_CLOSING_BRACKET.get(delimiter, delimiter)
        depths[delimiter] = max(0, depths[delimiter] + (-1 if is_closing else 1))
        if depths[delimiter] > MAX_NESTING_DEPTH:
            raise MalformedPageError(NESTING_TOO_DEEP_MESSAGE)


def _render_blocks(wikicode: Any) -> str:
    """Render `wikicode` as one line of HTML, building lists from the markers at the start of each line."""
    fragments: list[str] = []
    lines = _render_inline(wikicode).split("\n")
    last_index = len(lines) - 1
    open_markers = ""
    for index, line in enumerate(lines):
        markers, text = _LINE_PATTERN.findall(line)[0]
        markers = markers.replace(_MARKER_SENTINEL, "")
        fragments += _render_list_transition(open_markers, markers)
        if f"{_MARKER_SENTINEL}:" in text and markers.endswith(";"):  # "; term : definition"
            text = text.replace(f"{_MARKER_SENTINEL}:", "</dt><dd>", 1)
            markers = markers[:-1] + ":"
        if not markers and not text.strip() and 0 < index < last_index:
            fragments.append("<hr>")  # A blank line ends a paragraph.
        else:
            fragments.append(text.replace(_MARKER_SENTINEL, "") + (" " if index < last_index else ""))
        open_markers = markers
    fragments += _render_list_transition(open_markers, "")
    return "".join(fragments)


def _render_list_transition(previous_markers: str, markers: str) -> list[str]:
    """Return the tags that close and open lists between two lines with these list markers."""
    previous_levels = [_LIST_TAGS_BY_MARKER[marker] for marker in previous_markers]
    levels = [_LIST_TAGS_BY_MARKER[marker] for marker in markers]
    common_depth = 0
    for previous_level, level in zip(previous_levels, levels, strict=False):
        if previous_level.container != level.container:
            break
        common_depth += 1

    tags = [f"</{level.item}></{level.container}>" for level in reversed(previous_levels[common_depth:])]
    if common_depth:
        previous_item_tag = previous_levels[common_depth - 1].item
        item_tag = levels[common_depth - 1].item
        is_next_item = common_depth == len(levels)
        if is_next_item or (previous_item_tag, item_tag) == ("dt", "dd"):
            tags.append(f"</{previous_item_tag}><{item_tag}>")
    return tags + [f"<{level.container}><{level.item}>" for level in levels[common_depth:]]


def _render_inline(wikicode: Any) -> str:
    return "".join(map(_render_node, wikicode.nodes)) if wikicode else ""


def _render_node(node: Any) -> str:
    match node:
        case nodes.Text():
            text = re.sub("''+", "", node.value)  # Runs of apostrophes mark bold and italic text.
            return _UNPAIRED_TAG_PATTERN.sub(r"<\1\2>", escape(text, quote=False))
        case nodes.HTMLEntity():
            return escape(node.normalize(), quote=False)
        case nodes.Heading():
            return f"<h{node.level}>{_render_inline(node.title)}</h{node.level}>"
        case nodes.Wikilink() if not _NON_TEXT_LINK_PATTERN.match(str(node)[2:-2]):
            return _render_inline(node.text or node.title).removeprefix(":")
        case nodes.ExternalLink():
            return _render_inline(node.title if node.brackets else node.url)
        case nodes.Template():
            return _render_template(node)
        case nodes.Tag():
            return _render_tag(node)
    return ""


def _render_tag(node: Any) -> str:
    tag = str(node.tag).strip().lower()
    if node.wiki_markup in _LIST_TAGS_BY_MARKER:
        return _MARKER_SENTINEL + node.wiki_markup
    if tag in _SKIPPED_TAGS:
        return ""
    if tag in ("pre", "syntaxhighlight", "source"):
        return f"<pre>{escape(str(node.contents or ''))}</pre>".replace("\n", "<br>")
    start_tag = f"<{tag}{_render_attributes(node)}>"
    if tag in ("br", "hr"):
        return start_tag
    is_table_markup = tag in ("table", "tr") and node.wiki_markup
    content = _render_table_content(node, tag) if is_table_markup else _render_blocks(node.contents)
    return f"{start_tag}{content}</{tag}>"


def _render_attributes(node: Any) -> str:
    fragments = []
    for attribute in node.attributes:
        name = str(attribute.name).strip().lower()
        if name.isalpha():
            value = " ".join(str(attribute.value or "").split())
            fragments.append(f' {name}="{escape(value)}"')
    return "".join(fragments)


def _render_table_content(node: Any, tag: str) -> str:
    """Render the children of a table or a table row that is written in wiki markup."""
    children = [child for child in node.contents.nodes if not isinstance(child, nodes.Text) or child.strip()]
    content = "".join(map(_render_node, children)).replace("\n", " ")
    if tag == "table":
        # The parser represents a caption ("|+") as a cell.
        content = re.sub(r"^<td[^>]*>\+(.*?)</td>", r"<caption>\1</caption>", content)
        # The row marker is optional before the first row.
        content = re.sub(r"^((?:<caption>.*?</caption>)?)(<t[dh]\b.*?)(?=<tr\b|$)", r"\1<tr>\2</tr>", content)
    return content


def _render_template(template: Any) -> str:
    name = " ".join(template.name.strip_code().lower().replace("_", " ").split())
    if name.startswith("infobox"):
        return _render_infobox(template)
    positional_values = [
        parameter.value for parameter in template.params if str(parameter.name).strip().isdigit()
    ]
    if name in _LIST_TEMPLATES:
        return "<ul>" + "".join(f"<li>{_render_blocks(value)}</li>" for value in positional_values) + "</ul>"
    if name in ("convert", "cvt"):  # {{convert|2|h|min}} or {{convert|2|to|4|h|min}}
        words = [_render_blocks(value).strip() for value in positional_values]
        is_range = len(words) > 3 and words[2][:1].isdigit()
        return " ".join(words[:4] if is_range else words[:2])
    if name in _LAST_ARGUMENT_TEMPLATES or name in _FIRST_ARGUMENT_TEMPLATES:
        text_values = [
            parameter.value
            for parameter in template.params
            if str(parameter.name).strip() in ("text", "content")
        ]
        if not text_values:
            text_values = (
                positional_values[-1:] if name in _LAST_ARGUMENT_TEMPLATES else positional_values[:1]
            )
        text = "".join(map(_render_blocks, text_values))
        return f"<div>{text}</div>" if name.endswith("quote") else text
    return _PUNCTUATION_BY_TEMPLATE.get(name, "")


def _render_infobox(template: Any) -> str:
    caption = ""
    rows = []
    for parameter in template.params:
        name = str(parameter.name).strip().replace("_", " ")
        value = _render_blocks(parameter.value).strip()
        if name.lower() == "name":
            caption = f"<caption>{value}</caption>"
        elif value and not re.match(r"(?i)image|alt\b|width", name):
            rows.append(f"<tr><th>{escape(' '.join(name.split()))}</th><td>{value}</td></tr>")
    return f'<table class="infobox">{caption}{"".join(rows)}</table>'
