"""A line of /proc/PID/stat, and whether such lines hold all the CPU time of a family."""

from collections.abc import Sequence
from typing import NamedTuple

# Of the fields that follow the name.
_CHILDRENS_FAULTS = 8
_TICKS = slice(11, 15)
_IGNORED_SIGNALS = 30
_SIGCHLD_BIT = 1 << 16  # for signal 17


class Process(NamedTuple):
    """One process at one moment. Its counters include the children that it has waited for."""

    pid: int
    ticks: int  # of CPU time
    childrens_faults: int  # page faults, of which even the briefest child has some
    ignores_sigchld: bool


def parse_stat(line: str) -> Process:
    """Return what the line says. Raises ValueError or LookupError if it is no such line."""
    pid, _, _ = line.partition(" ")
    _, _, after_name = line.rpartition(")")  # the name may hold anything
    fields = after_name.split()
    user, system, child_user, child_system = map(int, fields[_TICKS])
    ignored = int(fields[_IGNORED_SIGNALS]) if len(fields) > _IGNORED_SIGNALS else 0
    return Process(
        pid=int(pid),
        ticks=user + system + child_user + child_system,
        childrens_faults=int(fields[_CHILDRENS_FAULTS]),
        ignores_sigchld=bool(ignored & _SIGCHLD_BIT),
    )


def may_lose_children(before: Sequence[Process], after: Sequence[Process]) -> bool:
    """Return whether a child may have ended between two looks at a family, and left no trace.

    The kernel discards the children of a process that ignores SIGCHLD. The flag SA_NOCLDWAIT does
    the same unseen, and shows only in a child that has gone although none was waited for.
    """
    if any(process.ignores_sigchld for process in (*before, *after)):
        return True
    gone = {process.pid for process in before} - {process.pid for process in after}
    faults_before = sum(process.childrens_faults for process in before)
    faults_after = sum(process.childrens_faults for process in after)
    return bool(gone) and faults_after <= faults_before
