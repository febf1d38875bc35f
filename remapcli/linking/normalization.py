"""Word normalization. Terms and text are normalized alike, so a normal form need not be a real word."""

import re
import unicodedata
from functools import cache, lru_cache

from remapcli.core.resources import read_resource_rows

EXACT_PREFIX = "="  # starts each word of a case-sensitive key
MIN_INFLECTED_LENGTH = 4  # characters; suffix and spelling rules do not apply to shorter words

GREEK_LETTER_NAMES = {
    "α": "alpha",
    "β": "beta",
    "γ": "gamma",
    "δ": "delta",
    "ε": "epsilon",
    "ζ": "zeta",
    "κ": "kappa",
}
_TRANSLITERATIONS = str.maketrans({"æ": "ae", "œ": "oe", "ø": "o", "“": '"', "”": '"', **GREEK_LETTER_NAMES})
_IGNORED_CATEGORIES = ("Mn", "Cf", "Zs")  # combining marks, format characters and spaces

_BRITISH_SPELLING_PATTERN = re.compile(
    r"[ao]e(?=[a-z]{2}|a$)"
    r"|(?<=[a-z]{3})our"
    r"|(?<=[bt])re(?=s?$)"
    r"|(?<=[a-z]{3}[iy])s(?=e[ds]?$|ing|ation)"
    r"|sulph"
    r"|leuc(?=[ao])"
)
_AMERICAN_SPELLINGS = {
    "ae": "e",
    "oe": "e",
    "our": "or",
    "re": "er",
    "s": "z",
    "sulph": "sulf",
    "leuc": "leuk",
}

# Suffixes of plurals and of their singulars, with the suffix that both become. The first match applies.
_SUFFIX_REPLACEMENTS = {
    "itides": "itis",
    "omata": "oma",
    "ices": "ix",
    "ies": "y",
    "ie": "y",
    "sses": "ss",
    "ss": "ss",
    "uses": "us",
    "use": "us",
    "us": "us",
    "oses": "osis",
    "yses": "ysis",
    "eses": "esis",
    "iases": "iasis",
    "stases": "stasis",
    "is": "is",
    "ches": "ch",
    "che": "ch",
    "shes": "sh",
    "xes": "x",
    "lae": "la",
    "rae": "ra",
    "chiae": "chia",
    "riae": "ria",
    "s": "",
}
_SUFFIXES = tuple(_SUFFIX_REPLACEMENTS)


@cache
def _load_irregular_forms() -> dict[str, str]:
    return {form: lemma for lemma, *forms in read_resource_rows("word_forms.tsv") for form in forms}


def _remove_diacritics(word: str) -> str:
    decomposed = unicodedata.normalize("NFKD", word.translate(_TRANSLITERATIONS)).casefold()
    return "".join(char for char in decomposed if unicodedata.category(char) not in _IGNORED_CATEGORIES)


@lru_cache(maxsize=500_000)
def normalize_word(word: str) -> str:
    """Normalize case, diacritics, Greek letters, British spelling and grammatical number."""
    word = word.casefold()
    if not word.isascii():
        word = _remove_diacritics(word) or word
    irregular_forms = _load_irregular_forms()
    if word in irregular_forms:
        return irregular_forms[word]
    if len(word) < MIN_INFLECTED_LENGTH:
        return word
    if word.endswith(_SUFFIXES):
        suffix = next(filter(word.endswith, _SUFFIXES))
        word = word.removesuffix(suffix) + _SUFFIX_REPLACEMENTS[suffix]
    return _BRITISH_SPELLING_PATTERN.sub(lambda match: _AMERICAN_SPELLINGS[match[0]], word)


def singularize_acronym(word: str) -> str:
    """Remove the plural ending of an acronym such as "UTIs". Other words are returned unchanged."""
    is_plural_acronym = word[-1] == "s" and len(word) > 2 and word[:-1].isupper()
    return word[:-1] if is_plural_acronym else word


def normalize_exact_word(word: str) -> str:
    """Return the form of `word` in a case-sensitive key. Only an acronym's plural is normalized."""
    return EXACT_PREFIX + singularize_acronym(word)
