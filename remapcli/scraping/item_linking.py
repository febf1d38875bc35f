"""Linking of titles and list items to the concepts that they name, as opposed to those that they mention."""

import re
from collections.abc import Iterable
from itertools import batched
from typing import Any, NamedTuple

from remapcli.linking.matching.matcher import Matcher
from remapcli.readers.pages.outline import strip_list_marker

MAX_NAME_WORDS = 5  # A longer segment that is not a name marks the rest of the item as prose.

type Mention = dict[str, Any]  # a row of the table that `Matcher.match` returns

# Punctuation, and modifiers that do not change the concept. "Ovarian" in "ovarian torsion" does change it.
_IGNORABLE_PATTERN = re.compile(
    r"\b(?:acute|subacute|chronic|severe|mild|moderate|early|late|recurrent|persistent|transient|massive"
    r"|primary|secondary|idiopathic|bilateral|unilateral|occult|untreated|uncontrolled|advanced|possible"
    r"|rarely|occasionally|sometimes|often|usually|commonly|consider|other|a|an|the|etc)\b|[\W_]",
    re.IGNORECASE,
)
_BRACKETS_PATTERN = re.compile(r"\(([^()]*)\)|\[[^\[\]]*\]")  # Group 1 is the text in parentheses.
_COMMENT_START_PATTERN = re.compile(
    r"[:=(\[—]|\s[-–]|[-–]\s|--|\.\s+(?=[A-Z])|\s(?:due to|secondary to|caused by|from|if|when|after"
    r"|especially|esp|such as|including|e\.?g|i\.?e)\b"
)
_NAME_SEPARATOR_PATTERN = re.compile(r"[,;&]|(?<!\b[a-z])/|\b(?:and|or)\b", re.IGNORECASE)
_SUBTYPE_PATTERN = re.compile(
    r"[-–—:,(\[\n]\s*(?:an? )?(?:specific )?(?:kind|type|subtype|form|variant) of\b", re.IGNORECASE
)
_NEGATION_PATTERN = re.compile(
    r"[-–—:,(\[\n]\s*(?:(?:is |does |do )?(?:not|never|no longer)(?: an?| known to| thought to)? "
    r"(?:cause|complication|symptom|feature|seen|associated)|(?:excluded|ruled out|absent|never|disproved"
    r"|disproven|myth|no)\s*(?:[).\]]|$))",
    re.IGNORECASE,
)


class LinkedItem(NamedTuple):
    """The result of linking one list item."""

    concept_ids: list[str]
    unlinked_names: list[str]
    drop_reason: str = ""  # why the item states no relation, even if it names a concept


def link_items(matcher: Matcher, texts: Iterable[str]) -> dict[str, LinkedItem]:
    """Link each distinct item of `texts`.

    An item is a sequence of names and an optional comment, as in "Gout, pseudogout: check crystals".
    """
    unique_texts = list(dict.fromkeys(texts))
    first_lines = [strip_list_marker(text).partition("\n")[0] for text in unique_texts]
    concept_id_by_line = link_titles(matcher, first_lines, require_all_words=True)
    unbracketed_lines = [_remove_bracketed_text(line) for line in first_lines]
    mentions_by_line = find_outermost_mentions(matcher, unbracketed_lines)

    linked_items = {}
    for text, first_line, unbracketed_line, mentions in zip(
        unique_texts, first_lines, unbracketed_lines, mentions_by_line, strict=True
    ):
        if first_line in concept_id_by_line:
            item = LinkedItem([concept_id_by_line[first_line]], [])
        else:
            item = _link_segments(unbracketed_line, mentions)
        if _SUBTYPE_PATTERN.search(text):
            item = item._replace(drop_reason="a subtype")
        elif _NEGATION_PATTERN.search(text):
            item = item._replace(drop_reason="negated")
        linked_items[text] = item
    return linked_items


