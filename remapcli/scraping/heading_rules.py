"""Rules that map a heading to the relation of the lists under it."""

import re
from collections.abc import Iterable
from importlib.resources import as_file
from pathlib import Path
from typing import NamedTuple

from remapcli.core.errors import make_input_error
from remapcli.core.logging import logger
from remapcli.core.relations import Schema
from remapcli.core.resources import get_resource
from remapcli.readers.pages.outline import strip_list_marker
from remapcli.readers.tables.reader import read_rows

SKIP_LABEL = "skip"
MAX_HEADING_WORDS = 30  # A longer text is treated as prose.
MAX_WILDCARDS = 3  # per rule

_WORD_PATTERN = re.compile(r"\w+(?:['’]s)?")
_RULE_TOKEN_PATTERN = re.compile(r"\*|\{\}|" + _WORD_PATTERN.pattern)
_PATTERN_BY_WILDCARD = {"*": r"(?:\S+ )*?", "{}": r"(?P<topic>(?:\S+ )+)"}
_LIST_INTRODUCTION_PATTERN = re.compile(
    r"(?: (?:may|can|include|includes|including|are|is|as follows|the following))+ $"
)


class HeadingRule(NamedTuple):
    """A row of a headings table."""

    pattern: str  # a regular expression over words that are each followed by one space
    relation_index: int | None  # None if the heading states no relation
    skips_section: bool


class HeadingMatch(NamedTuple):
    """The rule that matches a heading, and the words that its wildcards captured."""

    rule: HeadingRule
    topic: str  # captured by `{}`
    qualifier: str  # captured by a leading `*`


def load_rules(paths: Iterable[Path], schema: Schema) -> list[HeadingRule]:
    """Load the project's rules from `paths`, followed by the built-in rules.

    A rule whose relation is not in `schema` still matches, but states no relation.
    """
    rules = []
    with as_file(get_resource("headings.tsv")) as builtin_path:
        for path in (*paths, builtin_path):
            for line_number, (heading, label) in read_rows(path, {"heading": (), "relation": ()}):
                pattern = _build_rule_pattern(heading, path, line_number)
                skips_section = label.casefold() == SKIP_LABEL
                if not skips_section and label not in schema and path != builtin_path:
                    error = make_input_error(path, line_number, schema.describe_unknown_label(label))
                    logger.warning("%s The rule is skipped.", error)
                relation_index = schema.get_index(label) if label in schema else None
                rules.append(HeadingRule(pattern, relation_index, skips_section))
    return rules


def _build_rule_pattern(heading: str, path: Path, line_number: int) -> str:
    """Translate a heading with wildcards into a regular expression."""
    tokens = _RULE_TOKEN_PATTERN.findall(heading)
    wildcard_count = sum(token in _PATTERN_BY_WILDCARD for token in tokens)
    if not tokens or tokens.count("{}") > 1 or wildcard_count > MAX_WILDCARDS:
        raise make_input_error(
            path,
            line_number,
            f"the heading {heading!r} is invalid. "
            f"It needs a word, and may have at most {MAX_WILDCARDS} wildcards, with at most one {{}}.",
        )
    fragments = [_PATTERN_BY_WILDCARD.get(token) or f"{token} " for token in tokens]
    if tokens[0] == "*":
        fragments[0] = f"(?P<qualifier>{fragments[0]})"
    return "".join(fragments)


class HeadingMatcher:
    """Matches headings against an ordered list of rules."""

    def __init__(self, rules: list[HeadingRule]) -> None:
        self._compiled_rules = [(re.compile(rule.pattern, re.IGNORECASE), rule) for rule in rules]

    def match_heading(self, text: str) -> HeadingMatch | None:
        """Return the match of the first rule that applies to `text`, or None.

        Matching ignores case, punctuation, numbering, bracketed text and a trailing phrase such as "include".
        """
        text = re.sub(r"\([^()]*\)|\[[^\[\]]*\]", " ", strip_list_marker(text))
        words = _WORD_PATTERN.findall(re.sub(r"^[\d.\s]+", "", text))
        if not 0 < len(words) <= MAX_HEADING_WORDS:
            return None
        normalized_text = _LIST_INTRODUCTION_PATTERN.sub(" ", " ".join(words) + " ")
        without_trailing_number = re.sub(r"\d+ $", "", normalized_text)
        for variant in dict.fromkeys([normalized_text, without_trailing_number]):
            for pattern, rule in self._compiled_rules:
                if match := pattern.fullmatch(variant):
                    groups = match.groupdict()
                    return HeadingMatch(
                        rule, groups.get("topic", "").strip(), groups.get("qualifier", "").strip()
                    )
        return None
