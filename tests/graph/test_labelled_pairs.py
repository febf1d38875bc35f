from itertools import combinations

import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.projects import collect_pairs, format_tsv, read_table_rows
from tests.helpers.vocabularies import format_obo


@pytest.fixture
def make_gold_project(make_project):
    """Create a project from gold rows.

    Its 16 concepts all co-occur. Its graph is a chain through them, plus one edge to an unknown concept.
    """
    names = [f"malady{letter}x" for letter in "abcdefghijklmnop"]
    terms = [(f"X:{index}", name, f"xref: MSH:D{index:06}") for index, name in enumerate(names)]
    chain = [f"X:{index} may_cause X:{index + 1}" for index in range(len(names) - 1)]

    def create_project(*gold_rows):
        project = make_project(
            corpus=[f"We saw {first} with {second} in adults." for first, second in combinations(names, 2)],
            triplets=format_tsv("head relation tail", *chain, "X:0 ddx MESH:D999999"),
            gold=format_tsv("head relation tail", *gold_rows),
            inputs={"lexicon": "a.obo"},
        )
        (project.root / "a.obo").write_text(format_obo(*terms))
        return project

    return create_project


def test_gold_pair_with_alias_ids_is_held_out(make_gold_project):
    project = make_gold_project("D000004 may_be_caused_by MeSH:D000003", "D999999 ddx X:0")
    expected_pairs = {frozenset(("X:3", "X:4")), frozenset(("X:0", "MESH:D999999"))}
    gold_examples = [row for row in read_table_rows(project, "examples") if row["split"] == "gold"]
    assert collect_pairs(gold_examples) == expected_pairs
    assert expected_pairs.isdisjoint(collect_pairs(read_table_rows(project, "edges")))


def test_malformed_gold_row_raises_despite_skip_bad(make_gold_project):
    project = remapcli.Project(make_gold_project("X:1 ddx").root, skip_bad=True)
    with pytest.raises(RemapError, match=r"gold.tsv, line 2: the tail is missing"):
        read_table_rows(project, "examples")
