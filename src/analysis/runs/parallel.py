"""Reading many runs at once, in worker processes or on the user's executor.

The workers are loky's. multiprocessing will not do: polars hangs after a fork, and its other ways
to start a process run the user's script a second time.
"""

import multiprocessing
import os
import signal
import threading
import time
import uuid
from collections import deque
from collections.abc import Generator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    Executor,
    Future,
    ThreadPoolExecutor,
    as_completed,
    wait,
)
from contextlib import ExitStack, closing, suppress
from typing import Any, NamedTuple, TypeAlias

from analysis.runs.progress import progress_bar
from analysis.runs.run_files import Job, RunFile, read_jobs

MAX_WORKERS = 8  # this process included; each may hold a large log's working memory
MAX_BATCHES = 256

# Workers are started once a load has taken about as long as starting one does, and has several
# times as long to go.
WORKER_DELAY_S = 0.5
_REMAINING_DELAYS = 4
_POLL_S = 0.05
_PARENT_POLL_S = 0.5

_Task: TypeAlias = Future[list[list[RunFile]]]


class _Batch(NamedTuple):
    """Jobs that are read as one task, with their positions among all."""

    positions: list[int]
    jobs: list[Job]


_Results: TypeAlias = Generator[tuple[_Batch, list[list[RunFile]]], None, None]


def read_all(
    jobs: list[Job], executor: Executor | None, progress: bool | None
) -> list[list[RunFile]]:
    """Return each job's files, in the jobs' order. An executor that is given stays open."""
    due = [position for position, job in enumerate(jobs) if job.entries]
    size = len(due) // MAX_BATCHES + 1
    batches = []
    for start in range(0, len(due), size):
        positions = due[start : start + size]
        batches.append(_Batch(positions, [jobs[position] for position in positions]))
    results = _read_locally(batches) if executor is None else _read_on(executor, batches)
    files: list[list[RunFile]] = [[] for _ in jobs]
    with closing(results), progress_bar(len(due), progress) as advance:
        for batch, runs in results:
            for position, run in zip(batch.positions, runs, strict=True):
                files[position] = run
            advance(len(runs))
    return files


def _read_locally(batches: list[_Batch]) -> _Results:
    """Yield the batches as they are read: in this process, and in workers if the load is long.

    One thread reads here, since parsing holds the GIL. This one hands out the batches, so that
    workers can start while the first large file is still being read.
    """
    waiting = deque(batches)
    running: dict[_Task, tuple[Executor, _Batch]] = {}
    unstarted_workers = _worker_count()
    started_s = time.monotonic()
    with ExitStack() as stack:
        idle: list[Executor] = [stack.enter_context(ThreadPoolExecutor(1))]
        while waiting or running:
            while waiting and idle:
                executor, batch = idle.pop(), waiting.popleft()
                running[executor.submit(read_jobs, batch.jobs)] = (executor, batch)
            finished, _ = wait(running, _POLL_S, FIRST_COMPLETED)
            for task in finished:
                executor, batch = running.pop(task)
                idle.append(executor)
                yield batch, _result(task, batch)
            done = len(batches) - len(waiting) - len(running)
            if unstarted_workers and _is_long(time.monotonic() - started_s, done, len(batches)):
                for _ in range(min(unstarted_workers, len(waiting))):
                    worker = _start_worker()
                    stack.callback(worker.shutdown, kill_workers=True)  # even amid a file
                    idle.append(worker)
                unstarted_workers = 0


def _worker_count() -> int:
    """Return how many workers may read beside this process."""
    if multiprocessing.current_process().daemon:  # as a Dask worker is; it may have no children
        return 0
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(MAX_WORKERS, cores or 1) - 1


def _is_long(elapsed_s: float, done: int, total: int) -> bool:
    remaining_s = elapsed_s * (total - done) / max(done, 1)
    return elapsed_s >= WORKER_DELAY_S and remaining_s >= _REMAINING_DELAYS * WORKER_DELAY_S


def _start_worker() -> Any:
    """Return an executor of one fresh interpreter."""
    import loky  # most loads are too short to need it

    return loky.ProcessPoolExecutor(1, initializer=_follow_parent, initargs=(os.getpid(),))


def _follow_parent(parent_pid: int) -> None:
    """Make a worker leave Ctrl-C to its parent, and end if the parent is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    import psutil

    def end_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(parent_pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(_PARENT_POLL_S)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()


def _result(task: _Task, batch: _Batch) -> list[list[RunFile]]:
    try:
        return task.result()
    except BrokenExecutor as fault:
        first_file = batch.jobs[0].entries[0].name
        raise ChildProcessError(f"the process reading {first_file} ended early") from fault


def _read_on(executor: Executor, batches: list[_Batch]) -> _Results:
    """Yield the batches as the user's executor reads them."""
    if hasattr(executor, "get_executor"):  # a Dask client, whose own futures are of another kind
        executor = executor.get_executor()
    load_id = uuid.uuid4().hex
    tasks: dict[_Task, _Batch] = {}
    try:
        for batch in batches:
            tasks[executor.submit(_read_elsewhere, batch.jobs, load_id)] = batch
        for task in as_completed(tasks):
            yield tasks[task], task.result()
    finally:
        for task in tasks:
            if not task.done():
                task.cancel()


def _read_elsewhere(jobs: list[Job], load_id: str) -> list[list[RunFile]]:
    """Read jobs on the user's executor. `load_id` keeps Dask from reusing an earlier answer."""
    is_child = multiprocessing.parent_process() is not None
    was_forked = is_child and multiprocessing.get_start_method(allow_none=True) == "fork"
    if not was_forked:
        return read_jobs(jobs)
    import loky

    # The forked process waits for this worker when it ends, so the worker must not idle for long.
    fresh_interpreter = loky.get_reusable_executor(max_workers=1, timeout=WORKER_DELAY_S)
    files: list[list[RunFile]] = fresh_interpreter.submit(read_jobs, jobs).result()
    return files
