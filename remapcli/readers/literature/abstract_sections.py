"""The labels of a structured abstract, which some formats embed in its text: "... rose. RESULTS: ..."."""

import re

from remapcli.readers.literature.types import Section

MAX_ABSTRACT_LENGTH = 20_000
MAX_LABEL_LENGTH = 70
_LABEL_SEPARATOR = ": "
# The pattern starts with a literal, so that the regex engine skips most of the text.
_COLON_PATTERN = re.compile(r":(?<=[A-Z][A-Z)]:) ")
_LABEL_PATTERN = re.compile(r"""(?m)(?:^|[.?!][)\]"]? )(?P<label>AIM|[A-Z][A-Z ,/&'()-]{3,})\Z""")


def convert_label_to_heading(label: str) -> str:
    """Return the heading for an abstract's label. PubMed's placeholder "UNLABELLED" gives ""."""
    return "" if label == "UNLABELLED" else label.strip()


def split_abstract_sections(text: str) -> list[Section]:
    """Split `text` at its labels.

    A single label is more likely a name, as in "AIDS: a review", so it stays in the text.
    """
    matches = _find_labels(text) if len(text) <= MAX_ABSTRACT_LENGTH else []
    if len(matches) < 2:
        return [Section("", text)]
    headings = ["", *(convert_label_to_heading(match["label"]) for match in matches)]
    starts = [0, *(match.end() + len(_LABEL_SEPARATOR) for match in matches)]
    ends = [*(match.start("label") for match in matches), len(text)]
    sections = (
        Section(heading, text[start:end].strip())
        for heading, start, end in zip(headings, starts, ends, strict=True)
    )
    return [section for section in sections if section.text]


def _find_labels(text: str) -> list[re.Match[str]]:
    matches = []
    for colon in _COLON_PATTERN.finditer(text):
        label_end = colon.start()
        if match := _LABEL_PATTERN.search(text, max(0, label_end - MAX_LABEL_LENGTH), label_end):
            matches.append(match)
    return matches
