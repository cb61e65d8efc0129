"""Reading many runs at once, with a progress bar."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from typing import Any

from analysis.runs.files import File, Job, read_jobs
from analysis.runs.worker import Worker, read_elsewhere

MAX_WORKERS = 8  # each may hold a large log's working memory
MAX_TASKS = 256
WORKER_DELAY_S = 0.5  # a shorter load is over before a process has started
BAR_DELAY_S = 1.0

_Task = Future[list[list[File]]]


def read_all(jobs: list[Job], executor: Executor | None, progress: bool | None) -> list[list[File]]:
    """Each job's files, in the jobs' order. An executor that is given stays open."""
    due = [index for index, job in enumerate(jobs) if job.entries]
    size = len(due) // MAX_TASKS + 1
    results: list[list[File]] = [[] for _ in jobs]
    tasks: dict[_Task, list[int]] = {}
    with ExitStack() as stack:
        submit = _submitter(executor) if executor else stack.enter_context(_default_pool())
        stack.callback(lambda: [task.cancel() for task in tasks if not task.done()])
        bar = stack.enter_context(_bar(len(due), progress))
        for start in range(0, len(due), size):
            batch = due[start : start + size]
            tasks[submit([jobs[index] for index in batch])] = batch
        for task in as_completed(tasks):
            for index, files in zip(tasks[task], task.result(), strict=True):
                results[index] = files
            if bar is not None:
                bar.update(len(tasks[task]))
    return results


def _submitter(executor: Executor) -> Callable[[list[Job]], _Task]:
    if hasattr(executor, "get_executor"):  # a Dask client, whose own futures are of another kind
        executor = executor.get_executor()
    load_id = uuid.uuid4().hex
    return lambda jobs: executor.submit(read_elsewhere, jobs, load_id)


@contextmanager
def _default_pool() -> Iterator[Callable[[list[Job]], _Task]]:
    """A thread per core. Once a load proves long, all but one hand their work to a process."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers: dict[int, Worker | None] = {}
    lock = threading.Lock()
    started = time.monotonic()

    def read(jobs: list[Job]) -> list[list[File]]:
        thread = threading.get_ident()
        with lock:
            if thread not in workers and time.monotonic() - started >= WORKER_DELAY_S:
                workers[thread] = Worker() if workers else None
        worker = workers.get(thread)
        return worker.read(jobs) if worker else read_jobs(jobs)

    with ThreadPoolExecutor(min(MAX_WORKERS, cores or 1)) as threads:
        try:
            yield lambda jobs: threads.submit(read, jobs)
        finally:
            with lock:
                started = float("inf")
                for worker in filter(None, workers.values()):
                    worker.close()


@contextmanager
def _bar(total: int, progress: bool | None) -> Iterator[Any]:
    if progress is None:
        progress = os.environ.get("HTTPSTUDY_PROGRESS") != "0" and _is_watched()
    if not progress:
        yield None
        return
    from tqdm import tqdm  # its text bar needs no widgets, and JupyterLab redraws it in place

    with tqdm(total=total, desc="Reading", unit=" runs", delay=BAR_DELAY_S, leave=False) as bar:
        yield bar


def _is_watched() -> bool:
    """A terminal, or a notebook with someone at it: papermill and nbval take no input."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        request = getattr(shell, "parent_header", None) or {}
        return bool(request.get("content", {}).get("allow_stdin"))
    return sys.stderr is not None and sys.stderr.isatty()