def _link_segments(text: str, mentions: list[Mention]) -> LinkedItem:
    """Split `text` at separators, up to its comment, and link each segment that is exactly one name."""
    masked_text = _COMMENT_START_PATTERN.split(_mask_mentions(text, mentions), maxsplit=1)[0]
    separator_offsets = [
        offset for match in _NAME_SEPARATOR_PATTERN.finditer(masked_text) for offset in match.span()
    ]
    boundaries = [0, *separator_offsets, len(masked_text)]
    is_first_name_compound = len(_IGNORABLE_PATTERN.sub(" ", text[: boundaries[1]]).split()) > 1

    concept_ids: list[str] = []
    unlinked_names: list[str] = []
    has_negated_mention = False
    for start, end in batched(boundaries, 2, strict=True):
        segment = text[start:end]
        masked_segment = masked_text[start:end]
        segment_mentions = [mention for mention in mentions if start <= mention["start"] < end]
        spans = {(mention["start"], mention["end"]) for mention in segment_mentions}
        has_negated_mention |= any(mention["negated"] for mention in segment_mentions)
        # In "epidural abscess or hematoma", the single word is elliptical for "epidural hematoma".
        is_elliptical = (
            is_first_name_compound
            and start > 0
            and re.fullmatch(r"\s*\w{4,}\W*", segment)
            and not re.search("[,;]", masked_text[:start])
        )
        if len(spans) == 1 and not is_elliptical and not _IGNORABLE_PATTERN.sub("", masked_segment):
            concept_ids += [mention["concept_id"] for mention in segment_mentions if not mention["negated"]]
        elif len(masked_segment.split()) > MAX_NAME_WORDS:
            return LinkedItem(concept_ids, [*unlinked_names, text[start : len(masked_text)].strip(" .")])
        elif _IGNORABLE_PATTERN.sub("", segment):
            unlinked_names.append(segment.strip(" ."))
    return LinkedItem(
        concept_ids, unlinked_names, "negated" if has_negated_mention and not concept_ids else ""
    )


def _mask_mentions(text: str, mentions: list[Mention]) -> str:
    """Replace mentions with underscores, so that punctuation or "and" in a name is not a separator."""
    characters = list(text)
    for mention in mentions:
        characters[mention["start"] : mention["end"]] = "_" * (mention["end"] - mention["start"])
    return "".join(characters)


def link_titles(
    matcher: Matcher, titles: Iterable[str], *, require_all_words: bool = False
) -> dict[str, str]:
    """Return the concept id of each title that consists of exactly one name.

    Args:
        require_all_words: Whether the name must cover the title's bracketed words too.
    """
    candidates = [
        (title, variant)
        for title in dict.fromkeys(titles)
        for variant in _list_title_variants(title, require_all_words)
    ]
    mentions_by_variant = find_outermost_mentions(matcher, [variant for _, variant in candidates])
    concept_id_by_title: dict[str, str] = {}
    for (title, variant), mentions in zip(candidates, mentions_by_variant, strict=True):
        if len(mentions) != 1:
            continue
        mention = mentions[0]
        if not re.search(r"\w", variant[: mention["start"]] + variant[mention["end"] :]):
            concept_id_by_title.setdefault(title, mention["concept_id"])
    return concept_id_by_title


def _list_title_variants(title: str, require_all_words: bool) -> list[str]:
    """Return the variants of `title` in order of preference.

    "Abscess (Spinal)" is followed by "Spinal Abscess", "Abscess Spinal" and, optionally, "Abscess".
    """
    title = strip_list_marker(title).strip(" :.")
    unbracketed_title = _remove_bracketed_text(title)
    variants = [title]
    match = _BRACKETS_PATTERN.search(title)
    if match and match[1]:
        variants += [f"{match[1]} {unbracketed_title}", f"{unbracketed_title} {match[1]}"]
    if not require_all_words:
        variants.append(unbracketed_title)
    return list(dict.fromkeys(variants))


def _remove_bracketed_text(text: str) -> str:
    return " ".join(_BRACKETS_PATTERN.sub(" ", text).split())


def find_outermost_mentions(matcher: Matcher, texts: list[str]) -> list[list[Mention]]:
    """Return, for each text, the mentions that are not nested in another mention."""
    mentions_by_text: list[list[Mention]] = [[] for _ in texts]
    for mention in matcher.find_mentions(texts).to_pylist():
        if not mention["nested"]:
            mentions_by_text[mention["sentence"]].append(mention)
    return mentions_by_text
