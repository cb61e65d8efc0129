"""perf, pmap, lsof and /proc, each over all the processes of a server."""

import ctypes
import os
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from time import clock_gettime_ns, monotonic, sleep

from httpstudy.testbed.conditions import RunFailed
from httpstudy.testbed.network import listeners
from httpstudy.testbed.neutral import neutral_path
from httpstudy.testbed.processes import LIBC, family, stat_line

PROC_TITLE = "# httpstudy /proc snapshots, format {}, ticks per second:"


def _plain_locale() -> dict[str, str]:
    return {**os.environ, "LC_ALL": "C"}


def _output(*argv: str) -> list[str]:
    try:
        done = subprocess.run(
            argv, capture_output=True, text=True, errors="replace", env=_plain_locale(), timeout=60
        )
    except subprocess.TimeoutExpired:
        raise RunFailed(f"{argv[0]} did not finish within a minute") from None
    if not done.stdout:
        raise RunFailed(f"{argv[0]} saw nothing of the server: {done.stderr.strip()}")
    return done.stdout.splitlines()


def pmap_sample(pids: Sequence[int]) -> str:
    """The totals of `pmap -x`. With several processes, each keeps its `pid: name` line."""
    kept = []
    for line in _output("pmap", "-x", *map(str, pids)):
        pid, colon, command = line.partition(":")
        if line.startswith("total"):
            kept.append(line)
        elif len(pids) > 1 and colon and pid.isdigit():
            kept.append(f"{pid}:   {neutral_path(command.strip().partition(' ')[0])}")
    return "\n".join(kept) + "\n"


def lsof_sample(pids: Sequence[int]) -> str:
    """One listing, with numbers in place of host, port and user names."""
    kept = []
    for line in _output("lsof", "-w", "-nPl", "-p", ",".join(map(str, pids))):
        columns, slash, path = line.partition(" /")
        kept.append(f"{columns} {neutral_path('/' + path)}" if slash else line)
    return "\n".join(kept) + "\n"


class Perf:
    """`perf stat`, counting from the moment this returns until `stop`.

    perf counts while its workload lives. The workload is `cat`: its echo says that counting has
    begun, and closing its input ends it.
    """

    def __init__(self, pids: Sequence[int], report: Path) -> None:
        self._report = report
        self._process = subprocess.Popen(
            ["perf", "stat", "-d", "-o", report, "-p", ",".join(map(str, pids)), "--", "cat"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            bufsize=0,
            env=_plain_locale(),
        )
        assert self._process.stdin and self._process.stdout
        self.stop = self._process.stdin.close
        self._process.stdin.write(b"\n")
        if not self._process.stdout.read(1):
            raise RunFailed("perf could not attach to the server")

    def report(self) -> str:
        self._process.wait()
        return self._report.read_text()


def perf_works(scratch: Path) -> bool:
    """Whether perf is there, and the kernel lets it count a process of ours."""
    try:
        with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as subject:
            perf = Perf([subject.pid], scratch / "perf.txt")
            perf.stop()
            return "task-clock" in perf.report()
    except (OSError, RunFailed):
        return False


class ProcSnapshots:
    """Lines of /proc as the kernel wrote them, each after a word that says whose they are.

    The format is 2 over a link, whose counters it adds, and else 3. A `server` of 0 is unknown.
    """

    def __init__(
        self,
        server: int,
        clients: Sequence[int],
        port: int,
        private: bool,
        link_counters: Callable[[], list[str]] | None = None,
    ) -> None:
        self._server, self._clients, self._port, self._private = server, clients, port, private
        self._lines = [f"{PROC_TITLE.format(2 if link_counters else 3)} {os.sysconf('SC_CLK_TCK')}"]
        self._link_counters = link_counters

    def take(self, zero: float, after_s: float = 0) -> None:
        """Finding the processes takes milliseconds, so it comes before the wait for the moment."""
        servers = family(self._server) if self._server else []
        sleep(max(zero + after_s - monotonic(), 0))
        self._lines.append(f"snapshot {monotonic() - zero:.6f}")
        if servers:
            self._lines.append(f"cpu_ns {sum(map(cpu_ns, servers))}")
        for role, pids in (("server", servers), ("client", self._clients)):
            self._lines += [f"{role} {line}" for pid in pids if (line := stat_line(str(pid)))]
        if self._private:  # on the host's loopback these count other programs too
            counters = Path("/proc/net/snmp").read_text().splitlines()
            self._lines += [f"snmp {line}" for line in counters if line.startswith("Udp:")]
        self._lines += [f"socket {line}" for line in listeners("udp", self._port)]
        if self._link_counters:
            self._lines += [f"wire {line}" for line in self._link_counters()]

    def report(self) -> str:
        return "\n".join([*self._lines, "end"]) + "\n"


def cpu_ns(pid: int) -> int:
    """The CPU time of a process and its ended children. One load takes less than a tick."""
    clock = ctypes.c_int()
    ticks = sum(map(int, stat_line(str(pid)).rpartition(")")[2].split()[13:15]))
    with suppress(OSError):  # the process has gone
        if not LIBC.clock_getcpuclockid(pid, ctypes.byref(clock)):
            return clock_gettime_ns(clock.value) + ticks * 10**9 // os.sysconf("SC_CLK_TCK")
    return 0


def others_cpu_s(servers: Sequence[int]) -> float:
    """A clock of the time on our CPUs that went neither to us and ours, nor to these servers."""
    ours, ticks = {f"cpu{cpu}" for cpu in os.sched_getaffinity(0)}, 0
    for name, *fields in map(str.split, Path("/proc/stat").read_text().splitlines()):
        if name in ours:
            user, nice, system, _, _, irq, softirq, steal = map(int, fields[:8])
            # A kernel that does not time interrupts charges them to the process that they hit.
            ticks += user + nice + system + steal + (0 if irq else softirq)
    served_s = sum(cpu_ns(pid) for server in {*servers} - {0} for pid in family(server)) / 1e9
    return ticks / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4]) - served_s
