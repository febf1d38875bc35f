"""Conversion of an HTML tree into passages. Every page format is converted to HTML first."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from remapcli.readers.io.xml_stream import Element, collapse_whitespace
from remapcli.readers.pages.types import (
    MAX_NESTING_DEPTH,
    NESTING_TOO_DEEP_MESSAGE,
    Label,
    Labels,
    MalformedPageError,
    Passage,
    PassageKind,
)

MAX_TABLE_COLUMNS = 1000  # the limit on colspan in the HTML standard
# A bullet or a number in plain text. It does not match the initial of "E. coli".
LIST_MARKER_PATTERN = re.compile(
    r"[•◦▪●]\s*|[-–*]+\s*(?![\d\s])|\(?(?:\d{1,2}|[a-z]|[IVX]+|[A-Z](?!\. [a-z]))[.)]\s+"
)

_ITEM_BOUNDARY_PATTERN = re.compile(rf"\n(?={LIST_MARKER_PATTERN.pattern})")
_HEADING_TAG_PATTERN = re.compile(r"h(\d+)")
_BACK_MATTER_PATTERN = re.compile(
    r"(?:[\d.]+ )?(?:references?(?: and notes)?|notes and references|bibliography|footnotes|citations"
    r"|works cited|further reading|external links?|see also|related (?:pages|articles)"
    r"|(?:table of )?contents|navigation(?: menu)?):?",
    re.IGNORECASE,
)
_SECTION_TAGS = frozenset({"section", "article", "aside", "details", "figure", "blockquote"})
_LIST_TAGS = frozenset({"ul", "ol", "dl", "menu", "dir"})
_BLOCK_TAGS = frozenset(
    {"p", "div", "pre", "hr", "main", "header", "center", "address", "form", "fieldset", "legend"}
    | {"figcaption", "caption", "tr", "td", "th", "dt", "dd"}
)
_TABLE_STRUCTURE_TAGS = frozenset({"caption", "colgroup", "col", "thead", "tbody", "tfoot"})
# From a `dt`, the list at the start of a description that has no text of its own.
_TERM_LIST_XPATH = (
    "following-sibling::*[1][self::dd][not(text()[normalize-space()])]/*[1][self::ul or self::ol]"
)


def extract_passages(root: Element) -> list[Passage]:
    """Return the passages under `root` in document order, except back matter such as references."""
    builder = _OutlineBuilder()
    builder.visit_block(root, "paragraph", (), depth=0)
    return [
        passage
        for passage in builder.passages
        if not any(map(_BACK_MATTER_PATTERN.fullmatch, passage.headings))
    ]


def extract_plain_text(element: Element) -> str:
    """Return the text of `element` on one line. Modifies the tree, by adding a space after each block."""
    for child in element.iter("br", "p", "div", "li"):
        child.tail = f" {child.tail or ''}"
    return collapse_whitespace("".join(element.itertext()))


def strip_list_marker(text: str) -> str:
    """Remove a leading bullet or number from `text`."""
    match = LIST_MARKER_PATTERN.match(text)
    return text[match.end() :] if match else text


class _Heading(NamedTuple):
    level: int
    text: str


class _PlainTextItem(NamedTuple):
    """An item of a list that is written with bullets or numbers in plain text, not with list tags."""

    marker_style: str
    text: str


class _TableCell(NamedTuple):
    last_row_index: int  # of the rows that the cell spans
    text: str


@dataclass
class _TableState:
    """What the rows visited so far contribute to the labels of later cells."""

    is_infobox: bool
    column_headers: dict[int, str] = field(default_factory=dict)  # by column index
    latest_cells: dict[int, _TableCell] = field(default_factory=dict)  # by column index
    row_group_labels: Labels = ()  # from the last row that consists of a single, spanning cell

    def find_free_column(self, row_index: int, column_index: int) -> int:
        """Return the first column from `column_index` on that no cell occupies in this row."""
        while (cell := self.latest_cells.get(column_index)) and cell.last_row_index >= row_index:
            column_index += 1
        return column_index

    def get_cell_kind(self, column_index: int, is_header_row: bool) -> PassageKind:
        """Return the kind of a cell's passages. The first column of an infobox holds the field names."""
        if is_header_row or (self.is_infobox and column_index == 0):
            return "header"
        return "field" if self.is_infobox else "cell"

    def get_cell_labels(self, column_index: int) -> Labels:
        """Return the row group, the first cell of the row and the column header."""
        row_labels = [Label("item", self.latest_cells[0].text)] if column_index else []
        column_label = Label("column", self.column_headers.get(column_index, ""))
        return (*self.row_group_labels, *row_labels, column_label)


