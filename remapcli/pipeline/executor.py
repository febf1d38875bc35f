"""Running tasks in this process, in a local process pool, or on Ray."""

import os
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor

from remapcli.core.concurrency import prefetch_items
from remapcli.core.errors import RemapError
from remapcli.core.logging import track_progress
from remapcli.core.project import Project
from remapcli.pipeline.ray_executor import run_on_ray
from remapcli.storage.context import Task
from remapcli.storage.manifest import Part

MIN_TASKS_PER_WORKER = 3  # Starting a worker costs about as much as this many tasks.
IDLE_TIMEOUT_SECONDS = 10  # An idle worker then exits, which frees its memory for training.
THREAD_COUNT_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS")


def run_shards(label: str, project: Project, tasks: Iterable[Task], estimated_count: int) -> Iterator[Part]:
    """Run a stage's tasks on the project's executor, and yield their parts in order."""
    if project.executor == "local":
        return run_locally(label, project.workers, tasks, estimated_count)
    parts = run_on_ray(label, project.root, project.workers, tasks, on_gpu=False)
    return iter(track_progress(parts, label, total=estimated_count, unit=" shards"))


def run_scoring(project: Project, tasks: Sequence[Callable[[], object]]) -> None:
    """Run prediction tasks on Ray, or sequentially in this process, where the model uses every core."""
    results: Iterable[object] = (task() for task in tasks)
    if project.executor == "ray":
        results = run_on_ray("predict", project.root, project.workers, tasks, on_gpu=True)
    list(track_progress(results, "predict", total=len(tasks), unit=" parts"))


def run_locally(
    label: str, worker_count: int | None, tasks: Iterable[Task], estimated_count: int
) -> Iterator[Part]:
    """Run `tasks` on this machine and yield their parts in order, with a bounded number in flight."""
    from loky import cpu_count

    if worker_count is None:
        worker_count = max(1, min(cpu_count(), estimated_count // MIN_TASKS_PER_WORKER))
    parts = (
        (task() for task in tasks) if worker_count == 1 else _run_in_pool(worker_count, cpu_count(), tasks)
    )
    try:
        yield from track_progress(parts, label, total=estimated_count, unit=" shards")
    except BrokenExecutor:
        raise RemapError(
            f"a worker died during {label}, most likely for lack of memory. "
            "Finished shards are kept: run the command again, with fewer --workers."
        ) from None


def _run_in_pool(worker_count: int, core_count: int, tasks: Iterable[Task]) -> Iterator[Part]:
    """Only the calling thread advances `tasks`: an XML parser that changes threads corrupts its memory."""
    from loky import get_reusable_executor

    # The pool replaces a worker whose memory has grown. No work is lost, so the warning is not useful.
    warnings.filterwarnings("ignore", "A worker stopped while some jobs")
    thread_count = str(max(1, core_count // worker_count))
    pool = get_reusable_executor(
        worker_count,
        timeout=IDLE_TIMEOUT_SECONDS,
        initializer=_exit_with_parent,
        initargs=(os.getpid(),),
        env={name: os.environ.get(name, thread_count) for name in THREAD_COUNT_VARIABLES},
    )
    try:
        for future in prefetch_items(map(pool.submit, tasks), 2 * worker_count):
            yield future.result()
    except BaseException:
        pool.shutdown(kill_workers=True)
        raise


def _exit_with_parent(parent_pid: int) -> None:
    """Terminate this worker when its parent is killed. It would otherwise block on its pipe forever."""

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.2)
        os._exit(1)

    if os.name == "posix":  # On other systems an orphan keeps its parent's id.
        threading.Thread(target=watch_parent, daemon=True).start()
