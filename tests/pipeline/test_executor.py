import os
import shutil
import subprocess
import sys
import threading
from functools import partial

import pyarrow as pa
import pytest

import remapcli
from remapcli import Project, RemapError
from remapcli.linking.matching import compiled
from remapcli.linking.matching.stage import load_matcher
from remapcli.pipeline.executor import run_locally
from tests.helpers.projects import append_text, read_artifact_files, read_table_rows, update_config


def test_artifacts_are_independent_of_worker_count(example_directory):
    def build_artifacts(worker_count):
        shutil.rmtree(example_directory / "artifacts")
        remapcli.build_bags(Project(example_directory, workers=worker_count))
        return read_artifact_files(example_directory)

    update_config(example_directory, corpus={"shard_bytes": 3000})
    assert build_artifacts(1) == build_artifacts(2)


def test_compiled_terms_are_memory_mapped_and_reused_for_new_file(example_directory, monkeypatch):
    project = update_config(example_directory, corpus={"shard_bytes": 3000})
    (path,) = remapcli.link_entities(project).get_table_paths(compiled.COMPILED_FILE_NAME)
    allocated_bytes = pa.total_allocated_bytes()
    compiled_terms = compiled.load_compiled_terms(path)
    assert pa.total_allocated_bytes() == allocated_bytes
    assert compiled_terms == compiled.compile_terms(pa.Table.from_pylist(read_table_rows(project, "terms")))

    monkeypatch.setattr(compiled, "compile_terms", lambda _: pytest.fail("the terms were recompiled"))
    load_matcher.cache_clear()
    (example_directory / "corpus/more.jsonl").write_text('{"id": "new", "text": "Gout."}')
    assert ("new", "Gout") in read_table_rows(project, "mentions", "doc_id", "text")


def test_worker_error_keeps_its_message(example_directory):
    append_text(example_directory / "corpus/pages.jsonl", "oops")
    with pytest.raises(RemapError, match=r"pages\.jsonl, line 29"):
        remapcli.build_corpus(Project(example_directory, workers=2))


def test_run_locally_consumes_tasks_in_calling_thread_with_bounded_prefetch():
    """An lxml parser crashes when the generator that holds it resumes in another thread."""
    task_count = 40
    thread_ids = []

    def generate_tasks():
        for index in range(task_count):
            thread_ids.append(threading.get_ident())
            yield partial(int, index)

    for index, result in enumerate(run_locally("corpus", 2, generate_tasks(), task_count)):
        assert result == index
        assert len(thread_ids) <= index + 5
    assert thread_ids == [threading.get_ident()] * task_count


def test_run_locally_reports_dead_worker():
    with pytest.raises(RemapError, match="a worker died"):
        list(run_locally("corpus", 2, [lambda: os._exit(1)], 1))


def test_workers_exit_when_parent_is_killed():
    script = (
        "import time; from remapcli.pipeline.executor import run_locally\n"
        "list(run_locally('x', 2, [lambda: (print('busy', flush=True), time.sleep(90))], 1))"
    )
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        assert process.stdout.readline() == b"busy\n"
        process.kill()
        stdout, _ = process.communicate(timeout=30)  # The pipe closes only when the last worker has exited.
        assert stdout == b""