class _OutlineBuilder:
    """A tree visitor that buffers inline text, and emits it as a passage at each block boundary.

    In every method, `kind` and `labels` are those of the passages to emit, and `depth` is the nesting depth.
    """

    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self._headings: list[_Heading] = []
        self._text_buffer: list[str] = []
        self._lead_labels: Labels = ()  # the last paragraph, until a list, a table or a heading follows it
        self._open_items: list[_PlainTextItem] = []  # outermost first
        self._is_preformatted = False

    def visit_block(self, element: Element, kind: PassageKind, labels: Labels, depth: int) -> str:
        """Emit the content of `element` as separate passages, and return the text of the first."""
        start_index = len(self.passages)
        self._visit_children(element, kind, labels, depth, start_index)
        self._flush_text(kind, labels)
        return self._get_block_text(start_index, labels)

    def _get_block_text(self, start_index: int, labels: Labels) -> str:
        """Return the text of a block's first passage, or "" if that is absent or in a nested list."""
        if start_index < len(self.passages) and self.passages[start_index].labels == labels:
            return self.passages[start_index].text
        return ""

    def _visit_children(
        self, element: Element, kind: PassageKind, labels: Labels, depth: int, start_index: int
    ) -> None:
        """Visit the content of `element`. The enclosing block's passages begin at `start_index`."""
        _check_depth(depth)
        self._buffer_text(element.text)
        for child in element:
            tag = child.tag
            if tag == "br" or (tag in _BLOCK_TAGS and kind == "item"):
                self._text_buffer.append("\n")
                self._visit_children(child, kind, labels, depth + 1, start_index)
                self._text_buffer.append("\n")
            elif tag in _LIST_TAGS or tag in ("li", "table"):
                self._flush_text(kind, labels)
                nested_labels = self._get_nested_labels(kind, labels, start_index)
                self._reset_list_state()
                if tag == "table":
                    self._visit_table(child, nested_labels, depth + 1)
                else:
                    self._visit_list(child, kind, nested_labels, depth + 1)
                self._lead_labels = ()
            elif tag == "summary" or _HEADING_TAG_PATTERN.fullmatch(tag):
                self._flush_text(kind, labels)
                # A `summary` ranks below every heading, and below the `summary` of an enclosing `details`.
                level = MAX_NESTING_DEPTH + depth if tag == "summary" else int(tag[1:])
                self._push_heading(level, extract_plain_text(child))
            elif tag in _BLOCK_TAGS or tag in _SECTION_TAGS:
                self._visit_container(child, kind, labels, depth + 1, start_index)
            else:
                self._visit_children(child, kind, labels, depth + 1, start_index)
            self._buffer_text(child.tail)

    def _get_nested_labels(self, kind: PassageKind, labels: Labels, start_index: int) -> Labels:
        """Extend `labels` for a list or a table, with the item that encloses it or else with its lead."""
        parent_text = "" if kind == "paragraph" else self._get_block_text(start_index, labels)
        return (*labels, Label("item", parent_text)) if parent_text else (*labels, *self._lead_labels)

    def _visit_container(
        self, element: Element, kind: PassageKind, labels: Labels, depth: int, start_index: int
    ) -> None:
        """Visit a block or a sectioning element. The scope of a heading ends with its sectioning element."""
        tag = element.tag
        self._flush_text(kind, labels)
        outer_headings = self._headings
        was_preformatted = self._is_preformatted
        passage_count = len(self.passages)
        self._is_preformatted |= tag == "pre"
        self._visit_children(element, kind, labels, depth, start_index)
        self._flush_text(kind, labels)
        self._is_preformatted = was_preformatted
        # The heading of a `section` that contains no passage applies to what follows the `section`.
        if tag in _SECTION_TAGS and (len(self.passages) > passage_count or tag != "section"):
            self._headings = outer_headings
            self._lead_labels = ()

    def _visit_list(self, element: Element, kind: PassageKind, labels: Labels, depth: int) -> None:
        """Visit a list, or an `li` that is outside any list."""
        _check_depth(depth)
        kind = "field" if kind == "field" else "item"
        is_orphan_item = element.tag == "li"
        if not is_orphan_item and element.text and element.text.strip():
            self._emit_passage(kind, collapse_whitespace(element.text), labels)
        children: Iterable[Element] = [element] if is_orphan_item else element
        previous_item = Label("item", "")
        for child in children:
            nested_labels = (*labels, previous_item) if previous_item.text else labels
            if child.tag in _LIST_TAGS:  # Editors often make a nested list a sibling of its parent item.
                self._visit_list(child, kind, nested_labels, depth + 1)
            elif child.tag == "dd":
                self.visit_block(child, kind, nested_labels, depth + 1)
            elif child.tag == "div" and any(grandchild.tag in ("li", "dt") for grandchild in child):
                self._visit_list(child, kind, labels, depth + 1)
            elif _HEADING_TAG_PATTERN.fullmatch(child.tag):
                self._push_heading(int(child.tag[1:]), extract_plain_text(child))
            elif child.tag == "dt" and child.xpath(_TERM_LIST_XPATH):
                previous_item = Label("term", self.visit_block(child, "header", labels, depth + 1))
            else:
                previous_item = Label("item", self.visit_block(child, kind, labels, depth + 1))
            if not is_orphan_item:  # The caller buffers the tail of an orphan item.
                self._buffer_text(child.tail)
                self._flush_text(kind, labels)

    def _visit_table(self, table: Element, labels: Labels, depth: int) -> None:
        state = _TableState(is_infobox="infobox" in table.get("class", "").split())
        if _is_layout_table(table, state.is_infobox):
            self.visit_block(table, "paragraph", labels, depth)
            return
        for caption in table.iterchildren("caption"):
            labels = (*labels, Label("lead", self.visit_block(caption, "header", labels, depth + 1)))
        for row_index, row in enumerate(table.xpath("tr | thead/tr | tbody/tr | tfoot/tr")):
            self._visit_row(row, row_index, state, labels, depth)

    def _visit_row(
        self, row: Element, row_index: int, state: _TableState, labels: Labels, depth: int
    ) -> None:
        is_header_row = row.getparent().tag == "thead" or all(cell.tag == "th" for cell in row)
        column_index = 0
        for cell in row:
            column_index = state.find_free_column(row_index, column_index)
            column_span = _parse_span(cell, "colspan")
            if column_index + column_span > MAX_TABLE_COLUMNS:
                raise MalformedPageError(
                    f"a table is wider than {MAX_TABLE_COLUMNS} columns. Correct its colspan attributes."
                )
            if len(row) == 1 and column_span > 1 and column_index == 0:
                text = self.visit_block(cell, "header" if is_header_row else "cell", labels, depth)
                state.row_group_labels = (Label("lead", text),)
                continue
            kind = state.get_cell_kind(column_index, is_header_row)
            cell_labels = tuple(label for label in labels + state.get_cell_labels(column_index) if label.text)
            text = self.visit_block(cell, kind, cell_labels, depth + 1)
            last_row_index = row_index + _parse_span(cell, "rowspan") - 1
            for spanned_index in range(column_index, column_index + column_span):
                state.latest_cells[spanned_index] = _TableCell(last_row_index, text)
                if is_header_row and not state.is_infobox:
                    state.column_headers[spanned_index] = text
            column_index += column_span

    def _push_heading(self, level: int, text: str) -> None:
        if text:
            outer_headings = [heading for heading in self._headings if heading.level < level]
            self._headings = [*outer_headings, _Heading(level, text)]
            self._reset_list_state()

    def _reset_list_state(self) -> None:
        self._lead_labels = ()
        self._open_items = []

    def _buffer_text(self, text: str | None) -> None:
        if text:
            self._text_buffer.append(text if self._is_preformatted else text.replace("\n", " "))

    def _flush_text(self, kind: PassageKind, labels: Labels) -> None:
        """Emit the buffered text. In a paragraph, each line that starts with a list marker starts an item."""
        lines = list(filter(None, map(collapse_whitespace, "".join(self._text_buffer).split("\n"))))
        self._text_buffer = []
        if not lines:
            return
        if kind != "paragraph":
            self._emit_passage(kind, "\n".join(lines), labels)
            return
        first_item_index = next(
            (index for index, line in enumerate(lines) if LIST_MARKER_PATTERN.match(line)), len(lines)
        )
        if paragraph_text := "\n".join(lines[:first_item_index]):
            self._emit_passage(kind, paragraph_text, labels)
            self._lead_labels = (Label("lead", paragraph_text),)
            self._open_items = []
        if list_text := "\n".join(lines[first_item_index:]):
            for item_text in _ITEM_BOUNDARY_PATTERN.split(list_text):
                self._emit_plain_text_item(item_text, (*labels, *self._lead_labels))

    def _emit_plain_text_item(self, text: str, labels: Labels) -> None:
        """Emit an item at the open level that has its marker style, or else at a new, deeper level."""
        marker_style = _get_marker_style(text)
        open_styles = [item.marker_style for item in self._open_items]
        if marker_style in open_styles:
            del self._open_items[open_styles.index(marker_style) :]
        _check_depth(len(self._open_items))
        parent_labels = (Label("item", item.text) for item in self._open_items)
        self._emit_passage("item", text, (*labels, *parent_labels))
        self._open_items.append(_PlainTextItem(marker_style, text))

    def _emit_passage(self, kind: PassageKind, text: str, labels: Labels) -> None:
        self.passages.append(Passage(kind, text, tuple(heading.text for heading in self._headings), labels))


