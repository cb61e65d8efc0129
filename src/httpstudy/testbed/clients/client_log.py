"""What the client writes down: every request, or counts per interval once there are too many."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from httpstudy.testbed.system.errors import RunFailed

REQUEST_HEADER = "connection,start_s,connected_s,first_byte_s,end_s,status,bytes,protocol,error"
INTERVAL_HEADER = (
    "interval_start_s,interval_end_s,latency_s,requests,connections,bytes,status,protocol,error"
)
INTERVAL_S = 0.25
NO_STATUS = 0
_FIRST_FAILURE_STATUS = 400  # from which readers take a reply for a failure
_BINS_PER_E_FOLD = 1 / math.log(1.01)  # so a bin of latency is 1% wide
_SHORTEST_LATENCY_S = 1e-9


class Reply(NamedTuple):
    """How one request ended."""

    status: int  # NO_STATUS if none came
    size: int  # of the body, in bytes
    protocol: str
    error: str  # empty for a success


class LateRequest(NamedTuple):
    """One that was sent before the window closed, and ended after that."""

    start_s: float
    end_s: float
    reply: Reply


# These are plain tuples, since a client makes one for each request and hands over up to millions.
# connection, start_s, connected_s, first_byte_s, end_s, and the fields of a Reply
_Row = tuple[int, float, float | None, float | None, float, tuple[int, int, str, str]]
# interval, status, protocol, error, bin of latency
_Bin = tuple[int, int, str, str, int]


@dataclass
class _Totals:
    """Of the requests that ended in one interval, in the same way and after about as long."""

    requests: int = 0
    connections: int = 0
    size: int = 0
    latency_s: float = 0


class ClientLog:
    """One client process's requests. Times are seconds from the start of the measured window.

    Totals are kept from the first request on, so that passing `most_rows` causes no pause.
    """

    def __init__(self, most_rows: int) -> None:
        self.most_rows = most_rows
        self.sent = 0  # by an open loop, within the window
        self.rows: list[_Row] = []
        self.totals: defaultdict[_Bin, _Totals] = defaultdict(_Totals)
        self.late: list[LateRequest] = []  # which are in no interval's totals

    @property
    def wants_rows(self) -> bool:
        """Whether the log may still be written with a line for each request."""
        return len(self.rows) <= self.most_rows

    def count(self, start_s: float, end_s: float, reply: Reply, new_connection: bool) -> None:
        """Add a request to the totals."""
        status, size, protocol, error = reply
        latency_s = end_s - start_s
        positive_s = latency_s if latency_s > _SHORTEST_LATENCY_S else _SHORTEST_LATENCY_S
        latency_bin = math.floor(math.log(positive_s) * _BINS_PER_E_FOLD)
        interval = int(end_s / INTERVAL_S)
        totals = self.totals[interval, status, protocol, error, latency_bin]
        totals.requests += 1
        totals.size += size
        totals.latency_s += latency_s
        if new_connection:
            totals.connections += 1

    def add_row(
        self,
        connection: int,
        start_s: float,
        connected_s: float | None,
        first_byte_s: float | None,
        end_s: float,
        reply: Reply,
    ) -> None:
        """Keep a request, or a connection that was held idle, for a line of its own."""
        plain_reply = reply[:]  # a slice of a named tuple is a plain one
        self.rows.append((connection, start_s, connected_s, first_byte_s, end_s, plain_reply))


def outcomes(logs: Sequence[ClientLog]) -> Counter[str]:
    """Return how many requests ended with each error; '' is success."""
    counts: Counter[str] = Counter()
    for log in logs:
        for (_interval, _status, _protocol, error, _latency), totals in log.totals.items():
            counts[error] += totals.requests
        counts.update(request.reply.error for request in log.late)
    return counts


def require_success(logs: Sequence[ClientLog]) -> None:
    """Raise RunFailed, with the commonest errors, unless a request succeeded within the window."""
    counts = outcomes(logs)
    successes = counts.pop("", 0)
    late_successes = sum(not request.reply.error for log in logs for request in log.late)
    if successes > late_successes:
        return
    errors = ", ".join(f"{error} ({count})" for error, count in counts.most_common(3))
    raise RunFailed(f"no request succeeded: {errors or 'none ended within duration_s'}")


def as_csv(logs: Sequence[ClientLog], duration_s: float) -> str:
    """Return the logs of all client processes as one table.

    If a status such as 404 was the one wanted, the column `expected_status` tells the readers.
    """
    if outcomes(logs).total() <= logs[0].most_rows:
        header, lines = REQUEST_HEADER, _request_lines(logs)
    else:
        header, lines = INTERVAL_HEADER, _interval_lines(logs, duration_s)
    with_expected = _wanted_a_failure_status(logs)
    texts = [f"{header},expected_status" if with_expected else header]
    for line in lines:
        if with_expected:
            texts.append(f"{line.text},{_expected_status(line.status, line.error)}")
        else:
            texts.append(line.text)
    return "\n".join(texts) + "\n"


class _Line(NamedTuple):
    text: str
    status: int
    error: str


def _wanted_a_failure_status(logs: Sequence[ClientLog]) -> bool:
    for log in logs:
        for _interval, status, _protocol, error, _latency in log.totals:
            if status >= _FIRST_FAILURE_STATUS and not error:
                return True
    return False


def _request_lines(logs: Sequence[ClientLog]) -> Iterator[_Line]:
    """Yield a line for each request, in the order in which they ended.

    Each process numbers its own connections, so they are numbered again as they appear.
    """
    entries = [(process, row) for process, log in enumerate(logs) for row in log.rows]
    numbers: dict[tuple[int, int], int] = {}
    for process, row in sorted(entries, key=_end_s):
        connection, start_s, connected_s, first_byte_s, end_s, reply = row
        status, size, protocol, error = reply
        number = numbers.setdefault((process, connection), len(numbers))
        times = f"{start_s:.6f},{_seconds(connected_s)},{_seconds(first_byte_s)},{end_s:.6f}"
        yield _Line(f"{number},{times},{status or ''},{size},{protocol},{error}", status, error)


def _interval_lines(logs: Sequence[ClientLog], duration_s: float) -> Iterator[_Line]:
    """Yield a line for each bin of requests, with their mean latency.

    A late request has an interval of its own, from the window's end to its own.
    """
    merged = _merged_totals(logs)
    for key in sorted(merged):
        interval, status, protocol, error, _latency = key
        start_s = interval * INTERVAL_S
        end_s = min(start_s + INTERVAL_S, duration_s)
        yield _interval_line(start_s, end_s, merged[key], status, protocol, error)
    for log in logs:
        for start_s, end_s, (status, size, protocol, error) in log.late:
            one = _Totals(requests=1, size=size, latency_s=end_s - start_s)
            yield _interval_line(duration_s, end_s, one, status, protocol, error)


def _interval_line(
    start_s: float, end_s: float, totals: _Totals, status: int, protocol: str, error: str
) -> _Line:
    times = f"{start_s},{end_s},{totals.latency_s / totals.requests:.5g}"
    counts = f"{totals.requests},{totals.connections},{totals.size}"
    return _Line(f"{times},{counts},{status or ''},{protocol},{error}", status, error)


def _merged_totals(logs: Sequence[ClientLog]) -> dict[_Bin, _Totals]:
    merged: defaultdict[_Bin, _Totals] = defaultdict(_Totals)
    for log in logs:
        for key, totals in log.totals.items():
            merged[key].requests += totals.requests
            merged[key].connections += totals.connections
            merged[key].size += totals.size
            merged[key].latency_s += totals.latency_s
    return merged


def _end_s(entry: tuple[int, _Row]) -> float:
    _process, (_connection, _start_s, _connected_s, _first_byte_s, end_s, _reply) = entry
    return end_s


def _seconds(time_s: float | None) -> str:
    return "" if time_s is None else f"{time_s:.6f}"


def _expected_status(status: int, error: str) -> str:
    """Return the status of a success, and '' for any other request."""
    if error or status == NO_STATUS:
        return ""
    return str(status)
