"""Detecting the sentences of scraped lists, so that a triplet's source is not also its text evidence."""

import polars as pl

from remapcli.corpus.splitter import split_by_rules
from remapcli.readers.literature.types import HEADING_SEPARATOR
from remapcli.scraping.extraction import TITLE_SEPARATOR_PATTERN
from remapcli.storage.artifacts import Artifact

MIN_DISTINCTIVE_WORDS = 5  # An item this long matches in any document, and a shorter one only on its page.
MIN_ITEM_LINE_FRACTION = 0.5  # of the lines of a sentence in an untitled document
# What a copy may add: an item's letter or Roman numeral, a tag, or a link's target.
_MARKUP_PATTERN = r"(?m)^\W*(?:[a-zA-Z]|[IVX]+)[.)]\s|</?[a-z]+>|\]\([^()\s]*\)|\[\[[^|\]\n]*\|"
_EMPTY_KEY = "  "  # the key of a text that has no letters


def mark_scraped_sentences(scraped: Artifact, sentences: pl.DataFrame) -> pl.Series:
    """Return whether each sentence (`title`, `heading`, `text`) is from a list that gave a triplet.

    Sentences are matched by their words and not by their file, which also finds a copy in another format.
    """
    lists = pl.DataFrame(scraped.read("lists"))
    item_keys = _collect_item_keys(lists).implode()
    rows = sentences.select(
        pl.col("title", "heading", "text").cast(pl.String).fill_null(""),
        key=_build_key(pl.col("text").cast(pl.String)),
    ).with_row_index()
    matched_indices = pl.concat([_match_on_page(rows, lists), _match_untitled(rows, item_keys)])
    is_distinctive = pl.col("key").str.count_matches(" ") > MIN_DISTINCTIVE_WORDS  # n words have n + 1 spaces
    is_distinctive_item = is_distinctive & pl.col("key").is_in(item_keys)
    return rows.select(
        in_list=pl.col("index").is_in(matched_indices.implode()) | is_distinctive_item
    ).to_series()


def _collect_item_keys(lists: pl.DataFrame) -> pl.Series:
    """Return the distinct keys of the list items, of their lines, and of the sentences in either."""
    fragments = [
        text[start:end]
        for item in lists["items"].explode().drop_nulls().unique()
        for text in (item, *item.split("\n"))
        for start, end in [(0, len(text)), *split_by_rules(text)]
    ]
    texts = pl.DataFrame({"text": fragments}, {"text": pl.String})
    keys = texts.select(key=_build_key(pl.col("text")))["key"]
    return keys.filter(keys != _EMPTY_KEY).unique()


def _match_on_page(rows: pl.DataFrame, lists: pl.DataFrame) -> pl.Series:
    """Return the indices of the rows that are a substring of a list with the same title and heading."""
    list_text = pl.concat_str("lead", pl.col("items").list.join("\n"), separator="\n")
    list_keys = lists.select(
        title_key=_build_title_keys(),
        section_keys=_build_heading_keys("section"),
        list_key=_build_key(pl.concat_str("section", list_text, separator="\n")),
    ).explode("title_key")
    titles = rows.select("title").unique().with_columns(title_key=_build_title_keys()).explode("title_key")
    lists_by_title = titles.filter(pl.col("title_key") != _EMPTY_KEY).join(list_keys, on="title_key")
    has_compatible_heading = (
        (pl.col("heading") == "")
        | (pl.col("section_keys").list.len() == 0)
        | (_build_heading_keys("heading").list.set_intersection("section_keys").list.len() > 0)
    )
    is_substring = pl.col("list_key").str.contains(pl.col("key"), literal=True)
    return rows.join(lists_by_title, on="title").filter(has_compatible_heading, is_substring)["index"]


def _match_untitled(rows: pl.DataFrame, item_keys: pl.Series) -> pl.Series:
    """Return the indices of the untitled rows that are one item, or several that a splitter has joined."""
    is_item_line = pl.col("text").str.split("\n").list.eval(_build_key(pl.element()).is_in(item_keys))
    untitled_rows = rows.filter(pl.col("title") == "")
    return untitled_rows.filter(is_item_line.list.mean() >= MIN_ITEM_LINE_FRACTION)["index"]


def _build_key(text: pl.Expr) -> pl.Expr:
    """Reduce `text` to the lower-case letters of its words, with a space before and after each word.

    Bullets, numbers and citation marks are removed because they differ between copies.
    """
    words = text.str.replace_all(_MARKUP_PATTERN, " ").str.to_lowercase().str.replace_all(r"\PL+", " ")
    return " " + words.str.strip_chars() + " "


def _build_title_keys() -> pl.Expr:
    """Build the keys of `title` with and without its site's name."""
    title = pl.col("title")
    short_title = title.str.replace(f"(?:{TITLE_SEPARATOR_PATTERN.pattern}).*", "")
    return pl.concat_list(_build_key(title), _build_key(short_title)).list.unique()


def _build_heading_keys(column: str) -> pl.Expr:
    """Build the non-empty keys of each level of the heading path in `column`."""
    keys = pl.col(column).str.split(HEADING_SEPARATOR).list.eval(_build_key(pl.element()))
    return keys.list.eval(pl.element().filter(pl.element() != _EMPTY_KEY))
