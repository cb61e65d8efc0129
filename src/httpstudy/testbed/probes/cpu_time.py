"""The CPU time of a process, and of the programs that share the machine with a run."""

import ctypes
import os
import time
from collections.abc import Sequence
from pathlib import Path

import psutil

from httpstudy.testbed.system.processes import LIBC, family


def cpu_ns(pid: int) -> int:
    """Return the CPU time of a process and its ended children, or 0 if it has gone.

    Its own time is read from its clock, since one load of a page takes less than a tick.
    """
    clock = ctypes.c_int()
    if LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)) != 0:
        return 0
    try:
        times = psutil.Process(pid).cpu_times()
        own_ns = time.clock_gettime_ns(clock.value)
    except (psutil.Error, OSError):
        return 0
    children_s: float = times.children_user + times.children_system
    return own_ns + round(children_s * 1e9)


def family_cpu_ns(root: int) -> int:
    """Return the CPU time of a process and all its descendants. A `root` of 0 is unknown."""
    return sum(cpu_ns(pid) for pid in family(root)) if root else 0


def others_cpu_s(servers: Sequence[int]) -> float:
    """Return the time on our CPUs that went neither to us and ours, nor to these servers.

    It is a clock: only the difference of two readings has a meaning. A server of 0 is unknown.
    """
    busy_s = _busy_s(os.sched_getaffinity(0))
    servers_ns = sum(family_cpu_ns(server) for server in set(servers))
    ours = os.times()
    ours_s = ours.user + ours.system + ours.children_user + ours.children_system
    return busy_s - ours_s - servers_ns / 1e9


def _busy_s(cpus: set[int]) -> float:
    """Return how long these CPUs have been busy.

    psutil lists the CPUs without their numbers, which mislead once one of them is offline.
    """
    names = {f"cpu{cpu}" for cpu in cpus}
    ticks = 0
    for line in Path("/proc/stat").read_text().splitlines():
        name, *fields = line.split()
        if name not in names:
            continue
        user, nice, system, _idle, _iowait, irq, softirq, steal, *_guests = map(int, fields)
        ticks += user + nice + system + steal
        if irq == 0:  # a kernel that does not time interrupts charges the process that they hit
            ticks += softirq
    return ticks / os.sysconf("SC_CLK_TCK")
