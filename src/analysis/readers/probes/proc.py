"""The /proc snapshots that `httpstudy measure` takes at both ends of the measured window.

Each line is a word and then a line of /proc: `server` and `client` for /proc/PID/stat, `snmp`
for the UDP counters of a private network, `socket` for the server's lines of /proc/net/udp.
Format 2 adds `wire` for each end's line of /proc/net/dev, and `cpu_ns` for the server's CPU clock.
Format 3 has `cpu_ns` without `wire`, and no `server` where its process is unknown.
Format 4 may have any of these, and the sums `memory_kib` and `fds` over the server's processes.
Its `group_cpu_ns` is the clock of their control group, which also counts those that have gone.
"""

import math
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.probes.own_format import later_release_error
from analysis.readers.probes.process_stat import Process, may_lose_children, parse_stat
from analysis.readers.reading import Reading
from analysis.readers.source import Source

_TITLE = re.compile(
    r"\s*# httpstudy /proc snapshots, format (?P<format>\d+), "
    r"ticks per second: (?P<ticks_per_s>[1-9]\d{0,6})"
)
_ETHERNET_BYTES = 14
_BYTES_PER_KIB = 1024
_UDP_DROPS = 12  # of the fields in /proc/net/udp
_SERVER_LEFT = Doubt(
    "a server process left during the run, so /proc does not give its CPU time", "file"
)
UNWAITED_CHILDREN = Doubt(
    "the server does not wait for its children, whose CPU time /proc then loses, so CPU use is "
    "unknown; measure as root or with the probe perf, or have the server wait for them",
    "file.cpu",
)


class _Traffic(NamedTuple):
    """The counters of one network interface."""

    bytes_in: int
    packets_in: int
    packets_out: int

    def since(self, earlier: "_Traffic") -> "_Traffic":
        return _Traffic(
            self.bytes_in - earlier.bytes_in,
            self.packets_in - earlier.packets_in,
            self.packets_out - earlier.packets_out,
        )


@dataclass
class _Snapshot:
    time_s: float
    ticks: dict[str, int] = field(default_factory=dict)  # of `server` and `client`
    servers: list[Process] = field(default_factory=list)
    snmp_names: list[str] = field(default_factory=list)
    all_drops: int | None = None
    server_drops: int | None = None
    cpu_ns: int | None = None
    group_cpu_ns: int | None = None
    memory_kib: int | None = None
    fds: int | None = None
    wire: dict[str, _Traffic] = field(default_factory=dict)  # of `server` and `client`

    def add(self, word: str, text: str) -> None:
        """Take in one line. Raises ValueError or LookupError if it does not fit."""
        if word in ("server", "client"):
            process = parse_stat(text)
            self.ticks[word] = self.ticks.get(word, 0) + process.ticks
            if word == "server":
                self.servers.append(process)
        elif word == "snmp" and not self.snmp_names:
            self.snmp_names = text.split()
        elif word == "snmp":
            counters = dict(zip(self.snmp_names, text.split(), strict=True))
            self.all_drops = int(counters["RcvbufErrors"])
        elif word == "socket":
            self.server_drops = (self.server_drops or 0) + int(text.split()[_UDP_DROPS])
        elif word == "cpu_ns":
            self.cpu_ns = int(text)
        elif word == "group_cpu_ns":
            self.group_cpu_ns = int(text)
        elif word == "memory_kib":
            self.memory_kib = int(text)
        elif word == "fds":
            self.fds = int(text)
        elif word == "wire":
            end = text.split()[0]
            self.wire[end] = _traffic(text)
        else:
            raise ValueError(word)


