"""Plain-text tables, and the escaping that keeps users' text inert in terminals and spreadsheets."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from remapcli.core.counters import is_reason_counter

MAX_MENTION_GAP = 240  # characters shown between two mentions
# A character class body for `re` and Polars: C0 and C1 controls, and Unicode's bidirectional overrides.
CONTROL_CHARACTERS = r"\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069"
# A cell that starts like a formula is escaped with an apostrophe. Leading apostrophes match too, so that
# the escaping can be reversed.
FORMULA_PREFIX_PATTERN = r"'*\s*[=+\-@]"
_CONTROL_PATTERN = re.compile(rf"(?!\n)[{CONTROL_CHARACTERS}]")


def escape_control_characters(text: str) -> str:
    """Replace control characters, except line feeds, with escape sequences that a terminal ignores."""
    return _CONTROL_PATTERN.sub(lambda match: ascii(match[0])[1:-1], text)


def unescape_formula(cell: str) -> str:
    """Remove the apostrophe that an export put before a cell which starts like a formula."""
    return cell[1:] if re.match(f"'{FORMULA_PREFIX_PATTERN}", cell) else cell


def format_marked_sentence(sentence: Mapping[str, Any], context_length: int) -> str:
    """Format a sentence on one line, with both mentions in [[brackets]].

    Args:
        context_length: The number of characters to keep before the first mention and after the second.
    """
    text = sentence["text"]
    spans = sorted((sentence[f"{side}_start"], sentence[f"{side}_end"]) for side in ("head", "tail"))
    spans = [(start, end) for start, end in spans if start >= 0]  # A concept in the title has no span.
    offset = max(0, spans[0][0] - context_length)
    end_offset = spans[-1][1] + context_length
    segments = ["..." * (offset > 0)]
    for start, end in spans:
        gap = text[offset:start]
        if len(gap) > MAX_MENTION_GAP + 2 * context_length:
            gap = f"{gap[: MAX_MENTION_GAP // 2]} ... {gap[-MAX_MENTION_GAP // 2 :]}"
        segments += [gap, "[[", text[start:end], "]]"]
        offset = end
    segments += [text[offset:end_offset], "..." * (end_offset < len(text))]
    return " ".join("".join(segments).split())


def format_counts(counts: Mapping[str, int]) -> str:
    """Format the totals, followed by each reason that dropped something."""
    names = [name for name, count in counts.items() if count or not is_reason_counter(name)]
    return "\n".join(f"{counts[name]:>14,}  {name}" for name in sorted(names, key=is_reason_counter))


def format_rows(rows: Sequence[Mapping[str, Any]], max_cell_width: int = 80) -> str:
    """Format `rows` as aligned columns, with numbers right-aligned and long cells truncated."""
    columns = []
    for name in rows[0] if rows else ():
        cells = [name, *(_format_cell(row[name], max_cell_width) for row in rows)]
        is_numeric = any(type(row[name]) in (int, float) for row in rows)
        width = max(map(len, cells))
        columns.append([cell.rjust(width) if is_numeric else cell.ljust(width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))


def to_percentage(fraction: float) -> float:
    """Convert `fraction` to a percentage with one decimal, for a numeric column of `format_rows`."""
    return round(100 * fraction, 1)


def _format_cell(value: Any, max_width: int) -> str:
    if type(value) in (int, float):
        return f"{value:,}"
    if isinstance(value, list):
        value = ", ".join(f"{item:.3g}" if isinstance(item, float) else str(item) for item in value)
    text = "" if value is None else escape_control_characters(" ".join(str(value).split()))
    return text if len(text) <= max_width else text[: max_width - 3] + "..."
