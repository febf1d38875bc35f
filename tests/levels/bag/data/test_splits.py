import pytest

import remapcli
from remapcli import RemapError
from tests.helpers.projects import collect_pairs, format_tsv, read_table_rows, update_config
from tests.levels.bag.data.helpers import LEXICON, TRIPLETS


def test_unaligned_triplets_are_edges_but_not_examples(example_directory):
    project = remapcli.Project(example_directory)
    cooccurring_pairs = collect_pairs(read_table_rows(project, "pairs"))
    unaligned_edges = [edge for edge in read_table_rows(project, "edges") if edge["fold"] == -1]
    assert unaligned_edges
    assert collect_pairs(unaligned_edges).isdisjoint(cooccurring_pairs)
    examples = [row for row in read_table_rows(project, "examples") if row["split"] != "gold"]
    assert collect_pairs(examples) <= cooccurring_pairs


def test_validation_input_is_used_as_validation_split(example_directory):
    (example_directory / "dev.tsv").write_text(
        format_tsv("head relation tail", "migraine may_cause headache", "fever NA cough")
    )
    project = update_config(example_directory, inputs={"validation": "dev.tsv"})
    validation_rows = [
        (row["head"], row["relations"], row["tail"])
        for row in read_table_rows(project, "examples")
        if row["split"] == "validation"
    ]
    assert validation_rows == [
        ("EX:cough", [], "EX:fever"),
        ("EX:headache", ["may_be_caused_by"], "EX:migraine"),
    ]
    assert {"EX:migraine", "EX:headache"} not in collect_pairs(read_table_rows(project, "edges"))


def test_splits_depend_on_seed_but_not_on_row_order(example_directory):
    original_examples = read_table_rows(remapcli.Project(example_directory), "examples")
    header, *lines = (example_directory / "triplets.tsv").read_text().splitlines(keepends=True)
    (example_directory / "triplets.tsv").write_text("".join([header, *reversed(lines)]))
    assert read_table_rows(remapcli.Project(example_directory), "examples") == original_examples
    reseeded_project = update_config(example_directory, splits={"seed": 1})
    assert read_table_rows(reseeded_project, "examples") != original_examples


@pytest.mark.parametrize(
    ("corpus", "expected_message"),
    [
        (
            ["Obesity causes gout in many adults."],
            "too few related pairs share a sentence: 0 are left to train on",
        ),
        (
            ["Obesity causes gout in many adults.", "Obesity causes apnea in many adults."],
            "no unrelated pair is left to train on",
        ),
    ],
)
def test_splits_reject_corpus_with_too_few_pairs(make_project, corpus, expected_message):
    project = make_project(corpus=corpus, lexicon=LEXICON, triplets=TRIPLETS)
    with pytest.raises(RemapError, match=expected_message):
        remapcli.build_bags(project)
