"""The reader of Markdown pages: CommonMark with tables and YAML front matter."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import yaml
from markdown_it import MarkdownIt

from remapcli.core.error_policy import ErrorPolicy
from remapcli.readers.pages.html import parse_html_page
from remapcli.readers.pages.reader import derive_title, read_page_text
from remapcli.readers.pages.types import MAX_NESTING_DEPTH, NESTING_TOO_DEEP_MESSAGE, MalformedPageError, Page

_FRONT_MATTER_PATTERN = re.compile(r"---[ \t]*\n(?=[\w#])(.*?\n)(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_FOOTNOTE_PATTERN = re.compile(r"^\[\^[^\]\s]{1,99}\]:.*|\[\^[^\]\s]{1,99}\]", re.MULTILINE)


def read_markdown(path: Path, default_id: str, error_policy: ErrorPolicy) -> Iterator[Page]:
    """Yield the page of a Markdown file."""
    title, body = _split_front_matter(read_page_text(path))
    parser = _get_parser()
    tokens = parser.parse(_FOOTNOTE_PATTERN.sub("", body))
    # The parser silently drops content that is nested beyond `maxNesting`.
    if any(token.level >= MAX_NESTING_DEPTH - 1 for token in tokens):
        raise MalformedPageError(NESTING_TOO_DEEP_MESSAGE)
    page = parse_html_page(parser.renderer.render(tokens, parser.options, {}), default_id, title)
    yield page._replace(title=page.title or derive_title(path))


@cache
def _get_parser() -> MarkdownIt:
    return MarkdownIt("commonmark", {"maxNesting": MAX_NESTING_DEPTH}).enable(["table", "strikethrough"])


def _split_front_matter(text: str) -> tuple[str, str]:
    """Return the title in the front matter, or "" if there is none, and the text after the front matter."""
    match = _FRONT_MATTER_PATTERN.match(text)
    if not match:
        return "", text
    try:
        fields = yaml.load(match[1], yaml.BaseLoader)  # BaseLoader constructs only strings, lists and dicts.
    except yaml.YAMLError, RecursionError:
        raise MalformedPageError(
            "the front matter is not valid YAML. Quote any value that contains a colon."
        ) from None
    if not isinstance(fields, dict):  # The dashes are two horizontal rules with text between them.
        return "", text
    title = fields.get("title")
    return (title.strip() if isinstance(title, str) else ""), text[match.end() :]
