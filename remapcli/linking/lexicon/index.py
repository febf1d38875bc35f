"""Indexing of terms: the lexicon's `concepts` table, and the `terms` table that the matcher is built from.

A *key* is the normal form of a term or of a variant. A *sense* is a row of `terms`: a key and a concept.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import batched

import polars as pl
import pyarrow as pa

from remapcli.core.counters import apply_filters
from remapcli.core.resources import read_resource_rows
from remapcli.core.settings import LinkingSettings
from remapcli.linking.lexicon.gene_symbols import expand_symbols
from remapcli.linking.lexicon.variants import IS_GENE, IS_INVERTED, KEY, TERM, add_variants
from remapcli.linking.link_conditions import ALWAYS, IF_AT_BOUNDARY, IF_SUPPORTED
from remapcli.linking.normalization import GREEK_LETTER_NAMES, normalize_exact_word
from remapcli.linking.tokenization import normalize_texts
from remapcli.readers.vocabularies.types import Term

TERMS_SCHEMA = pa.schema({name: pa.string() for name in ("key", "concept_id", "term", "links")})
TERM_BATCH_SIZE = 200_000
MAX_ACRONYM_LENGTH = 7  # A longer uppercase word is usually an ordinary term of an all-caps vocabulary.
MIN_VARIANT_LENGTH = 4  # characters

_IS_NAME = pl.col("is_name")
_IS_SHARED_KEY = pl.col("concept_id").n_unique().over("key") > 1
# The remainder of a name that was truncated at a comma.
_IS_TRUNCATED = KEY.str.contains(r"^[^,]+ (?:to|of|with|and|or)$")
# "TNF-alpha" is a symbol, whereas "catalase" and "E-cadherin" are names.
_TERM_WITHOUT_GREEK = TERM.str.replace_all("|".join(GREEK_LETTER_NAMES.values()), "A")
_IS_SYMBOL = IS_GENE & ~_TERM_WITHOUT_GREEK.str.contains(r"\s|\p{Ll}{5}")
# A concept follows the rules of the first of these types that it has.
_RULE_SET = pl.coalesce(
    *(
        pl.when(pl.col("semantic_types").list.contains(semantic_type)).then(pl.lit(semantic_type))
        for semantic_type in ("Disease", "Gene", "Chemical")
    ),
    pl.lit("Disease"),
)


@dataclass(frozen=True)
class _TermRules:
    """Predicates over terms, built from the word lists in resources/ and the settings under [linking]."""

    is_stop_listed: pl.Expr
    is_general: pl.Expr  # The key names a concept that is too general.
    has_ordinary_key: pl.Expr  # The key is that of an ordinary word.
    is_ordinary_word: pl.Expr  # The term is an ordinary word, and not an acronym or a listed plural.
    is_acronym: pl.Expr
    is_ambiguous_symbol: pl.Expr  # The key is a gene symbol that usually has another meaning.
    common_words: set[str]  # lowercase words that can be mistaken for a gene symbol


def index_terms(
    terms: Iterable[Term], settings: LinkingSettings, counts: Counter[str]
) -> dict[str, pa.Table]:
    """Return the tables `concepts` and `terms`. A key's senses are adjacent, in order of preference."""
    rows = apply_filters(pl.concat(_build_frames(terms)), {"blank": KEY != ""}, counts)
    concepts = _build_concepts(rows)
    rows = (
        rows.drop("types")
        .join(
            concepts.select("concept_id", "name", rule_set=_RULE_SET), on="concept_id", maintain_order="left"
        )
        .with_columns(is_name=pl.col("name") == TERM)
        .drop("name")
    )
    rules = _build_term_rules(settings)
    is_excluded_concept = ((rules.is_general & _IS_NAME) | rules.is_stop_listed).any().over("concept_id")
    filters = {
        "one character, or no letter": (KEY.str.len_chars() >= 2) & KEY.str.contains(r"\pL"),
        "too general": ~(rules.is_general | is_excluded_concept),
        "ordinary word": ~rules.is_ordinary_word,
    }
    rows = apply_filters(rows, filters, counts)
    senses = _add_link_conditions(_rank_senses(_generate_keys(rows, rules)), rules)
    counts.update(concepts=len(concepts), terms=len(rows), spellings=senses["key"].n_unique())
    counts["spellings that concepts share"] = senses.filter(_IS_SHARED_KEY)["key"].n_unique()
    return {
        "concepts": concepts.to_arrow(),
        "terms": senses.select(TERMS_SCHEMA.names).to_arrow().cast(TERMS_SCHEMA),
    }


