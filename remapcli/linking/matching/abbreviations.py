"""Detection of the abbreviations that a document defines, as in "rheumatoid arthritis (RA)"."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from remapcli.linking.matching.automaton import UNKNOWN_WORD, PhraseAutomaton
from remapcli.linking.matching.spans import TokenSpans
from remapcli.linking.normalization import singularize_acronym
from remapcli.linking.tokenization import Tokens

MAX_LONG_FORM_LENGTH = 150  # characters

# Up to ten characters with a capital, in parentheses and alone or before a remark: "(RA)", "(5-FU; n = 3)".
_SHORT_FORM_PATTERN = re.compile(
    r"\((?<=\s\()(?=[\w-]*[A-Z])([^\W_][\w-]{0,8}[^\W_])(?:\)|; |, (?![A-Z]|\d{4}))"
)


@dataclass(frozen=True)
class Abbreviations:
    """The abbreviations of a batch of texts."""

    long_form_ends: np.ndarray  # for each definition, the last token of its long form
    occurrences: TokenSpans  # of short forms; the value is the first definition in the same document


def find_abbreviations(tokens: Tokens, document_indices: np.ndarray) -> Abbreviations:
    """Find each definition, and all occurrences of its short form in its document.

    Args:
        document_indices: The document of each text.
    """
    short_forms = _find_short_forms(tokens)
    short_form_tokens = short_forms.list_token_indices()
    id_by_form = _assign_word_ids(tokens, short_form_tokens)
    form_word_ids = np.array([id_by_form.get(form, UNKNOWN_WORD) for form in tokens.forms], np.int32)
    word_ids = form_word_ids[tokens.form_indices]
    automaton = PhraseAutomaton(word_ids[short_form_tokens], short_forms.lengths, len(id_by_form))
    # Equal short forms get the same value, in definitions and in occurrences.
    definitions = short_forms.with_values(
        automaton.look_up_phrases(word_ids[short_form_tokens], short_forms.lengths)
    )
    occurrences = automaton.find_matches(word_ids)

    def compute_keys(spans: TokenSpans) -> np.ndarray:
        """Combine each span's document and short form into one integer."""
        documents = document_indices[tokens.text_indices[spans.first]].astype(np.int64)
        return documents * len(definitions) + spans.value

    defined_keys, first_definitions = np.unique(compute_keys(definitions), return_index=True)
    occurrences = occurrences[np.isin(compute_keys(occurrences), defined_keys)]
    definition_indices = first_definitions[np.searchsorted(defined_keys, compute_keys(occurrences))]
    return Abbreviations(
        long_form_ends=definitions.first - 2,  # The opening parenthesis lies between the two forms.
        occurrences=occurrences.with_values(definition_indices),
    )


def _find_short_forms(tokens: Tokens) -> TokenSpans:
    """Return the parenthesized short forms that follow a matching long form."""
    matches = list(_SHORT_FORM_PATTERN.finditer(tokens.source))
    parentheses = np.array([match.start() for match in matches], np.int64)
    text_starts = tokens.text_offsets[np.searchsorted(tokens.text_offsets, parentheses, "right") - 1]
    window_starts = np.maximum(text_starts, parentheses - MAX_LONG_FORM_LENGTH)
    character_spans = [
        match.span(1)
        for match, window_start in zip(matches, window_starts.tolist(), strict=True)
        if _ends_with_long_form(tokens.source[window_start : match.start()], match[1])
    ]
    starts, ends = np.array(character_spans, np.int64).reshape(-1, 2).T
    first = np.searchsorted(tokens.ends, starts, "right")
    return TokenSpans(first, np.searchsorted(tokens.ends, ends), np.arange(len(first)))


def _ends_with_long_form(text: str, short_form: str) -> bool:
    """Return whether `text` ends with a long form of `short_form` (Schwartz and Hearst, 2003).

    Scanning backwards, the letters of the short form must occur in order, and the first must start a word.
    """
    letters = _extract_letters(short_form)
    lowercase = text.lower()
    if len(lowercase) != len(text):  # "İ" becomes two characters, which would shift the offsets.
        lowercase = "".join(character.lower()[0] for character in text)
    offset = len(text)
    for letter in reversed(letters):
        offset = lowercase.rfind(letter, 0, offset)
        if offset < 0:
            return False
    while offset > 0 and lowercase[offset - 1].isalnum():
        offset = lowercase.rfind(letters[0], 0, offset)
    if offset < 0:
        return False
    long_form = text[offset:]
    max_word_count = min(len(letters) + 5, 2 * len(letters))
    return (
        long_form.count(" ") <= max_word_count
        and len(long_form) > len(short_form) + 1
        and short_form not in long_form
    )


@lru_cache(maxsize=100_000)
def _extract_letters(short_form: str) -> str:
    return "".join(filter(str.isalnum, singularize_acronym(short_form).lower()))


def _assign_word_ids(tokens: Tokens, token_indices: np.ndarray) -> dict[str, int]:
    """Assign an id to each form among `token_indices`. An acronym and its plural share an id."""
    id_by_form: dict[str, int] = {}
    for form_index in np.unique(tokens.form_indices[token_indices]).tolist():
        form = tokens.forms[form_index]
        singular = singularize_acronym(form)
        word_id = id_by_form.setdefault(singular, len(id_by_form) + 1)
        if singular.isupper():
            id_by_form[singular + "s"] = word_id
        id_by_form[form] = word_id
    return id_by_form
