"""Child processes that cannot outlive the command, however it ends."""

import ctypes
import os
import signal
import sys
import tempfile
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from multiprocessing.connection import Connection, Pipe, wait
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar

import psutil

T = TypeVar("T")

LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_STAT_VIRTUAL_SIZE = 20  # of the fields that follow the name in /proc/PID/stat
_QUIET_LOOKS = 3  # in a row, after which a process counts as idle
_LOOK_EVERY_S = 0.005
_BUSY = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


def die_with_parent() -> None:
    """Have the kernel kill this process when its parent ends."""
    LIBC.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


def adopt_orphans() -> None:
    """Make this process the parent of any descendant whose own parent ends. It outlasts exec."""
    LIBC.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))


class Child:
    """A forked process that runs `work(channel)` and sends back what it returns or raises."""

    def __init__(self, work: Callable[[Connection], object]) -> None:
        self.channel, theirs = Pipe()
        self.pid = os.fork()
        if self.pid:
            theirs.close()
            return
        try:
            self.channel.close()
            try:
                result = work(theirs)
            except Exception as error:
                error.add_note(traceback.format_exc())
                result = error
            theirs.send(result)
        finally:
            os._exit(0)

    def tell(self, message: object) -> None:
        """Send it a message. If it has ended, the next `receive` says why."""
        with suppress(ConnectionError):
            self.channel.send(message)

    def receive(self) -> Any:
        """Return its next message, or raise what it raised."""
        try:
            message = self.channel.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError("a measuring process was killed from outside") from None
        if isinstance(message, Exception):
            raise message
        return message

    def result(self) -> Any:
        """Return what its work returned, once it has ended."""
        (result,) = _results([self])
        return result


def _results(children: Sequence[Child]) -> list[Any]:
    """Wait for the end of all. On Ctrl-C the channels close, which tells the children to end."""
    try:
        return [child.receive() for child in children]
    finally:
        for child in children:
            child.channel.close()
        for child in children:
            os.waitpid(child.pid, 0)


class Job(NamedTuple, Generic[T]):
    """Both functions are given the job's scratch folder."""

    work: Callable[[Path], T]
    tidy: Callable[[Path], None] | None = None  # called once no process of the work is left


def contained(work: Callable[[Path], T], tidy: Callable[[Path], None] | None = None) -> T:
    """Run `work(scratch folder)` in a new process, and leave no process or file of it behind."""
    (result,) = all_contained([Job(work, tidy)])
    return result


def all_contained(jobs: Sequence[Job[T]]) -> list[T]:
    """Run several jobs at the same time, each as `contained` would, and return their results."""
    return _results([Child(partial(_keeper, job)) for job in jobs])


def _keeper(job: Job[T], channel: Connection) -> Any:
    """Stand between us and the work, and clear up when that ends or our channel closes.

    The keeper is in a session of its own, so no signal to our process group reaches it. It adopts
    orphans, so a server that daemonises stays its descendant.
    """

    def work(_: Connection) -> T:
        die_with_parent()
        return job.work(Path(scratch).resolve())

    os.setsid()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    adopt_orphans()
    with tempfile.TemporaryDirectory(prefix="httpstudy-") as scratch:
        try:
            worker = Child(work)
            ready = wait([channel, worker.channel])
            return None if channel in ready else worker.receive()
        finally:
            _kill_descendants()
            if job.tidy:
                job.tidy(Path(scratch))


def _kill_descendants() -> None:
    """Kill and reap them until none is left, since one may fork just before it is killed."""
    while True:
        _, *descendants = family(os.getpid())
        if not descendants:
            return
        for pid in descendants:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ChildProcessError):  # none is left to reap
            reaped, _ = os.wait()
            while reaped:
                reaped, _ = os.waitpid(-1, os.WNOHANG)


def stat_line(path: str) -> str:
    """Return `/proc/<path>/stat` as the kernel wrote it; empty once the process has gone."""
    try:
        return Path(f"/proc/{path}/stat").read_text(errors="replace").strip()
    except OSError:
        return ""


def has_ended(pid: int) -> bool:
    """Return whether a process has gone, or is so near its end that it has no memory left."""
    _, _, after_name = stat_line(str(pid)).rpartition(")")
    return not after_name or after_name.split()[_STAT_VIRTUAL_SIZE] == "0"


def family(root: int) -> list[int]:
    """Return the pids of a process and all its descendants, itself first."""
    try:
        descendants = psutil.Process(root).children(recursive=True)
    except psutil.NoSuchProcess:
        return [root]
    except psutil.AccessDenied:
        return _visible_family(root)
    return [root, *sorted(process.pid for process in descendants)]


def _visible_family(root: int) -> list[int]:
    """Return the family where /proc has `hidepid=1`, on which psutil's quicker search gives up."""
    children = defaultdict(list)
    for pid in psutil.pids():
        with suppress(psutil.Error):
            children[psutil.Process(pid).ppid()].append(pid)
    found = [root]
    for pid in found:
        found.extend(children[pid])
    return found


def wait_until_quiet(root: int, longest_s: float) -> None:
    """Wait until every thread of a family has been found asleep several times running."""
    deadline = time.monotonic() + longest_s
    quiet_looks = 0
    while quiet_looks < _QUIET_LOOKS and time.monotonic() < deadline:
        time.sleep(_LOOK_EVERY_S)
        if any(_is_busy(pid) for pid in family(root)):
            quiet_looks = 0
        else:
            quiet_looks += 1


def _is_busy(pid: int) -> bool:
    """Return whether any thread of the process runs, or waits for the disk."""
    try:
        threads = psutil.Process(pid).threads()
    except psutil.Error:
        return False
    for thread in threads:
        with suppress(psutil.Error):  # Linux shows a thread as a process too, until it ends
            if psutil.Process(thread.id).status() in _BUSY:
                return True
    return False