def _build_frames(terms: Iterable[Term]) -> Iterator[pl.DataFrame]:
    schema = {"concept_id": pl.String, "term": pl.String, "types": pl.String, "preferred": pl.Boolean}
    yield pl.DataFrame(schema={**schema, "key": pl.String})  # `pl.concat` needs at least one frame.
    for batch in batched(terms, TERM_BATCH_SIZE, strict=False):
        concept_ids, texts, types, preferred = zip(*batch, strict=True)
        frame = pl.DataFrame(
            [concept_ids, texts, list(map("|".join, types)), preferred], schema, orient="col"
        )
        yield frame.with_columns(key=pl.Series(normalize_texts(texts), dtype=pl.String))


def _build_concepts(rows: pl.DataFrame) -> pl.DataFrame:
    types = pl.col("types")
    return (
        rows.group_by("concept_id")
        .agg(
            name=TERM.sort_by(~pl.col("preferred"), maintain_order=True).first(),
            semantic_types=types.filter(types != "").unique(maintain_order=True).str.join("|"),
        )
        .with_columns(pl.col("semantic_types").str.extract_all(r"[^|]+").list.unique(maintain_order=True))
        .sort("concept_id")
    )


def _build_term_rules(settings: LinkingSettings) -> _TermRules:
    ordinary_rows = read_resource_rows("ordinary_words.tsv")
    ordinary_words = [word for word, *_ in ordinary_rows]
    linkable_plurals = [plural for _, *plurals in ordinary_rows for plural in plurals]
    general_names = [name for (name,) in read_resource_rows("general_concepts.txt")]
    symbol_words = [word for row in read_resource_rows("symbol_words.tsv") for word in row]
    common_words = set(filter(str.islower, [*ordinary_words, *symbol_words, *GREEK_LETTER_NAMES.values()]))
    allowed_words = {word.lower() for word in settings.allow}
    ambiguous_symbols = [
        word for word in symbol_words if not word.islower() and word.lower() not in allowed_words
    ]
    ambiguous_keys = normalize_texts(ambiguous_symbols)
    ambiguous_keys += normalize_texts(ambiguous_symbols, normalize_exact_word)

    is_allowed = KEY.is_in(normalize_texts(settings.allow))
    has_ordinary_key = KEY.is_in(normalize_texts(ordinary_words)) & ~is_allowed
    is_acronym = _build_acronym_predicate(has_ordinary_key) | _IS_SYMBOL
    is_exempt = ~TERM.is_in(ordinary_words) & (is_acronym | TERM.str.to_lowercase().is_in(linkable_plurals))
    is_common_gene_name = IS_GENE & ~_IS_SYMBOL & KEY.is_in(normalize_texts(list(common_words))) & ~is_allowed
    is_stop_term = KEY.is_in(normalize_texts(settings.stop_list))
    return _TermRules(
        is_stop_listed=is_stop_term | pl.col("concept_id").is_in(settings.stop_list),
        is_general=KEY.is_in(normalize_texts(general_names)) & ~is_allowed,
        has_ordinary_key=has_ordinary_key,
        is_ordinary_word=(has_ordinary_key & ~is_exempt) | is_common_gene_name,
        is_acronym=is_acronym,
        is_ambiguous_symbol=_IS_SYMBOL & KEY.is_in(ambiguous_keys),
        common_words=common_words,
    )


def _build_acronym_predicate(has_ordinary_key: pl.Expr) -> pl.Expr:
    """Match a short word with several capitals, unless it is a concept's name in capitals, such as GOUT."""
    is_short_word = TERM.str.contains(rf"^\pL{{2,{MAX_ACRONYM_LENGTH}}}$")
    has_several_capitals = TERM.str.count_matches(r"\p{Lu}") > 1
    is_uppercase_name = _IS_NAME & (TERM.str.len_chars() > 3) & (TERM.str.to_uppercase() == TERM)
    return is_short_word & has_several_capitals & ~(is_uppercase_name & ~has_ordinary_key)