def recognise(source: Source) -> bool:
    """Return whether the file starts with the title of this format."""
    return bool(_TITLE.match(source.head))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the CPU use, growth, drops and traffic between the first and the last snapshot."""
    title = _TITLE.match(source.head)
    if not title or title["format"] not in ("1", "2", "3", "4"):
        raise later_release_error(source)
    first, last = _first_and_last(source)
    elapsed_s = last.time_s - first.time_s
    elapsed_ticks = elapsed_s * int(title["ticks_per_s"])

    def cores(role: str) -> float | None:
        ticks = _rise(first.ticks.get(role), last.ticks.get(role))
        return None if ticks is None else ticks / elapsed_ticks

    all_drops = _rise(first.all_drops, last.all_drops)
    server_drops = _rise(first.server_drops, last.server_drops)
    values = {
        "cpu_cores": cores("server"),
        "client_cpu_cores": cores("client"),
        "udp_drops": server_drops if all_drops is None else all_drops,
        "server_udp_drops": server_drops,
    }
    if title["format"] == "2" or first.wire or last.wire:
        values |= _over_link(source, first, last)
    values |= _growth(first, last)
    cpu_ns = _rise(first.cpu_ns, last.cpu_ns)
    group_cpu_ns = _rise(first.group_cpu_ns, last.group_cpu_ns)
    if group_cpu_ns is not None:
        cpu_ns = max(group_cpu_ns, cpu_ns or 0)  # a process may have moved to another group
    elif title["format"] == "4" and may_lose_children(first.servers, last.servers):
        values |= {"cpu_cores": None, "server_cpu_s": None}
        return Reading("proc", "proc", values, (UNWAITED_CHILDREN,))
    if cpu_ns is not None:
        values["cpu_cores"] = cpu_ns / 1e9 / elapsed_s
        values["server_cpu_s"] = cpu_ns / 1e9
    server_left = bool(first.servers) and cores("server") is None and group_cpu_ns is None
    return Reading("proc", "proc", values, (_SERVER_LEFT,) if server_left else ())


def _traffic(dev_line: str) -> _Traffic:
    _, _, after_name = dev_line.partition(":")
    counts = after_name.split()
    return _Traffic(bytes_in=int(counts[0]), packets_in=int(counts[1]), packets_out=int(counts[9]))


def _growth(first: _Snapshot, last: _Snapshot) -> dict[str, float | None]:
    """Return what the server gained, of the things that both snapshots count. It may be below 0."""
    growth: dict[str, float | None] = {}
    if first.memory_kib is not None and last.memory_kib is not None:
        growth["memory_growth_bytes"] = (last.memory_kib - first.memory_kib) * _BYTES_PER_KIB
    if first.fds is not None and last.fds is not None:
        growth["fds_growth"] = last.fds - first.fds
    return growth


def _over_link(source: Source, first: _Snapshot, last: _Snapshot) -> dict[str, float | None]:
    """Return what arrived at each end, as IP packets."""
    if not first.wire.keys() == last.wire.keys() == {"server", "client"}:
        raise source.error("each snapshot needs a `wire` line for the server and for the client")
    server = last.wire["server"].since(first.wire["server"])
    client = last.wire["client"].since(first.wire["client"])
    sent = server.packets_out + client.packets_out
    arrived = server.packets_in + client.packets_in
    return {
        "wire_down_bytes": client.bytes_in - _ETHERNET_BYTES * client.packets_in,
        "wire_up_bytes": server.bytes_in - _ETHERNET_BYTES * server.packets_in,
        "wire_down_packets": client.packets_in,
        "wire_up_packets": server.packets_in,
        "wire_lost_packets": max(sent - arrived, 0),
    }


def _first_and_last(source: Source) -> tuple[_Snapshot, _Snapshot]:
    snapshots: list[_Snapshot] = []
    ended = False
    for number, line in source.lines():
        word, _, text = line.strip().partition(" ")
        try:
            if ended and word:
                raise ValueError(word)
            if word == "snapshot":
                del snapshots[1:]  # none between the first and the last is needed
                snapshots.append(_Snapshot(float(text)))
            elif word == "end":
                ended = True
            elif word not in ("", "#"):
                snapshots[-1].add(word, text)
        except (ValueError, LookupError):
            raise source.error(f"not a line of a /proc snapshot: {line[:60]!r}", number) from None
    if not ended:
        raise source.error("cut short: the line `end` is missing")
    if len(snapshots) < 2 or not 0 < snapshots[1].time_s - snapshots[0].time_s < math.inf:
        raise source.error("needs two snapshots, the second later than the first")
    return snapshots[0], snapshots[1]


def _rise(before: int | None, after: int | None) -> int | None:
    """Return how much a counter rose, or None if it is missing or fell."""
    if before is None or after is None or after < before:
        return None
    return after - before