def _check_depth(depth: int) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise MalformedPageError(NESTING_TOO_DEEP_MESSAGE)


def _is_layout_table(table: Element, is_infobox: bool) -> bool:
    """Return whether `table` only lays out the page: it has content outside its cells, or headings."""
    nodes = table.xpath("text() | (. | thead | tbody | tfoot)/*[not(self::tr)] | tr/text()")
    if any(
        node.strip() if isinstance(node, str) else node.tag not in _TABLE_STRUCTURE_TAGS for node in nodes
    ):
        return True
    return not is_infobox and bool(table.xpath(".//h1 | .//h2 | .//h3"))


def _get_marker_style(item_text: str) -> str:
    """Return the marker that would start the item's list: "1." for "3.", and "(a)" for "(c)"."""
    marker_length = len(item_text) - len(LIST_MARKER_PATTERN.sub("", item_text, count=1))
    return re.sub(r"\d+|[A-Z]+|[a-z]", _get_first_ordinal, item_text[:marker_length].strip())


def _get_first_ordinal(match: re.Match[str]) -> str:
    ordinal = match[0]
    if ordinal.isdigit():
        return "1"
    if ordinal.islower():
        return "a"
    return "A" if ordinal.strip("IVX") else "I"


def _parse_span(cell: Element, attribute: str) -> int:
    """Return the value of `colspan` or `rowspan`, or 1 if it is missing or invalid."""
    match = re.match(r"\s*(\d{1,6})", cell.get(attribute, ""))
    return max(1, int(match[1])) if match else 1
