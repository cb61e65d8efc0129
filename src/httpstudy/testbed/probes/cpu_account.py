"""A control group that limits nothing, and counts the CPU time of all that ran in it.

/proc loses the time of a child that its parent does not wait for, and a group keeps it. It goes by
the scheduler's clock as /proc does. perf's task-clock would need no root, but it misses a quarter
and more of a process that lives or wakes only briefly.
"""

import os
from contextlib import suppress
from pathlib import Path


class CpuAccount:
    """A group of version 2. Where we may not make or join it, it counts nothing."""

    def __init__(self, group: Path) -> None:
        self._group = group

    def open(self) -> None:
        """Make the group."""
        with suppress(OSError):
            self._group.mkdir(exist_ok=True)

    def join(self) -> None:
        """Move this process into the group, where its children will be too."""
        with suppress(OSError), (self._group / "cgroup.procs").open("r+") as members:
            members.write(str(os.getpid()))

    def used_ns(self) -> int | None:
        """Return the CPU time of all its members so far, or None if nothing has run in it."""
        try:
            lines = (self._group / "cpu.stat").read_text().splitlines()
        except OSError:
            return None
        counters = dict(line.split() for line in lines)
        return int(counters["usage_usec"]) * 1000 or None

    def close(self) -> None:
        """Remove the group, which is possible once every process in it has ended."""
        with suppress(OSError):
            self._group.rmdir()
