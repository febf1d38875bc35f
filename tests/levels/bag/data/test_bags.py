import remapcli
from tests.helpers.projects import append_text, collect_pairs, format_tsv, read_table_rows


def read_bag(project, *pair):
    return [row for row in read_table_rows(project, "bags") if {row["head"], row["tail"]} == set(pair)]


def test_bag_includes_both_mention_orders_and_drops_duplicate_sentences(example_directory):
    documents = [
        '{"id": "a", "text": "Tremor is not related to jaundice. Jaundice is not related to tremor."}',
        '{"id": "b", "text": "So it is. TREMOR is  not related to jaundice."}',
    ]
    (example_directory / "corpus/more.jsonl").write_text("\n".join(documents))
    (example_directory / "corpus/the-same.jsonl").write_text(documents[0])
    append_text(
        example_directory / "triplets.tsv",
        format_tsv("EX:tremor may_cause EX:jaundice x", "EX:jaundice ddx EX:tremor x"),
    )
    project = remapcli.Project(example_directory)
    bag = read_bag(project, "EX:tremor", "EX:jaundice")
    assert [row["doc_id"] for row in bag] == ["a", "a"]
    assert [row["text"][row["head_start"] : row["head_end"]] for row in bag] == ["jaundice", "Jaundice"]
    labels = [
        row["relations"]
        for row in read_table_rows(project, "examples")
        if (row["head"], row["tail"]) == ("EX:jaundice", "EX:tremor")
    ]
    assert labels == [["ddx", "may_be_caused_by"]]


def test_bag_excludes_superseded_document_text(example_directory):
    assert read_bag(remapcli.Project(example_directory), "EX:migraine", "EX:headache")
    (example_directory / "corpus/update.jsonl").write_text(
        '{"id": "page:migraine", "text": "This page is withdrawn."}'
    )
    assert not read_bag(remapcli.Project(example_directory), "EX:migraine", "EX:headache")


def test_overview_matches_examples_and_bags(example_directory):
    project = remapcli.Project(example_directory)
    overview = {(row["dataset"], row["unit"]): row for row in read_table_rows(project, "overview")}
    train_rows = [row for row in read_table_rows(project, "examples") if row["split"] == "train"]
    assert overview["train", "triplets"]["ddx"] == sum("ddx" in row["relations"] for row in train_rows)
    negative_pairs = collect_pairs(row for row in train_rows if not row["relations"])
    assert overview["train", "triplets"]["NA"] == len(negative_pairs)
    assert overview["train", "sentences"]["NA"] == sum(
        {row["head"], row["tail"]} in negative_pairs for row in read_table_rows(project, "bags")
    )
