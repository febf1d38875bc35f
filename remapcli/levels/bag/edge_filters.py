"""Rules that drop high-scoring edges which a curator would reject. The patterns are specific to English."""

from collections import Counter
from collections.abc import Mapping

import polars as pl

from remapcli.core.columns import PAIR, TRIPLET
from remapcli.core.counters import apply_filters
from remapcli.core.relations import Schema

# Fractions of a pair's sentences. One match among dozens of sentences is not enough evidence.
MIN_DEFINITION_FRACTION = 0.1
MIN_SUFFIX_FRACTION = 0.5

_TEXT = pl.col("text")
_FIRST_START = pl.min_horizontal("head_start", "tail_start")
_FIRST_END = pl.min_horizontal("head_end", "tail_end")
_SECOND_START = pl.max_horizontal("head_start", "tail_start")
_SECOND_END = pl.max_horizontal("head_end", "tail_end")
_BOTH_IN_SENTENCE = _FIRST_START >= 0  # A concept that is the page's title has a negative offset.

_TEXT_BEFORE = _TEXT.str.head(_FIRST_START).str.tail(60).str.to_lowercase()
_TEXT_BETWEEN = (
    pl.when(_BOTH_IN_SENTENCE)
    .then(_TEXT.str.slice(_FIRST_END, _SECOND_START - _FIRST_END))
    .str.to_lowercase()
    .str.replace_all(r"\s+", " ")
)
_TEXT_AFTER = _TEXT.str.slice(_SECOND_END, 20).str.to_lowercase()

_PARENTHETICAL = r"^\)|\([^()]*\)"
_STRIPPED_TEXT_BETWEEN = _TEXT_BETWEEN.str.replace_all(rf"{_PARENTHETICAL}|\*", "")

_CONNECTIVES = (
    r"of|in|to|with|by|for|from|on|as|at|that|which|due|after|is|are|was|were|has|have|can|may"
    r"|caus\w+|includ\w+"
)
# The capture group holds the modifiers before the second mention.
_IS_A_PATTERN = (
    r"^,? *(?:is|are) (?:thought to be |considered )?(?:an?|the|one of the) ((?:[\w-]+,? ){0,5}?)"
    r"(?:(?:form|type|subtype|kind|variant)s? of )?$"
)
_ALIAS_PATTERN = (
    r"^[ ,;]*\(?(?:is |are )?(?:also|formerly|previously|sometimes|commonly) "
    r"(?:known as|called|termed|referred to as) [\"“']?$"
)
_LIST_SEPARATOR = r"(?:[,;/]|\b(?:and|or)\b)"


def filter_edges(
    edges: pl.DataFrame, bags: pl.DataFrame, schema: Schema, names: Mapping[str, str], counts: Counter[str]
) -> pl.DataFrame:
    """Drop edges that are negated, only enumerated, or between subtypes or synonyms, keeping the order.

    Args:
        bags: The sentences of the edges' pairs. An edge with no sentence is dropped without being counted.
        names: The preferred name of each concept.
        counts: Receives the number of edges dropped for each reason.
    """
    is_affirmed = ~pl.col("negated")
    is_definition = _is_subtype_or_alias_statement() & is_affirmed & (pl.col("nested") == 0)
    is_mention_suffix = _BOTH_IN_SENTENCE & _is_either_suffix(_slice_mention("head"), _slice_mention("tail"))
    is_name_suffix = _is_either_suffix(pl.col("head").replace(names), pl.col("tail").replace(names))

    sentences = edges.select(TRIPLET).unique().join(bags, on=PAIR)
    evidence = sentences.group_by(TRIPLET).agg(
        has_definition=is_definition.mean() >= MIN_DEFINITION_FRACTION,
        has_mention_suffix=is_mention_suffix.mean() >= MIN_SUFFIX_FRACTION,
        has_affirmed_sentence=is_affirmed.any(),
        has_supporting_sentence=is_supporting_sentence(schema).any(),
    )
    is_subtype_or_alias = pl.col("has_definition") | pl.col("has_mention_suffix") | is_name_suffix
    filters = {
        "every sentence is negated": pl.col("has_affirmed_sentence"),
        "only listed together": pl.col("has_supporting_sentence"),
        "one is a kind or a name of the other": ~is_subtype_or_alias,
    }
    edges_with_evidence = edges.join(evidence, on=TRIPLET, maintain_order="left")
    return apply_filters(edges_with_evidence, filters, counts).select(edges.columns)


def is_supporting_sentence(schema: Schema) -> pl.Expr:
    """Test whether a sentence can support the edge whose `relation` is in the same row.

    An enumeration can support a symmetric relation, but it gives no direction.
    """
    return ~pl.col("negated") & (pl.col("relation").is_in(schema.symmetric_relations) | ~is_enumeration())


def is_enumeration() -> pl.Expr:
    """Test whether the two mentions are items of one list."""
    between = _STRIPPED_TEXT_BETWEEN
    starts_with_separator = between.str.contains(rf"^ *{_LIST_SEPARATOR}")
    ends_with_separator = between.str.contains(rf"{_LIST_SEPARATOR} *(?:[\w-]+ ){{0,3}}$")
    # In "In gout, tophi form", the comma ends an introductory phrase.
    is_introductory = _TEXT_BEFORE.str.contains(r"^\W*(?:in|with|among|during|after) [^,;:.]*$")
    has_connective = between.str.contains(rf"\b(?:{_CONNECTIVES}|\w+ing|character\w+)\b|:")
    return (starts_with_separator & ends_with_separator & ~is_introductory & ~has_connective).fill_null(False)


def _is_subtype_or_alias_statement() -> pl.Expr:
    """Test whether the sentence says that the first mention is a subtype or an alias of the second."""
    modifiers = _STRIPPED_TEXT_BETWEEN.str.extract(_IS_A_PATTERN)
    # In "is a stroke risk factor", "stroke" is not the head of the noun phrase.
    ends_phrase = _TEXT_AFTER.str.contains(rf"^\s*(?:$|[.,;:()]|(?:{_CONNECTIVES}|\w+ed|\w+ing)\b)")
    # In "a sign of gout is a tophus", "gout" is not the subject.
    is_subject = ~_TEXT_BEFORE.str.contains(r"\b(?:of|in|with|for|to|from) [^,;:.]*$")
    is_subtype = ~modifiers.str.contains(rf"\b(?:{_CONNECTIVES})\b") & ends_phrase & is_subject
    is_alias = _TEXT_BETWEEN.str.replace(_PARENTHETICAL, "").str.contains(_ALIAS_PATTERN)
    return is_subtype.fill_null(False) | is_alias


def _is_either_suffix(first_name: pl.Expr, second_name: pl.Expr) -> pl.Expr:
    """Test whether one name ends with the other, as "partial lipodystrophies" does with "lipodystrophy"."""
    first = _normalize_name(first_name)
    second = _normalize_name(second_name)
    return (first != second) & (first.str.ends_with(second) | second.str.ends_with(first))


def _normalize_name(name: pl.Expr) -> pl.Expr:
    """Lowercase, undo a comma inversion and stem. A leading space restricts suffixes to whole words."""
    uninverted = name.str.to_lowercase().str.replace(r"^([^,]+), ([^,]+)$", "$2 $1")
    return " " + uninverted.str.replace(r"(?:ies|y|s)$", "")


def _slice_mention(side: str) -> pl.Expr:
    start = pl.col(f"{side}_start")
    return _TEXT.str.slice(start, pl.col(f"{side}_end") - start)
