"""Reading many runs at once, with a progress bar."""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, as_completed
from contextlib import ExitStack, contextmanager
from typing import Any

from analysis.runs.files import File, Job, read_jobs

MAX_THREADS = 4  # each may hold a large log's working memory
MAX_TASKS = 256
BAR_DELAY_S = 1.0


def read_all(jobs: list[Job], executor: Executor | None, progress: bool | None) -> list[list[File]]:
    """Each job's files, in the jobs' order. An executor that is given stays open."""
    due = [index for index, job in enumerate(jobs) if job.entries]
    size = len(due) // MAX_TASKS + 1
    results: list[list[File]] = [[] for _ in jobs]
    tasks: dict[Future[list[list[File]]], list[int]] = {}
    with ExitStack() as stack:
        if executor is None:
            threads = min(MAX_THREADS, os.cpu_count() or 1)
            executor = stack.enter_context(ThreadPoolExecutor(threads))
        stack.callback(lambda: [task.cancel() for task in tasks if not task.done()])
        bar = stack.enter_context(_bar(len(due), progress))
        for start in range(0, len(due), size):
            batch = due[start : start + size]
            tasks[executor.submit(read_jobs, [jobs[index] for index in batch])] = batch
        for task in as_completed(tasks):
            for index, files in zip(tasks[task], task.result(), strict=True):
                results[index] = files
            if bar is not None:
                bar.update(len(tasks[task]))
    return results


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
