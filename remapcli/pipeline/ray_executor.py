"""Running tasks on a Ray cluster whose nodes all mount the project at the same path."""

import logging
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from remapcli.core.concurrency import prefetch_items
from remapcli.core.errors import RemapError

MAX_RETRIES = 3  # of a task whose worker or node has died


def run_on_ray[Result](
    label: str,
    project_directory: Path,
    max_tasks_in_flight: int | None,
    tasks: Iterable[Callable[[], Result]],
    *,
    on_gpu: bool,
) -> Iterator[Result]:
    """Yield the results of `tasks` in order. A task may run twice, so it must write its output atomically."""
    pending_references: set[Any] = set()

    def submit_task(task: Callable[[], Result]) -> Any:
        ray = _connect_to_ray()
        gpu_count = int(on_gpu and "GPU" in ray.cluster_resources())
        remote_function = ray.remote(num_gpus=gpu_count, max_retries=MAX_RETRIES)(_run_task)
        reference = remote_function.remote(Path.cwd(), project_directory.absolute(), task)
        pending_references.add(reference)
        return reference

    def get_buffer_size() -> int:
        return (max_tasks_in_flight or 2 * int(_connect_to_ray().cluster_resources().get("CPU", 1))) - 1

    for reference in prefetch_items(map(submit_task, tasks), get_buffer_size):
        pending_references.remove(reference)
        result = _get_result(label, reference)
        if isinstance(result, Exception):
            for pending_reference in pending_references:
                _connect_to_ray().cancel(pending_reference)
            raise result
        yield result


def _connect_to_ray() -> Any:
    try:
        import ray
    except ImportError:
        raise RemapError("--executor ray needs Ray. In the clone, run: pip install '.[ray]'") from None
    if not ray.is_initialized():
        try:
            ray.init(os.environ.get("RAY_ADDRESS", "auto"), logging_level=logging.ERROR, log_to_driver=False)
        except ConnectionError:
            raise RemapError("no Ray cluster answers. Run `ray start --head`, or set RAY_ADDRESS.") from None
    return ray


def _run_task[Result](
    working_directory: Path, project_directory: Path, task: Callable[[], Result]
) -> Result | RemapError | OSError:
    """Return a user's error in place of raising it, which would wrap it in Ray's traceback."""
    if not (working_directory.is_dir() and project_directory.is_dir()):
        return RemapError(
            f"a Ray node cannot see {project_directory}. Put the project on storage that all nodes share."
        )
    os.chdir(working_directory)
    try:
        return task()
    except (RemapError, OSError) as error:
        return error


def _get_result(label: str, reference: Any) -> Any:
    ray = _connect_to_ray()
    try:
        return ray.get(reference)
    except ray.exceptions.WorkerCrashedError, ray.exceptions.NodeDiedError, ray.exceptions.OutOfMemoryError:
        return RemapError(
            f"a task of {label} lost its worker {MAX_RETRIES + 1} times, most likely for lack of memory. "
            "Finished shards are kept: run the command again, with fewer --workers."
        )
