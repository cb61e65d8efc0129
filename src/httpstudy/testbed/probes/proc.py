"""The file `proc.txt`: what /proc says of a server and its clients, before and after a load."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from time import monotonic, sleep

from httpstudy.testbed.probes.cpu_account import CpuAccount
from httpstudy.testbed.probes.cpu_time import cpu_ns
from httpstudy.testbed.probes.holdings import descriptors, memory_kib
from httpstudy.testbed.system.network import listeners
from httpstudy.testbed.system.processes import family, stat_line

_FORMAT = 4


class ProcSnapshots:
    """Lines of /proc as the kernel wrote them, each after a word that says whose they are."""

    def __init__(
        self,
        server: int,
        clients: Sequence[int],
        port: int,
        private: bool,
        link_counters: Callable[[], list[str]] | None = None,
        growth: bool = False,
        account: CpuAccount | None = None,
    ) -> None:
        """A `server` of 0 is unknown. `private` says that the run has its network to itself.

        With `growth`, a snapshot also has the server's memory and its number of descriptors.
        """
        self._server = server
        self._clients = clients
        self._port = port
        self._private = private
        self._link_counters = link_counters
        self._growth = growth
        self._account = account
        ticks = os.sysconf("SC_CLK_TCK")
        self._lines = [f"# httpstudy /proc snapshots, format {_FORMAT}, ticks per second: {ticks}"]

    def take(self, zero: float, after_s: float = 0) -> None:
        """Wait until `after_s` past `zero` on the monotonic clock, and take a snapshot.

        Finding the server's processes takes milliseconds, so it comes before the wait.
        """
        servers = self._servers()
        sleep(max(zero + after_s - monotonic(), 0))
        self._record(monotonic() - zero, servers)

    def take_at(self, time_s: float) -> None:
        """Take a snapshot at once, and stamp it with a time of the caller's own clock."""
        self._record(time_s, self._servers())

    def report(self) -> str:
        """Return the text of `proc.txt`."""
        return "\n".join([*self._lines, "end"]) + "\n"

    def _servers(self) -> list[int]:
        return family(self._server) if self._server else []

    def _record(self, time_s: float, servers: Sequence[int]) -> None:
        self._lines.append(f"snapshot {time_s:.6f}")
        group_ns = self._account.used_ns() if self._account else None
        if group_ns is not None:
            self._lines.append(f"group_cpu_ns {group_ns}")
        if servers:
            self._lines.append(f"cpu_ns {sum(cpu_ns(pid) for pid in servers)}")
        self._lines += _process_lines("server", servers)
        self._lines += _process_lines("client", self._clients)
        self._lines += self._network_lines()
        if servers and self._growth:  # last, since it takes the longest
            self._lines += _holding_lines(servers)

    def _network_lines(self) -> Iterator[str]:
        if self._private:  # on the host's loopback these count other programs too
            for line in Path("/proc/net/snmp").read_text().splitlines():
                if line.startswith("Udp:"):
                    yield f"snmp {line}"
        for line in listeners("udp", self._port):
            yield f"socket {line}"
        if self._link_counters:
            for line in self._link_counters():
                yield f"wire {line}"


def _holding_lines(pids: Sequence[int]) -> Iterator[str]:
    for word, amount in (("fds", descriptors(pids)), ("memory_kib", memory_kib(pids))):
        if amount is not None:
            yield f"{word} {amount}"


def _process_lines(role: str, pids: Sequence[int]) -> Iterator[str]:
    for pid in pids:
        line = stat_line(str(pid))
        if line:  # or the process has gone
            yield f"{role} {line}"