def _generate_keys(rows: pl.DataFrame, rules: _TermRules) -> pl.DataFrame:
    """Return a row for each key of each term, variants included."""
    # Normalization would conflate these with other words: "hives" with "hive", "Down's" with "down".
    is_exact = rules.is_acronym | rules.has_ordinary_key | TERM.str.contains(r"^\pL+['’]s?$")
    rows = rows.with_columns(is_acronym=rules.is_acronym, is_exact=is_exact)
    non_symbols = rows.filter(~_IS_SYMBOL)
    is_short_variant = (pl.col("edit_count") > 0) & (KEY.str.len_chars() < MIN_VARIANT_LENGTH)
    normalized_keys = add_variants(non_symbols.filter(~pl.col("is_exact"))).filter(
        ~rules.has_ordinary_key, ~rules.is_general, ~is_short_variant, ~_IS_TRUNCATED
    )
    exact_keys = _generate_exact_keys(non_symbols.filter("is_exact"))
    symbol_keys = expand_symbols(rows.filter(_IS_SYMBOL), rules.common_words)
    return pl.concat([exact_keys, normalized_keys, symbol_keys])


def _generate_exact_keys(rows: pl.DataFrame) -> pl.DataFrame:
    """Key an acronym as written, and a word in title case and, unless it is possessive, in lower case."""
    words = rows.filter(~pl.col("is_acronym"))
    lowercase = TERM.str.to_lowercase()
    spellings = pl.concat(
        [
            rows.filter("is_acronym").with_columns(key=TERM),
            words.filter(~TERM.str.contains("['’]")).with_columns(key=lowercase),
            words.with_columns(key=lowercase.str.head(1).str.to_uppercase() + lowercase.str.slice(1)),
        ]
    )
    keys = normalize_texts(spellings["key"].to_list(), normalize_exact_word)
    return spellings.with_columns(key=pl.Series(keys, dtype=pl.String), edit_count=0)


def _rank_senses(rows: pl.DataFrame) -> pl.DataFrame:
    """Keep each key's senses with the fewest edits, without duplicates and in order of preference."""
    # NCBI gave its lowest ids to the genes that were described first, most of them human.
    gene_id_length = pl.when(IS_GENE).then(pl.col("concept_id").str.len_chars()).otherwise(0)
    # The matcher disambiguates a shared key by spelling, so each concept keeps all its spellings of one.
    spelling = pl.when(_IS_SHARED_KEY).then(TERM.str.to_lowercase())
    return (
        _drop_weaker_gene_senses(rows)
        .filter(pl.col("edit_count") == pl.col("edit_count").min().over("key"))
        .sort("key", ~_IS_NAME, ~pl.col("preferred"), gene_id_length, "concept_id", "term")
        .filter(pl.struct("key", "concept_id", spelling).is_first_distinct())
    )


def _drop_weaker_gene_senses(rows: pl.DataFrame) -> pl.DataFrame:
    """Give a key to the gene whose official symbol it is, or else to the gene with most spellings of it."""
    candidates = (
        rows.filter(IS_GENE, KEY.is_duplicated())
        .group_by("key", "concept_id")
        .agg(is_official=_IS_NAME.any(), spelling_count=TERM.n_unique())
    )
    priority = pl.when("is_official").then(pl.col("spelling_count").max() + 1).otherwise("spelling_count")
    weaker_senses = candidates.with_columns(priority=priority).filter(
        pl.col("priority") < pl.col("priority").max().over("key")
    )
    return rows.join(weaker_senses, on=["key", "concept_id"], how="anti", maintain_order="left")


def _add_link_conditions(senses: pl.DataFrame, rules: _TermRules) -> pl.DataFrame:
    is_ambiguous_acronym = pl.col("is_acronym") & ~_IS_NAME & ((TERM.str.len_chars() < 3) | _IS_SHARED_KEY)
    return senses.with_columns(
        links=pl.when(is_ambiguous_acronym | rules.is_ambiguous_symbol)
        .then(pl.lit(IF_SUPPORTED))
        .when(IS_INVERTED)
        .then(pl.lit(IF_AT_BOUNDARY))
        .otherwise(pl.lit(ALWAYS))
    )
