"""Helpers that the benchmarks share: measuring commands, and creating projects."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import NamedTuple

import tomlkit

import remapcli

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
BERT_TINY = "google/bert_uncased_L-2_H-128_A-2"
SAMPLE_INTERVAL_SECONDS = 0.05
SAMPLES_PER_PROCESS_LISTING = 10  # Listing processes costs enough to slow a command that uses every core.
OUTPUT_DIRECTORY_NAMES = ("artifacts", "models", "predictions", "comparisons", "exports")


class Measurement(NamedTuple):
    """The cost of a command, including its start-up and its workers."""

    wall_seconds: float
    cpu_seconds: float
    peak_megabytes: float


def create_parser(description):
    """Return an argument parser with a data directory and `--encoder`."""
    argument_parser = argparse.ArgumentParser(description=description)
    argument_parser.add_argument(
        "data", type=Path, help="a directory with corpus/, lexicon.tsv.gz, triplets.tsv and so on"
    )
    argument_parser.add_argument("--encoder", default=MINILM)
    return argument_parser


def measure_process(*arguments, one_core=True):
    """Run Python with `arguments`, and return its Measurement. If it fails, exit with its stderr."""
    set_affinity = partial(os.sched_setaffinity, 0, [min(os.sched_getaffinity(0))]) if one_core else None
    with tempfile.TemporaryFile() as stderr_file:
        start_time = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=subprocess.DEVNULL,
            stderr=stderr_file,
            preexec_fn=set_affinity,
        )
        with ThreadPoolExecutor(1) as pool:
            exit_future = pool.submit(os.wait4, process.pid, 0)
            peak_megabytes = _poll_peak_megabytes(process.pid, exit_future)
        wall_seconds = time.perf_counter() - start_time
        _, exit_status, usage = exit_future.result()
        if exit_status:
            stderr_file.seek(0)
            sys.exit(stderr_file.read().decode())
    return Measurement(wall_seconds, usage.ru_utime + usage.ru_stime, peak_megabytes)


def measure_command(root, *arguments):
    """Run a `remap` command in the project at `root`, on all cores, and return its Measurement."""
    return measure_process("-m", "remapcli", "-C", root, *arguments, one_core=False)


def time_call(function):
    """Call `function`, and return the elapsed seconds."""
    start_time = time.perf_counter()
    function()
    return time.perf_counter() - start_time


@contextmanager
def open_workspace(persistent_directory):
    """Yield `persistent_directory`, or a temporary directory if it is None."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = persistent_directory or Path(temporary_directory)
        directory.mkdir(parents=True, exist_ok=True)
        yield directory.absolute()


def prepare_project(root, write_inputs, **settings):
    """Create a project at `root`, or delete the outputs of an existing one, and return `root`.

    Args:
        write_inputs: Takes `root`, writes the input files and returns the [inputs] table. Its key
            "predicates", if present, becomes the [predicates] table.
        settings: The other tables of remap.toml.
    """
    if not (root / "remap.toml").exists():
        root.mkdir(parents=True, exist_ok=True)
        inputs = write_inputs(root)
        config = {"predicates": inputs.pop("predicates", {}), "inputs": inputs, **settings}
        (root / "remap.toml").write_text(tomlkit.dumps(config))
    delete_outputs(root)
    return root


def delete_outputs(root):
    """Delete everything that commands have built in the project at `root`."""
    for name in OUTPUT_DIRECTORY_NAMES:
        shutil.rmtree(root / name, ignore_errors=True)


def create_project(root, **input_paths):
    """Return a Project at `root` whose [inputs] are existing files."""
    inputs = {key: str(path.resolve()) for key, path in input_paths.items()}
    return remapcli.Project(prepare_project(root, lambda _: inputs))


@contextmanager
def open_temporary_project(data_directory):
    """Yield the root of a temporary project over a directory whose layout `remap init` recognises."""
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        for path in data_directory.resolve().iterdir():
            if path.name not in ("remap.toml", "artifacts", "models"):
                (root / path.name).symlink_to(path)
        remapcli.init(root)
        yield root


def _poll_peak_megabytes(pid, exit_future):
    peak_megabytes = 0
    for sample_index in count():
        if wait([exit_future], SAMPLE_INTERVAL_SECONDS).done:
            break
        if sample_index % SAMPLES_PER_PROCESS_LISTING == 0:
            pids = _list_process_tree(pid)
        peak_megabytes = max(peak_megabytes, _read_resident_megabytes(pids))
    return peak_megabytes


def _list_process_tree(pid):
    """Return `pid` and the ids of its descendants."""
    pids = [pid]
    with suppress(OSError):  # The process may have exited.
        for thread_directory in Path(f"/proc/{pid}/task").iterdir():
            for child_pid in (thread_directory / "children").read_text().split():
                pids += _list_process_tree(child_pid)
    return pids


def _read_resident_megabytes(pids):
    """Return the processes' total resident memory. Mapped files, such as shared libraries, count once."""
    statuses = []
    for pid in pids:
        with suppress(OSError):
            fields = re.findall(r"(Rss\w+|VmHWM):\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
            status = {key: int(kilobytes) / 1024 for key, kilobytes in fields}
            if "VmHWM" in status:  # A zombie process has no memory fields.
                statuses.append(status)
    if not statuses:
        return 0
    private_megabytes = sum(status["RssAnon"] for status in statuses)
    shared_megabytes = max(status["RssFile"] + status["RssShmem"] for status in statuses)
    return max(private_megabytes + shared_megabytes, *(status["VmHWM"] for status in statuses))
