"""The records that every page reader yields, and the limits on a page."""

from typing import Literal, NamedTuple

from remapcli.readers.literature.types import HEADING_SEPARATOR, Document, Section

MAX_PAGE_BYTES = 16_000_000
MAX_NESTING_DEPTH = 200
PAGE_TOO_LARGE_MESSAGE = f"the page is larger than {MAX_PAGE_BYTES // 10**6} MB. Split it."
NESTING_TOO_DEEP_MESSAGE = (
    f"the page's markup is nested more than {MAX_NESTING_DEPTH} levels deep. "
    "Close its open tags, or flatten it."
)

type PassageKind = Literal["paragraph", "item", "cell", "field", "header"]


class MalformedPageError(Exception):
    """A page cannot be parsed. The reader that catches this error adds the file and the line."""


class Label(NamedTuple):
    """An ancestor of a passage in the outline of its page.

    The kinds are:
        heading: A section heading.
        lead: A caption, or the paragraph that directly precedes a list.
        item: An enclosing list item, a defined term, or the first cell of a table row.
        term: A term of a description list whose description is only a nested list.
        column: A column header of a table.
    """

    kind: Literal["heading", "lead", "item", "term", "column"]
    text: str


type Labels = tuple[Label, ...]  # outermost first


class Passage(NamedTuple):
    """A paragraph, list item, table cell, infobox field or header, with its position in the outline."""

    kind: PassageKind
    text: str  # A line feed stands for a line break in the rendered page.
    headings: tuple[str, ...]
    labels: Labels = ()

    @property
    def section(self) -> str:
        """The heading path. The name of an infobox field counts as its last heading."""
        field_names = [label.text for label in self.labels if label.kind == "item" and self.kind == "field"]
        return HEADING_SEPARATOR.join([*self.headings, *field_names[:1]])


class Page(NamedTuple):
    """A parsed page, in the same representation for every format."""

    id: str
    title: str
    line_number: int
    passages: list[Passage]
    is_retracted: bool = False

    def to_document(self) -> Document:
        """Convert to a document with one section per passage, so that no sentence spans two list items."""
        sections = [
            Section(passage.section, text)
            for passage in self.passages
            for text in ([passage.text] if passage.kind == "paragraph" else passage.text.split("\n"))
        ]
        return Document(self.id, self.title, sections, self.line_number, retracted=self.is_retracted)
