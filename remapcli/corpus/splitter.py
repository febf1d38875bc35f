"""Sentence splitters. A splitter maps texts to their sentences' spans, which exclude outer whitespace."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import groupby

from remapcli.core.errors import RemapError
from remapcli.core.resources import read_resource_rows

type Spans = list[tuple[int, int]]
type Splitter = Callable[[Iterable[str]], Iterator[Spans]]

# The line lengths of hard-wrapped prose. A line of any other length is a heading or a list item.
WRAPPED_LINE_LENGTHS = range(45, 121)

_OPENING_PUNCTUATION = r"""["'(\[“‘]?"""
# Lower-case Greek letters can start a sentence too: "β-blockers".
_INITIAL_LETTERS = "A-ZÀ-ÖØ-ÞĀ-ɏΑ-ω"
_LOWERCASE_SYMBOL = r"[a-z]{1,3}-?[A-Z]|p\d\d"  # mRNA, c-Myc, p53
_LIST_MARKER = r"(?:[-*–]\s|[•◦▪●]|\(?\d{1,2}[.)]\s)"
_CITATION = r"\[[\d,–\- ]{1,20}\]"
_LIST_MARKER_PATTERN = re.compile(_LIST_MARKER)
# A line that ends in a comma or a function word continues on the next line.
_CONTINUATION_PATTERN = re.compile(r"(?:,|\b(?:a|an|and|as|at|by|for|from|in|is|of|on|or|the|to|with))\s*$")
_CONTINUATION_SEARCH_LENGTH = 12


@cache
def load_splitter(name: str) -> Splitter:
    """Return the splitter `rules`, `spacy` (en_core_web_sm, as in the paper) or `spacy:MODEL`."""
    if name == "rules":
        return lambda texts: map(split_by_rules, texts)
    _, _, model_name = name.partition(":")
    return _load_spacy_splitter(model_name or "en_core_web_sm")


def split_by_rules(text: str) -> Spans:
    """Return the spans of the sentences of `text`, using punctuation, abbreviations and line breaks."""
    spans = []
    start = len(text) - len(text.lstrip())
    for match in _compile_boundary_pattern().finditer(text, start):
        end, next_start = match.span("gap")
        if end < 0:  # The match is a line break with no sentence-final punctuation before it.
            newline_offset, next_start = match.span()
            if not _is_line_break_boundary(text, newline_offset, next_start):
                continue
            end = start + len(text[start:newline_offset].rstrip())
        spans.append((start, end))
        start = next_start
    if start < len(text):
        spans.append((start, start + len(text[start:].rstrip())))
    return spans


def trim_span(text: str, offset: int = 0) -> Spans:
    """Return the span of `text` without outer whitespace, shifted by `offset`. Blank text has no span."""
    if not text.strip():
        return []
    return [(offset + len(text) - len(text.lstrip()), offset + len(text.rstrip()))]


@cache
def _compile_boundary_pattern() -> re.Pattern[str]:
    """Compile a pattern that matches sentence-final punctuation or a line break, in one pass.

    After punctuation, the group `gap` is the whitespace between the two sentences. The pattern starts with
    a character class, so that the regex engine can skip to the next candidate.
    """
    rows = read_resource_rows("abbreviations.tsv")
    not_abbreviation = _build_negative_lookbehinds([word for word, scope in rows if scope == "always"])
    not_number_abbreviation = _build_negative_lookbehinds(
        [word for word, scope in rows if scope == "before a number"]
    )
    not_list_number = r"(?<!^\d\.)(?<!^\d\d\.)(?<![.:;]\s\d\.)"
    # "Dr. J. Doe" and "J. R. Doe" are not split. A single capital ends a sentence: "hepatitis B. Jaundice".
    not_initial = r"(?<!\b[A-Z]\.\s[A-Z]\.)(?<!\bDr\.\s[A-Z]\.)(?!\s[A-Z]\.\s[A-Z])"
    is_terminator = rf"""(?<!\n)(?=["')\]”’\[\s]){not_abbreviation}{not_list_number}{not_initial}"""
    closing_punctuation = rf"""["')\]”’]*(?:[ \xa0]?{_CITATION})*"""
    first_token = rf"{_OPENING_PUNCTUATION}(?:[{_INITIAL_LETTERS}]|{_LOWERCASE_SYMBOL})|{_LIST_MARKER}"
    precedes_sentence = rf"(?:(?=\s+(?:{first_token}))|{not_number_abbreviation}(?=\s+\d))"
    return re.compile(
        rf"[.!?\n](?:{is_terminator}{closing_punctuation}{precedes_sentence}(?P<gap>\s+)|(?<=\n)\s*)",
        re.MULTILINE,
    )


def _build_negative_lookbehinds(words: list[str]) -> str:
    """Return a pattern that fails directly after any of `words` and its period.

    A lookbehind must have a fixed width, so there is one for each word length.
    """
    groups = groupby(sorted(words, key=len), len)
    return "".join(rf"(?<!\b(?:{'|'.join(map(re.escape, group))})\.)" for _, group in groups)


def _is_line_break_boundary(text: str, newline_offset: int, next_start: int) -> bool:
    """Return whether the line break at `newline_offset` ends a sentence rather than wrapping one."""
    if "\n" in text[newline_offset + 1 : next_start] or _LIST_MARKER_PATTERN.match(text, next_start):
        return True
    line = text[text.rfind("\n", 0, newline_offset) + 1 : newline_offset].strip()
    return (
        text[next_start : next_start + 1].isupper()
        and len(line) not in WRAPPED_LINE_LENGTHS
        and not _CONTINUATION_PATTERN.search(line[-_CONTINUATION_SEARCH_LENGTH:])
    )


def _load_spacy_splitter(model_name: str) -> Splitter:
    import spacy

    try:
        if model_name == "sentencizer":
            nlp = spacy.blank("en")
        else:
            nlp = spacy.load(model_name, exclude=["ner", "lemmatizer"])
    except OSError:
        raise RemapError(
            f"the spaCy model {model_name!r} is not installed. Run `python -m spacy download {model_name}`, "
            "or choose the splitter `rules` or `spacy:sentencizer`."
        ) from None
    if not {"parser", "senter", "sentencizer"} & set(nlp.pipe_names):
        nlp.add_pipe("sentencizer")
    nlp.max_length = 2**30

    def split_texts(texts: Iterable[str]) -> Iterator[Spans]:
        for doc in nlp.pipe(texts, batch_size=32):
            yield [span for sentence in doc.sents for span in trim_span(sentence.text, sentence.start_char)]

    return split_texts
