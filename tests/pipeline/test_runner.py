import os
import shutil

import pytest

import remapcli
from remapcli import Project, RemapError
from remapcli.core.files import lock_directory
from remapcli.corpus import stage as corpus_stage
from remapcli.linking.matching import stage as matching_stage
from tests.helpers.projects import append_text, format_tsv, read_artifact_files, update_config

DATASET_STAGES = ["pairs", "associations", "splits", "bags"]


def list_stale_stages(root):
    return [
        status.stage
        for status in remapcli.status(Project(root))
        if status.command != "train" and status.state not in ("up to date", "no input")
    ]


@pytest.mark.parametrize(
    ("file_name", "appended_text", "expected"),
    [
        ("corpus/notes.txt", "More.", ["corpus", "mentions", *DATASET_STAGES]),
        (
            "lexicon.tsv",
            "X\tacne\n",
            ["lexicon", "mentions", "hierarchy", "triplets", "cooccurrence", *DATASET_STAGES],
        ),
        ("triplets.tsv", "A\tddx\tB\n", ["triplets", "splits", "bags"]),
        ("ehr/code_map.tsv", "1\tX\n", ["cooccurrence", "splits", "bags"]),
        ("annotated.tsv", "gout\tNA\tfever\n", ["splits", "bags"]),
        ("lexicon.tsv", "", []),
        ("remap.toml", "# a comment\n[text]\nmax_tokens = 50\n", []),
        ("remap.toml", "[pairs]\nmin_words = 3\n", DATASET_STAGES),
    ],
)
def test_change_invalidates_only_downstream_stages(example_directory, file_name, appended_text, expected):
    append_text(example_directory / file_name, appended_text)
    os.utime(example_directory / file_name)
    assert list_stale_stages(example_directory) == expected
    remapcli.build_bags(Project(example_directory))
    assert list_stale_stages(example_directory) == []


def test_edit_that_preserves_size_and_mtime_invalidates_stage(example_directory):
    assert list_stale_stages(example_directory) == []
    path = example_directory / "triplets.tsv"
    original_stat = path.stat()
    path.write_text(path.read_text().replace("pages", "PAGES"))
    os.utime(path, ns=(original_stat.st_atime_ns, original_stat.st_mtime_ns))
    assert "triplets" in list_stale_stages(example_directory)


def test_rebuild_removes_old_parts_and_keeps_user_files(example_directory):
    stage_directory = example_directory / "artifacts/triplets"
    (stage_directory / "my-notes.txt").write_text("mine")
    append_text(example_directory / "triplets.tsv", format_tsv("A ddx B"))
    (part,) = remapcli.merge_triplets(Project(example_directory)).manifest.parts
    assert {path.name for path in stage_directory.iterdir()} == {part.key, "manifest.json", "my-notes.txt"}


@pytest.mark.parametrize(
    "corrupt_file", [os.remove, lambda path: os.truncate(path, 100)], ids=["deleted", "truncated"]
)
def test_missing_or_truncated_table_is_rebuilt(example_directory, corrupt_file):
    expected = read_artifact_files(example_directory)
    corrupt_file(next(example_directory.glob("artifacts/mentions/*/mentions.parquet")))
    assert list_stale_stages(example_directory) == ["mentions"]
    remapcli.link_entities(Project(example_directory))
    assert read_artifact_files(example_directory) == expected


def test_new_corpus_file_builds_only_its_shards(example_directory):
    def collect_shard_mtimes():
        return {
            (path, path.stat().st_mtime_ns)
            for table in ("sentences", "mentions", "pairs")
            for path in example_directory.glob(f"artifacts/*/*/{table}.parquet")
        }

    original_shards = collect_shard_mtimes()
    new_file = example_directory / "corpus/more.jsonl"
    new_file.write_text('{"text": "Obesity causes gout in many adults."}')
    remapcli.build_bags(Project(example_directory))
    assert len(collect_shard_mtimes() - original_shards) == 3
    assert original_shards < collect_shard_mtimes()
    new_file.unlink()
    remapcli.build_bags(Project(example_directory))
    assert collect_shard_mtimes() == original_shards


@pytest.mark.parametrize(
    ("module", "function_name"), [(corpus_stage, "build_shard"), (matching_stage, "link_shard")]
)
def test_interrupted_stage_resumes_to_identical_output(example_directory, monkeypatch, module, function_name):
    project = update_config(example_directory, corpus={"shard_bytes": 4000})
    shard_count = len(remapcli.link_entities(project).get_parts("mentions"))
    expected = {
        path: content
        for path, content in read_artifact_files(example_directory).items()
        if path.parts[1] in ("corpus", "lexicon", "mentions")
    }
    shutil.rmtree(example_directory / "artifacts")
    calls = []
    process_shard = getattr(module, function_name)

    def interrupt_second_call(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise KeyboardInterrupt
        return process_shard(*arguments)

    monkeypatch.setattr(module, function_name, interrupt_second_call)
    with pytest.raises(KeyboardInterrupt):
        remapcli.link_entities(project)
    remapcli.link_entities(project)
    assert len(calls) == shard_count + 1 > 3
    assert read_artifact_files(example_directory) == expected


def test_failed_rebuild_keeps_previous_artifact(example_directory):
    expected = read_artifact_files(example_directory)
    append_text(example_directory / "triplets.tsv", format_tsv("A oops B"))
    with pytest.raises(RemapError):
        remapcli.merge_triplets(Project(example_directory))
    assert read_artifact_files(example_directory) == expected


def test_invalid_label_is_reported_before_any_stage_is_built(example_directory):
    shutil.rmtree(example_directory / "artifacts")
    append_text(example_directory / "annotated.tsv", format_tsv("gout oops fever"))
    with pytest.raises(RemapError, match=r"annotated\.tsv, line \d+.*oops"):
        remapcli.build_bags(Project(example_directory))
    assert read_artifact_files(example_directory) == {}


def test_build_rejects_locked_artifacts_directory(example_directory):
    append_text(example_directory / "corpus/notes.txt", "More.")
    with (
        lock_directory(example_directory / "artifacts", "busy"),
        pytest.raises(RemapError, match="another remap process"),
    ):
        remapcli.build_corpus(Project(example_directory))


def test_stage_error_names_missing_inputs(make_project):
    project = make_project(corpus=["Gout hurts."])
    assert remapcli.run(project) == []
    assert remapcli.status(project)[0].state == "up to date"
    with pytest.raises(RemapError, match=r"link-entities needs `lexicon` under \[inputs\]"):
        remapcli.link_entities(project)
