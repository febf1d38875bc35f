"""The spellings of gene symbols, which vary in case and hyphenation: BCL2, Bcl-2, bcl2."""

import re
from collections.abc import Collection, Iterator
from itertools import product
from typing import NamedTuple

import polars as pl

from remapcli.linking.lexicon.variants import GREEK_LETTER_PATTERN
from remapcli.linking.normalization import normalize_exact_word
from remapcli.linking.tokenization import normalize_texts

MAX_SYMBOL_SEGMENTS = 4  # Each boundary between segments doubles the number of spellings.

# A segment is a Greek letter, a run of digits or a run of other letters.
_SEGMENT_PATTERN = re.compile(
    rf"{GREEK_LETTER_PATTERN}|\d+|(?:(?!{GREEK_LETTER_PATTERN})[^\W\d_])+", re.IGNORECASE
)
_GREEK_SUFFIXES = {"A": "alpha", "B": "beta", "G": "gamma", "D": "delta"}


class _Spelling(NamedTuple):
    text: str
    is_exact: bool  # whether it is case-sensitive
    edit_count: int


def expand_symbols(symbols: pl.DataFrame, common_words: Collection[str]) -> pl.DataFrame:
    """Return a row for each spelling of each symbol, with its `key`, `is_exact` and `edit_count`.

    Args:
        common_words: Lowercase words that only capital letters distinguish from a symbol.
    """
    spellings = pl.DataFrame(
        (
            (row_index, *spelling)
            for row_index, (symbol, is_official) in enumerate(symbols.select("term", "is_name").iter_rows())
            for spelling in _generate_spellings(symbol, is_official, common_words)
        ),
        {"row_index": pl.UInt32, "text": pl.String, "is_exact": pl.Boolean, "edit_count": pl.Int32},
        orient="row",
    )
    exact = spellings.filter("is_exact")
    caseless = spellings.filter(~pl.col("is_exact"))
    keys = normalize_texts(exact["text"].to_list(), normalize_exact_word)
    keys += normalize_texts(caseless["text"].to_list())
    spellings = pl.concat([exact, caseless])
    return symbols[spellings["row_index"]].with_columns(
        spellings["is_exact"], spellings["edit_count"], key=pl.Series(keys, dtype=pl.String)
    )


def _generate_spellings(symbol: str, is_official: bool, common_words: Collection[str]) -> Iterator[_Spelling]:
    for text in _list_hyphenations(symbol):
        edit_count = int(text != symbol)
        stem, _, suffix = text.partition("-")
        # "at 1" and "Fig 4" can occur in running text, whereas "AT1", "IL-1beta" and "c-Myc" cannot.
        resembles_prose = stem.isalpha() and (not suffix or suffix.isdecimal() or len(text) < 5)
        if not resembles_prose or re.search(GREEK_LETTER_PATTERN, text[2:].lower()):
            yield _Spelling(text, False, edit_count)
            continue
        is_ambiguous = stem.lower() in common_words or (len(stem) < 3 and not suffix)
        for cased_stem in _list_casings(stem, is_official, is_ambiguous):
            yield _Spelling(cased_stem + text[len(stem) :], True, edit_count + (cased_stem != stem))
    if is_official and len(symbol) > 3 and symbol[-1] in _GREEK_SUFFIXES:  # GSK3B is GSK-3beta.
        for text in _list_hyphenations(symbol[:-1] + _GREEK_SUFFIXES[symbol[-1]]):
            yield _Spelling(text, False, 2)


def _list_hyphenations(symbol: str) -> set[str]:
    """Return `symbol` with and without a hyphen at each boundary between segments."""
    segments = _SEGMENT_PATTERN.findall(symbol)
    is_regular = "".join(segments) == symbol.replace("-", "") and not re.search(r"\d{5}", symbol)
    if not is_regular or not 1 < len(segments) <= MAX_SYMBOL_SEGMENTS:
        return {symbol}
    choices = [(segment, "-" + segment) for segment in segments[1:]]
    spellings = map("".join, product(segments[:1], *choices))
    # "C-3" is a carbon atom, and "M-S" is not MS.
    return {symbol, *(spelling for spelling in spellings if spelling[1] != "-" and len(spelling) > 2)}


def _list_casings(letters: str, is_official: bool, is_ambiguous: bool) -> set[str]:
    """Return the capitalizations of `letters` that link. Ambiguous ones exclude lower and title case."""
    casings = {letters.upper()}
    if not (is_ambiguous and (letters.islower() or letters.istitle())):
        casings.add(letters)
    if len(letters) <= 2:
        return casings
    if not is_ambiguous:
        casings.add(letters.capitalize())
    if is_official and letters.isupper():
        for index in range(len(letters) - 1):  # mTOR, AhR, AChE
            casings.add(letters[:index] + letters[index].lower() + letters[index + 1 :])
        if letters == "MIR":
            casings.add("miR")
    return casings
