import shutil

import pytest

import remapcli
from remapcli import Project, RemapError
from tests.helpers.projects import format_lexicon, format_tsv, read_table_rows
from tests.helpers.saved_projects import ARCHIVE_DIRECTORY


def test_mention_offsets_are_relative_to_the_document(make_project):
    document = {"id": "a", "title": "Gout", "sections": [{"text": "😀 here. No gout."}, {"text": "Ça: GOUT"}]}
    project = make_project(corpus=[document], lexicon=format_tsv("concept_id term", "G gout"))
    remapcli.link_entities(project)
    assert read_table_rows(project, "mentions", "doc_id", "start", "end", "text", "negated") == [
        ("a", 0, 4, "Gout", False),
        ("a", 16, 20, "gout", True),
        ("a", 26, 30, "GOUT", False),
    ]


def test_sentence_over_mention_limit_is_rejected_or_skipped(make_project):
    project = make_project(corpus=["Gout.", "gout, " * 2001], lexicon=format_lexicon("gout"))
    with pytest.raises(RemapError, match=r"corpus\.jsonl, line 2: .*2,001 mentions"):
        read_table_rows(project, "mentions")
    assert read_table_rows(Project(project.root, skip_bad=True), "mentions", "doc_id") == ["d0"]
    assert read_table_rows(project, "skipped", "line") == [2]


def test_link_entities_rebuilds_matcher_of_earlier_layout_and_reuses_shards(tmp_path):
    shutil.unpack_archive(ARCHIVE_DIRECTORY / "artifacts-2-model-1.zip", tmp_path)
    root = tmp_path / "bag"
    stage_directory = root / "artifacts" / "mentions"
    (stored_matcher,) = stage_directory.glob("*/matcher.arrow")
    shard_times = {path: path.stat().st_mtime_ns for path in stage_directory.glob("*/mentions.parquet")}
    (root / "corpus" / "added.jsonl").write_text('{"id": "added", "text": "There was no sign of gout."}')

    mentions = read_table_rows(Project(root), "mentions", "doc_id", "text", "negated")

    assert ("added", "gout", True) in mentions
    assert not stored_matcher.exists()
    assert len(shard_times) == 2
    assert {path: path.stat().st_mtime_ns for path in shard_times} == shard_times
