"""Triplet extraction from one page: the title is the head, a heading the relation, a list item the tail."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Literal, NamedTuple

from remapcli.corpus.splitter import split_by_rules
from remapcli.linking.matching.matcher import Matcher
from remapcli.readers.pages.types import Label, Labels, Page, Passage
from remapcli.scraping.heading_rules import HeadingMatch, HeadingMatcher
from remapcli.scraping.item_linking import LinkedItem, find_outermost_mentions, link_items, link_titles

TITLE_SEPARATOR_PATTERN = re.compile(
    r"\s+[-–—|·]\s+|:\s+"
)  # separates a title from the site's name or from a subtitle
MAX_CAPTION_WORDS = 6  # A longer paragraph introduces a list only if it ends in a colon or names its topic.
MIN_CATEGORY_MEMBERS = 2  # linked items that make an unlinked parent item a category

_ANAPHOR_PATTERN = re.compile(r"(?i)it|(?:this|the) (?:condition|disease|disorder|syndrome)")
_ARTICLE_PATTERN = re.compile(r"(?i)^(?:the|an?) ")
_ITEM_DETAIL_REASON = "detail of another item"


class ExtractedTriplet(NamedTuple):
    """A triplet, with the passage and the item that state it."""

    head: str
    relation_index: int
    tail: str
    passage: Passage
    item_text: str


class UnlinkedName(NamedTuple):
    """A topic or a list item under a relation that matches no term of the lexicon."""

    kind: Literal["title", "item"]
    text: str


class SectionContext(NamedTuple):
    """The head and the relation that a path of headings and labels assigns to the items under it."""

    topic: str  # the head as the page spells it
    head: str | None  # None if the topic is not linked
    relation_index: int | None = None
    is_in_category: bool = False  # under an unlinked label: a category, or a concept that the lexicon lacks
    is_from_sentence: bool = False  # A sentence stated the relation, so the terms under it are categories.
    drop_reason: str = ""  # why every item under the path is dropped


class _CandidateItem(NamedTuple):
    passage: Passage
    path: Labels  # the passage's headings, followed by its labels
    text: str


class PageScraper:
    """Extracts the triplets of one page, and adds the number of dropped items to `counts` by reason."""

    def __init__(
        self, page: Page, matcher: Matcher, heading_matcher: HeadingMatcher, counts: Counter[str]
    ) -> None:
        self.unlinked_names: list[UnlinkedName] = []  # complete once `extract_triplets` is exhausted
        self._page = page
        self._matcher = matcher
        self._counts = counts
        self._linked_items: dict[str, LinkedItem] = {}  # by item text
        self._linked_item_counts: Counter[Labels] = Counter()  # by path prefix
        # The items of a page share most of their paths, so these are memoized for the page.
        self._match_heading = cache(heading_matcher.match_heading)
        self._link_title = cache(lambda title: link_titles(matcher, [title]).get(title))
        self._get_context = cache(self._compute_context)

    def extract_triplets(self) -> Iterator[ExtractedTriplet]:
        """Yield a triplet for each concept that an item under a relation heading names."""
        items = [item for passage in self._page.passages for item in self._split_passage(passage)]
        # Most pages of a wiki have no relation heading, and need no linking.
        if not any(self._has_relation_heading(item.path) for item in items):
            return
        self._link_items(items)
        unlinked_topics = set()
        for item in items:
            context = self._get_context(item.path)
            linked_item = self._linked_items[item.text]
            is_fully_linked = linked_item.concept_ids and not linked_item.unlinked_names
            if context.relation_index is None or (item.passage.kind == "paragraph" and not is_fully_linked):
                continue
            self._counts["items under a relation"] += 1
            if drop_reason := context.drop_reason or linked_item.drop_reason:
                self._counts[f"dropped: {drop_reason}"] += 1
                continue
            self.unlinked_names += [UnlinkedName("item", name) for name in linked_item.unlinked_names]
            if context.head is None:
                unlinked_topics.add(context.topic)
                self._counts["dropped: topic not linked"] += 1
            elif not linked_item.concept_ids:
                self._counts["dropped: item not linked"] += 1
            else:
                for tail in linked_item.concept_ids:
                    yield ExtractedTriplet(
                        context.head, context.relation_index, tail, item.passage, item.text
                    )
        for topic in sorted(unlinked_topics):
            self.unlinked_names.append(UnlinkedName("title", topic or self._page.id))

    def _split_passage(self, passage: Passage) -> Iterator[_CandidateItem]:
        """Yield a list item whole, and any other passage line by line."""
        if passage.kind == "header":
            return
        path = (*(Label("heading", heading) for heading in passage.headings), *passage.labels)
        texts = [passage.text] if passage.kind == "item" else passage.text.split("\n")
        for text in texts:
            prefix, colon, remainder = text.partition(": ")
            if colon and self._match_heading(prefix):  # "Complications: sepsis, shock"
                yield _CandidateItem(passage, (*path, Label("lead", f"{prefix}:")), remainder)
            elif passage.kind != "paragraph" or not text.endswith(":"):
                yield _CandidateItem(passage, path, text)

    def _link_items(self, items: list[_CandidateItem]) -> None:
        """Link `items` and their parent items, and count the linked items under each path prefix."""
        texts = [item.text for item in items]
        texts += [label.text for item in items for label in item.path if label.kind == "item"]
        self._linked_items = link_items(self._matcher, texts)
        for item in items:
            if self._linked_items[item.text].concept_ids:
                self._linked_item_counts.update(item.path[: depth + 1] for depth in range(len(item.path)))

    def _has_relation_heading(self, path: Labels) -> bool:
        """Return whether the title or a label of `path` matches a rule that states a relation."""
        matches = map(self._match_label, [Label("heading", self._page.title), *path])
        return any(match and match.rule.relation_index is not None for match in matches)

    def _match_label(self, label: Label) -> HeadingMatch | None:
        """Match `label` against the heading rules. Prose matches only as a lead that names its topic."""
        text = get_last_sentence(label.text) if label.kind == "lead" else label.text
        match = self._match_heading(text)
        if match and label.kind in ("lead", "item") and _is_prose(text):
            return match if label.kind == "lead" and match.topic and not match.qualifier else None
        return match

    def _link_label(self, label: Label) -> str | None:
        if label.kind == "item":
            return next(iter(self._linked_items[label.text].concept_ids), None)
        return self._link_title(label.text)

    def _compute_title_context(self) -> SectionContext:
        full_title = self._page.title
        for title in dict.fromkeys([full_title, TITLE_SEPARATOR_PATTERN.split(full_title)[0]]):
            if head := self._link_title(title):
                return SectionContext(title, head)
            match = self._match_heading(title)
            if match and not match.rule.skips_section:  # "Causes of gout", "Gout DDx"
                topic = match.topic or match.qualifier
                if head := self._link_title(topic):
                    return SectionContext(topic, head, match.rule.relation_index)
        return SectionContext(full_title, None)

    def _compute_context(self, path: Labels) -> SectionContext:
        """Derive the context of `path` from the context of its parent path and from its last label."""
        if not path:
            return self._compute_title_context()
        parent = self._get_context(path[:-1])
        label = path[-1]
        if parent.drop_reason or (parent.is_from_sentence and label.kind == "term"):
            return parent
        concept_id = self._link_label(label)
        if concept_id and label.kind == "item" and parent.relation_index is not None:
            return parent._replace(drop_reason=_ITEM_DETAIL_REASON)
        if match := self._match_label(label):
            return self._apply_rule(parent, label, match)
        if concept_id and concept_id == parent.head:
            return parent
        if (
            concept_id
        ):  # A section or a box about another concept has no relation until a subheading sets one.
            return SectionContext(label.text, concept_id)
        if label.kind == "lead":
            return self._apply_lead(parent, label)
        if parent.relation_index is None:
            return parent if label.kind == "column" else SectionContext(label.text, None)
        # One line of signs under "Clonidine" describes it. Several names under "Infections" are its members.
        if label.kind == "item" and self._linked_item_counts[path] < MIN_CATEGORY_MEMBERS:
            return parent._replace(drop_reason=_ITEM_DETAIL_REASON)
        return parent._replace(is_in_category=True)

    def _apply_rule(self, parent: SectionContext, label: Label, match: HeadingMatch) -> SectionContext:
        """Return the context under a label that matches a heading rule."""
        relation_index = match.rule.relation_index
        if match.rule.skips_section:
            return parent._replace(drop_reason="under a skipped heading")
        if relation_index is None:
            return parent._replace(relation_index=None, is_from_sentence=False)
        if match.topic:
            if _ANAPHOR_PATTERN.fullmatch(match.topic):
                topic = parent.topic
                head = parent.head
            else:
                topic = match.topic
                head = self._link_title(_ARTICLE_PATTERN.sub("", topic))
            return SectionContext(topic, head, relation_index, is_from_sentence=label.kind == "lead")
        # "Stroke complications" can mean the complications of a stroke, or strokes that complicate the topic.
        if match.qualifier and self._link_title(match.qualifier) not in (None, parent.head):
            return parent._replace(drop_reason="ambiguous heading")
        if parent.relation_index not in (None, relation_index):
            if parent.is_in_category:
                return parent._replace(drop_reason=_ITEM_DETAIL_REASON)
            if match.qualifier:  # "Cardiac causes" under "Differential diagnosis" is one of its categories.
                return parent
        return parent._replace(relation_index=relation_index)

    def _apply_lead(self, parent: SectionContext, label: Label) -> SectionContext:
        """Drop the list after a lead that mentions another concept, such as "Sepsis may present with:"."""
        sentence = get_last_sentence(label.text)
        if parent.relation_index is None or not sentence.endswith(":"):
            return parent
        (mentions,) = find_outermost_mentions(self._matcher, [sentence])
        if any(mention["concept_id"] != parent.head for mention in mentions):
            return parent._replace(drop_reason=_ITEM_DETAIL_REASON)
        return parent


def get_last_sentence(text: str) -> str:
    """Return the last sentence of `text`, or `text` itself if it has none."""
    spans = split_by_rules(text)
    return text[slice(*spans[-1])] if spans else text


def _is_prose(text: str) -> bool:
    return not text.endswith(":") and len(text.split()) > MAX_CAPTION_WORDS
