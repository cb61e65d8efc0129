"""Reading many runs at once, with a progress bar."""

import os
import sys
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from analysis.runs.files import File, Job, read_jobs
from analysis.runs.worker import Worker, read_elsewhere

MAX_WORKERS = 8  # each may hold a large log's working memory
MAX_TASKS = 256
WORKER_DELAY_S = 0.5  # about what a process takes to start
BAR_DELAY_S = 1.0

_Task = Future[list[list[File]]]


def read_all(jobs: list[Job], executor: Executor | None, progress: bool | None) -> list[list[File]]:
    """Each job's files, in the jobs' order. An executor that is given stays open."""
    due = [index for index, job in enumerate(jobs) if job.entries]
    size = len(due) // MAX_TASKS + 1
    results: list[list[File]] = [[] for _ in jobs]
    tasks: dict[_Task, list[int]] = {}
    submit: Callable[[list[Job]], _Task]
    with ExitStack() as stack:
        if executor is None:
            submit = stack.enter_context(closing(_Pool(len(due)))).submit
        else:
            submit = _submitter(executor)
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


class _Pool:
    """A thread per core. One at a time reads here, as parsing holds the GIL; once the load
    proves long, each of the others hands its runs to a process."""

    def __init__(self, runs: int) -> None:
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._threads = ThreadPoolExecutor(min(MAX_WORKERS, cores or 1))
        self._workers: dict[int, Worker] = {}
        self._reading_here = threading.Lock()
        self._hiring = threading.Lock()
        self._started = time.monotonic()
        self._runs, self._done = runs, 0
        self._closed = False

    def submit(self, jobs: list[Job]) -> _Task:
        return self._threads.submit(self._read, jobs)

    def close(self) -> None:
        with self._hiring:
            self._closed = True
        for worker in self._workers.values():
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def _read(self, jobs: list[Job]) -> list[list[File]]:
        thread = threading.get_ident()
        while thread not in self._workers:
            self._consider_worker(thread)
            if thread not in self._workers and self._reading_here.acquire(timeout=0.05):
                try:
                    return read_jobs(jobs)
                finally:
                    self._done += len(jobs)
                    self._reading_here.release()
        return self._workers[thread].read(jobs)

    def _consider_worker(self, thread: int) -> None:
        elapsed_s = time.monotonic() - self._started
        remaining_s = elapsed_s * (self._runs - self._done) / max(self._done, 1)
        with self._hiring:
            long = min(elapsed_s, remaining_s / 4) >= WORKER_DELAY_S
            if long and self._reading_here.locked() and not self._closed:
                self._workers[thread] = Worker()


@contextmanager
def _bar(total: int, progress: bool | None) -> Iterator[Any]:
    if progress is None:
        progress = os.environ.get("HTTPSTUDY_PROGRESS") != "0" and _is_watched()
    if not progress:
        yield None
        return
    from tqdm import tqdm

    screen = _CellLine() if _kernel_shell() else sys.stderr
    with tqdm(
        total=total, desc="Reading", unit=" runs", delay=BAR_DELAY_S, leave=False, file=screen
    ) as bar:
        yield bar


class _CellLine:
    """A line of a cell's output that is redrawn in place. On stderr, a red block would stay."""

    def __init__(self) -> None:
        self._line: Any = None

    def write(self, text: str) -> None:
        from IPython.display import display

        content = {"text/plain": text.strip()} if text.strip() else {}
        if self._line:
            self._line.update(content or {"text/html": ""}, raw=True)
        elif content:
            self._line = display(content, raw=True, display_id=True)


def _kernel_shell() -> Any:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    return shell if hasattr(shell, "kernel") else None


def _is_watched() -> bool:
    """A terminal, or a notebook with someone at it: papermill and nbval take no input."""
    if shell := _kernel_shell():
        request = getattr(shell, "parent_header", None) or {}
        return bool(request.get("content", {}).get("allow_stdin"))
    return sys.stderr is not None and sys.stderr.isatty()
