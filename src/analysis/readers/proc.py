"""The /proc snapshots that `httpstudy measure` takes at both ends of the measured window.

Each line is a word and then a line of /proc: `server` and `client` for /proc/PID/stat, `snmp`
for the UDP counters of a private network, `socket` for the server's lines of /proc/net/udp.
Format 2 adds `wire` for each end's line of /proc/net/dev, and `cpu_ns` for the server's CPU clock.
Format 3 has `cpu_ns` without `wire`, and no `server` where its process is unknown.
"""

import math
import re
from dataclasses import dataclass, field

from analysis.readers.reading import Reading
from analysis.readers.source import Source

_TITLE = re.compile(
    r"\s*# httpstudy /proc snapshots, format (\d+), ticks per second: ([1-9]\d{0,6})"
)
_ETHERNET_BYTES = 14


@dataclass
class _Snapshot:
    time_s: float
    ticks: dict[str, int] = field(default_factory=dict)
    counter_names: list[str] = field(default_factory=list)
    all_drops: int | None = None
    server_drops: int | None = None
    cpu_ns: int | None = None
    wire: dict[str, list[int]] = field(default_factory=dict)  # bytes and packets in, packets out

    def add(self, word: str, text: str) -> None:
        if word in ("server", "client"):
            # The name may hold anything. The children are those that have ended.
            user, system, child_user, child_system = text.rpartition(")")[2].split()[11:15]
            used = int(user) + int(system) + int(child_user) + int(child_system)
            self.ticks[word] = self.ticks.get(word, 0) + used
        elif word == "snmp" and not self.counter_names:
            self.counter_names = text.split()
        elif word == "snmp":
            counters = dict(zip(self.counter_names, text.split(), strict=True))
            self.all_drops = int(counters["RcvbufErrors"])
        elif word == "socket":
            self.server_drops = (self.server_drops or 0) + int(text.split()[12])
        elif word == "cpu_ns":
            self.cpu_ns = int(text)
        elif word == "wire":
            counts = text.partition(":")[2].split()
            self.wire[text.split()[0]] = [int(counts[column]) for column in (0, 1, 9)]
        else:
            raise ValueError(word)


def recognise(source: Source) -> bool:
    return bool(_TITLE.match(source.head))


def read(source: Source, duration_s: float | None) -> Reading:
    title = _TITLE.match(source.head)
    if not title or title[1] not in ("1", "2", "3"):
        raise source.error("written by a later release; upgrade httpstudy", 1)
    first, last = _ends(source)
    elapsed_ticks = (last.time_s - first.time_s) * int(title[2])
    server, client = (
        _rise(first.ticks.get(role), last.ticks.get(role)) for role in ("server", "client")
    )
    all_drops = _rise(first.all_drops, last.all_drops)
    server_drops = _rise(first.server_drops, last.server_drops)
    warnings: tuple[str, ...] = ()
    if server is None and "server" in first.ticks:
        warnings = ("a server process left during the run, so /proc does not give its CPU time",)
    values = {
        "cpu_cores": None if server is None else server / elapsed_ticks,
        "client_cpu_cores": None if client is None else client / elapsed_ticks,
        "udp_drops": server_drops if all_drops is None else all_drops,
        "server_udp_drops": server_drops,
    }
    if title[1] == "2":
        values |= _over_link(source, first, last)
    if (cpu_ns := _rise(first.cpu_ns, last.cpu_ns)) is not None:
        values["cpu_cores"] = cpu_ns / 1e9 / (last.time_s - first.time_s)
        values["server_cpu_s"] = cpu_ns / 1e9
    return Reading("proc", "proc", values, warnings)


def _over_link(source: Source, first: _Snapshot, last: _Snapshot) -> dict[str, float | None]:
    """What arrived at each end, as IP packets."""
    if not first.wire.keys() == last.wire.keys() == {"server", "client"}:
        raise source.error("each snapshot needs a `wire` line for the server and for the client")
    (up_bytes, up, sent_down), (down_bytes, down, sent_up) = (
        [after - before for before, after in zip(first.wire[end], last.wire[end], strict=True)]
        for end in ("server", "client")
    )
    return {
        "wire_down_bytes": down_bytes - _ETHERNET_BYTES * down,
        "wire_up_bytes": up_bytes - _ETHERNET_BYTES * up,
        "wire_down_packets": down,
        "wire_up_packets": up,
        "wire_lost_packets": max(sent_down + sent_up - down - up, 0),
    }


def _ends(source: Source) -> tuple[_Snapshot, _Snapshot]:
    snapshots: list[_Snapshot] = []
    ended = False
    for number, line in source.lines():
        word, _, text = line.strip().partition(" ")
        try:
            if ended and word:
                raise ValueError(word)
            if word == "snapshot":
                snapshots[1:] = [_Snapshot(float(text))]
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
    return None if before is None or after is None or after < before else after - before
