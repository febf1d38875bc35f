"""The `lists` table, and its use to exclude scraped lists from the text evidence."""

import polars as pl
import pytest

import remapcli
from remapcli.levels.bag.data.scraped_lists import mark_scraped_sentences
from tests.helpers.projects import format_lexicon, read_table_rows

CAUSES_SECTION = """## Causes
Obesity is the usual cause of gout.
- Lead <5
- Obesity
- psoriasis
- Age >60
- Sepsis, in those with fever. Ask.
"""


@pytest.mark.parametrize(
    ("title", "heading", "text", "expected"),
    [
        ("Gout", "Causes", "Obesity", True),
        ("Gout", "Causes", "Sepsis, in those with fever.", True),
        ("GOUT - Clinic", "", "* Obesity [1]\n* [psoriasis](p.md)", True),
        ("", "", "- obesity\n- psoriasis", True),
        ("A copy", "Other", "3. Sepsis, in those with fever.", True),
        ("Gout", "Causes", "Gout follows obesity and psoriasis.", False),
        ("Gout", "Causes", "Obesity is the usual cause of gout.", False),
        ("Gout", "Prognosis", "Obesity", False),
        ("Fever", "Causes", "Obesity", False),
        (None, None, "Obesity causes gout.", False),
    ],
)
def test_scraped_list_is_recognized_in_any_copy(make_page_project, title, heading, text, expected):
    sentences = pl.DataFrame({"title": ["x", title], "heading": ["", heading], "text": ["Other.", text]})
    scraped = remapcli.scrape_triplets(make_page_project(CAUSES_SECTION))
    assert mark_scraped_sentences(scraped, sentences).to_list() == [False, expected]


def test_no_sentence_matches_without_scraped_list(make_page_project):
    scraped = remapcli.scrape_triplets(make_page_project("Only prose."))
    sentences = pl.DataFrame({"title": ["Gout"], "heading": [""], "text": ["Only prose."]})
    assert mark_scraped_sentences(scraped, sentences).to_list() == [False]
    assert mark_scraped_sentences(scraped, sentences.clear()).to_list() == []


def test_pairs_stage_excludes_sentences_and_topics_of_scraped_list(make_project):
    project = make_project(
        lexicon=format_lexicon("gout", "obesity", "psoriasis", "anemia"),
        inputs={"pages": "gout.md", "corpus": "gout.md"},
    )
    (project.root / "gout.md").write_text(
        "# Gout\n\nGout is seen with anemia in adults. Gout hurts.\n\n"
        "## Causes\n\n- Obesity, psoriasis: both raise the urate level\n"
    )
    assert len(read_table_rows(project, "scraped")) == 2
    assert read_table_rows(project, "pairs", "head", "tail") == [("anemia", "gout")]
    assert set(read_table_rows(project, "topics", "concept_id")) == {"anemia"}
