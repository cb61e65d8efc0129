"""Reading runs in a fresh interpreter.

multiprocessing will not do: polars hangs after a fork, and its other ways to start a process
run the user's script a second time.
"""

import multiprocessing
import os
import pickle
import signal
import subprocess
import sys
from contextlib import suppress
from functools import cache

from analysis.runs.files import File, Job, read_jobs

_START = "import sys; sys.path[:] = sys.argv[1:]; from analysis.runs.worker import serve; serve()"


class Worker:
    """A process that reads what it is sent, until it is closed or its parent ends."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )

    def read(self, jobs: list[Job]) -> list[list[File]]:
        """What `read_jobs` gives. Raises ChildProcessError if the process has ended."""
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        try:
            pickle.dump(jobs, requests)
            requests.flush()
            files: list[list[File]] = pickle.load(answers)
        except (OSError, EOFError, ValueError, pickle.UnpicklingError) as fault:
            first = jobs[0].entries[0].name
            raise ChildProcessError(f"the process reading {first} ended early") from fault
        return files

    def close(self) -> None:
        """End the process, even in the middle of a file."""
        with suppress(OSError), self._process:
            self._process.kill()


def read_elsewhere(jobs: list[Job], load_id: str) -> list[list[File]]:
    """The task for a user's executor. `load_id` keeps Dask from reusing an earlier answer."""
    forks = multiprocessing.get_start_method(allow_none=True) == "fork"
    forked = forks and multiprocessing.parent_process() is not None
    return _own_worker(os.getpid()).read(jobs) if forked else read_jobs(jobs)


def serve() -> None:
    """The worker's side."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C ends
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    with suppress(EOFError, BrokenPipeError):
        while True:
            pickle.dump(read_jobs(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


@cache
def _own_worker(pid: int) -> Worker:
    return Worker()
