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
from typing import Any, TypeVar

T = TypeVar("T")
Tidy = Callable[[Path], None] | None

LIBC = ctypes.CDLL(None, use_errno=True)
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36


def die_with_parent() -> None:
    LIBC.prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))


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
        """If it has ended, the next `receive` says why."""
        with suppress(ConnectionError):
            self.channel.send(message)

    def receive(self) -> Any:
        try:
            message = self.channel.recv()
        except (EOFError, ConnectionError):
            raise ChildProcessError("a measuring process was killed from outside") from None
        if isinstance(message, Exception):
            raise message
        return message

    def result(self) -> Any:
        return results([self])[0]


def results(children: Sequence[Child]) -> list[Any]:
    """Wait for the end of all. On Ctrl-C the channels close, which tells the children to end."""
    try:
        return [child.receive() for child in children]
    finally:
        for child in children:
            child.channel.close()
        for child in children:
            os.waitpid(child.pid, 0)


def contained(work: Callable[[Path], T], tidy: Tidy = None) -> T:
    """Run `work(scratch folder)` in a new process, and leave no process or file of it behind."""
    return all_contained([(work, tidy)])[0]


def all_contained(jobs: Sequence[tuple[Callable[[Path], T], Tidy]]) -> list[T]:
    return results([Child(partial(_keeper, *job)) for job in jobs])


def _keeper(work: Callable[[Path], object], tidy: Tidy, channel: Connection) -> Any:
    """Stands between us and the work, and clears up when that ends or our channel closes.

    It is in a session of its own, so no signal to our process group reaches it, and it adopts
    orphans, so a server that daemonises stays its descendant.
    """

    def worker(_: Connection) -> object:
        die_with_parent()
        return work(Path(scratch).resolve())

    os.setsid()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    LIBC.prctl(_PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1))
    with tempfile.TemporaryDirectory(prefix="httpstudy-") as scratch:
        try:
            child = Child(worker)
            return None if channel in wait([channel, child.channel]) else child.receive()
        finally:
            _kill_descendants()
            if tidy:
                tidy(Path(scratch))


def _kill_descendants() -> None:
    while descendants := family(os.getpid())[1:]:
        for pid in descendants:
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        with suppress(ChildProcessError):
            os.wait()
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass


def stat_line(path: str) -> str:
    """`/proc/<path>/stat`; empty once the process has gone."""
    try:
        return Path(f"/proc/{path}/stat").read_text(errors="replace").strip()
    except OSError:
        return ""


def _state_and_parent(path: str) -> list[str]:
    return stat_line(path).rpartition(")")[2].split()[:2]


def family(root: int) -> list[int]:
    """A process and all its descendants, itself first."""
    children = defaultdict(list)
    for entry in os.scandir("/proc"):
        if entry.name.isdigit() and (fields := _state_and_parent(entry.name)):
            children[int(fields[1])].append(int(entry.name))
    found = [root]
    for pid in found:
        found.extend(sorted(children[pid]))
    return found


def wait_until_quiet(root: int, longest_s: float) -> None:
    """Wait until every thread of a family has been found asleep three times running."""
    deadline, quiet = time.monotonic() + longest_s, 0
    while quiet < 3 and time.monotonic() < deadline:
        time.sleep(0.005)
        threads = [
            f"{pid}/task/{task.name}"
            for pid in family(root)
            for task in Path(f"/proc/{pid}").glob("task/*")
        ]
        busy = any(_state_and_parent(thread)[:1] in (["R"], ["D"]) for thread in threads)
        quiet = 0 if busy else quiet + 1
