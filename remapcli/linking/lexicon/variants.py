"""Variants of terms. A variant is added only if no concept already has its key.

The functions take and return frames with a row per key, and with these columns among others: `term` (as the
vocabulary writes it), `key` (its normal form), `rule_set` ("Disease", "Gene" or "Chemical") and `edit_count`
(the number of rules that produced the key).
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import permutations

import polars as pl

from remapcli.core.resources import read_resource_rows
from remapcli.linking.normalization import GREEK_LETTER_NAMES
from remapcli.linking.tokenization import normalize_texts

type RewriteRules = list[tuple[str, str]]  # patterns over normalized keys, and their replacements

KEY = pl.col("key")
TERM = pl.col("term")
IS_GENE = pl.col("rule_set") == "Gene"
IS_CHEMICAL = pl.col("rule_set") == "Chemical"
# The commas in "N,N-dimethylformamide" and in a gene's "sodium channel, type I" do not mark an inversion.
_IS_INVERTIBLE = (
    ~IS_GENE & ~(IS_CHEMICAL & TERM.str.contains(r",\S")) & ~TERM.str.contains(r"\b\pL['′]*,\pL\b")
)
IS_INVERTED = _IS_INVERTIBLE & KEY.str.contains(r"^[^,]*\pL{3}[^,]* , (?:[^,]+ , )*[^,\d]*\pL{3}$")
GREEK_LETTER_PATTERN = "|".join([*GREEK_LETTER_NAMES, *GREEK_LETTER_NAMES.values()])
MAX_SUBSTITUTION_WORDS = 4  # Words are not substituted in longer terms.

_SEMANTIC_TAGS = "disorder|disease|finding|diagnosis|morphologic abnormality|substance"
_TAG_REMOVAL_RULES = [
    (rf"(?: \( (?:{_SEMANTIC_TAGS}) \)|(?: ,)? nos| , unspecified)$|^\[ [a-z] \] ", ""),
    (r"^(.+ .+) , (?:included|formerly)$", "$1"),
]
_SEGMENT = r"([^,]*\pL[^,]*)"
_INVERSION_RULES = [
    (rf"^{_SEGMENT} , {_SEGMENT}$", "$2 $1"),
    (rf"^{_SEGMENT} , {_SEGMENT} , {_SEGMENT}$", "$3 $2 $1"),
    (r"^([^,]+) , ((?:type|stage|grade|class) \w+)$", "$1 $2"),
]
_PARAPHRASE_RULES = [
    (r"^(\w+) of (?:the )?(\w+(?: \w+)?)$", "$2 $1"),
    (r" of the ", " of "),
    (r"^(\w+) of (\w+)$", "$1 of the $2"),
    # Words that authors omit when the remainder names a condition by itself.
    (r"^(\w+(?:icity|ety|ia|osis|itis|pathy|ism)) (?:syndrome|disorder)$", "$1"),
    (r"^(\w+s)sive disorder$", "${1}sion"),
    (r"^drug (\w{8,})$", "$1"),
]
# Numbers in gene names, joined or split as in "caspase3" and "interleukin-1beta".
_GENE_NUMBER_RULES = [
    (rf"(^\pL{{4,}}|\b(?:{GREEK_LETTER_PATTERN})) (\d+)$", "$1$2"),
    (rf"(\d) ({GREEK_LETTER_PATTERN})$", "$1$2"),
    (r"^(\pL{4,})(\d{1,2})$", "$1 $2"),
]
# For fused rings, MeSH writes "benzo(a)pyrene" and journals write "benzo[a]pyrene".
_KEY_WITH_BRACKETS = KEY.str.replace_all(r"\( ((?:\d , )*(?:\d )?[a-z]{1,3}(?: , [a-z])?) \) ", "[ $1 ] ")
_KEY_WITH_PARENTHESES = KEY.str.replace_many({"[": "(", "]": ")"})


def add_variants(terms: pl.DataFrame) -> pl.DataFrame:
    """Return `terms` and their variants, with the column `edit_count` added."""
    terms = terms.with_columns(edit_count=0)
    terms = _append_new_keys(terms, _rewrite_keys(terms.filter(~IS_GENE), _TAG_REMOVAL_RULES))
    terms = _append_new_keys(terms, _rewrite_keys(terms.filter(_IS_INVERTIBLE), _INVERSION_RULES))
    genes = terms.filter(IS_GENE)
    genes = _append_new_keys(genes, _rewrite_keys(genes, _GENE_NUMBER_RULES))
    chemicals = terms.filter(IS_CHEMICAL)
    chemicals = _append_new_keys(chemicals, chemicals.with_columns(_KEY_WITH_PARENTHESES))
    chemicals = _append_new_keys(chemicals, chemicals.with_columns(_KEY_WITH_BRACKETS))
    diseases = _add_disease_variants(terms.filter(~IS_GENE, ~IS_CHEMICAL))
    return pl.concat([genes, chemicals, diseases])


def _add_disease_variants(terms: pl.DataFrame) -> pl.DataFrame:
    """Apply the rules for diseases. On chemicals they would turn "magnesia" into "magnetic"."""
    terms = _append_new_keys(terms, _rewrite_keys(terms, _PARAPHRASE_RULES))
    rules = defaultdict(list)
    for rule_type, *words in read_resource_rows("term_variants.tsv"):
        rules[rule_type].append(words)

    # A row of type "organ" lists a noun and its adjectives, and may end in a combining form: "nephro-".
    organs = [normalize_texts([word for word in row if not word.endswith("-")]) for row in rules["organ"]]
    organ_substitutions = (pair for forms in organs for pair in permutations(forms, 2))
    terms = _append_new_keys(terms, _substitute_words(terms, organ_substitutions))

    # A "site" rule needs an anatomical modifier, not an eponym: "grave injury" is not Graves disease.
    organ_pattern = "|".join(form for forms in organs for form in forms)
    has_site = KEY.str.contains(rf"(?:\b(?:{organ_pattern})|al|ic|ar|ary|system|nerve|bone|bladder) \w+$")
    for rule_type, eligible_terms in (("head", terms), ("site", terms.filter(has_site))):
        substitutions = (
            (word, replacement)
            for word, *replacements in map(normalize_texts, rules[rule_type])
            for replacement in replacements
        )
        terms = _append_new_keys(terms, _substitute_words(eligible_terms, substitutions))

    compounds = {
        f"{form} {head}": last_word.removesuffix("-") + suffix
        for forms, (*_, last_word) in zip(organs, rules["organ"], strict=True)
        if last_word.endswith("-")
        for form in forms
        for head, suffix in rules["compound"]
    }
    compound_terms = terms.filter(KEY.is_in(list(compounds))).with_columns(KEY.replace(compounds))
    terms = _append_new_keys(terms, compound_terms)

    adjective_rules = [(rf"^(\pL{{2,}}){noun}$", "${1}" + adjective) for noun, adjective in rules["ending"]]
    single_words = terms.filter(~KEY.str.contains(" ", literal=True))
    return _append_new_keys(terms, _rewrite_keys(single_words, adjective_rules))


def _rewrite_keys(terms: pl.DataFrame, rules: RewriteRules) -> pl.DataFrame:
    return pl.concat(
        terms.filter(KEY.str.contains(pattern)).with_columns(KEY.str.replace(pattern, replacement))
        for pattern, replacement in rules
    )


def _substitute_words(terms: pl.DataFrame, substitutions: Iterable[tuple[str, ...]]) -> pl.DataFrame:
    """Return a row for each (word, replacement) pair that applies to a multi-word key without commas."""
    word_count = KEY.str.count_matches(" ", literal=True) + 1
    eligible_terms = terms.filter(
        word_count.is_between(2, MAX_SUBSTITUTION_WORDS), ~KEY.str.contains(",", literal=True)
    )
    substitution_table = pl.DataFrame(list(substitutions), ["word", "replacement"], orient="row")
    words = eligible_terms.with_columns(word=KEY.str.split(" ")).explode("word")
    matches = words.join(substitution_table, on="word", maintain_order="left_right")
    # The padding restricts the replacement to whole words.
    segments = pl.format(" {} ", KEY).str.split(pl.format(" {} ", "word"))
    new_key = segments.list.join(pl.format(" {} ", "replacement")).str.strip_chars()
    return matches.with_columns(key=new_key).select(terms.columns)


def _append_new_keys(terms: pl.DataFrame, variants: pl.DataFrame) -> pl.DataFrame:
    new_variants = variants.join(terms, on="key", how="anti", maintain_order="left")
    return pl.concat([terms, new_variants.with_columns(pl.col("edit_count") + 1)])
