"""What the client writes down: every request, or counts per interval once there are too many."""

import math
from collections import Counter
from collections.abc import Sequence

from httpstudy.testbed.conditions import RunFailed

REQUEST_HEADER = "connection,start_s,connected_s,first_byte_s,end_s,status,bytes,protocol,error"
INTERVAL_HEADER = (
    "interval_start_s,interval_end_s,latency_s,requests,connections,bytes,status,protocol,error"
)
INTERVAL_S = 0.25
_BINS_PER_E_FOLD = 1 / math.log(1.01)

Reply = tuple[int, int, str, str]  # status (0: none), bytes, protocol, error
Row = tuple[int, float, float | None, float | None, float, Reply]
_Cell = tuple[int, int, str, str, int]  # interval, status, protocol, error, latency bin


class ClientLog:
    """One client process's requests. Times are seconds from the start of the measured window.

    Counts are kept from the first request on, so that passing `most_rows` causes no pause.
    """

    def __init__(self, most_rows: int) -> None:
        self.most_rows = most_rows
        self.sent = 0  # by an open loop, within the window
        self.rows: list[Row] = []
        self.cells: dict[_Cell, list[float]] = {}  # requests, connections, bytes, summed latency

    @property
    def wants_rows(self) -> bool:
        return len(self.rows) <= self.most_rows

    def count(self, start_s: float, end_s: float, reply: Reply, new_connection: bool) -> None:
        status, size, protocol, error = reply
        latency_s = end_s - start_s
        latency_bin = math.floor(math.log(max(latency_s, 1e-9)) * _BINS_PER_E_FOLD)
        key = (int(end_s / INTERVAL_S), status, protocol, error, latency_bin)
        cell = self.cells.get(key)
        if cell is None:
            self.cells[key] = [1, new_connection, size, latency_s]
        else:
            cell[0] += 1
            cell[1] += new_connection
            cell[2] += size
            cell[3] += latency_s


def outcomes(logs: Sequence[ClientLog]) -> Counter[str]:
    """How many requests ended with each error; '' is success."""
    counts: Counter[str] = Counter()
    for log in logs:
        for (_, _, _, error, _), cell in log.cells.items():
            counts[error] += int(cell[0])
    return counts


def require_success(logs: Sequence[ClientLog]) -> None:
    counts = outcomes(logs)
    if not counts[""]:
        errors = ", ".join(f"{error} ({count})" for error, count in counts.most_common(3))
        raise RunFailed(f"no request succeeded: {errors or 'none ended within duration_s'}")


def as_csv(logs: Sequence[ClientLog], duration_s: float) -> str:
    """The logs of all client processes as one table."""
    if outcomes(logs).total() <= logs[0].most_rows:
        lines = [REQUEST_HEADER, *_request_lines(logs)]
    else:
        lines = [INTERVAL_HEADER, *_interval_lines(logs, duration_s)]
    # Readers take a status from 400 on for a failure, unless they are told that it was wanted.
    if any(status >= 400 and not error for log in logs for _, status, _, error, _ in log.cells):
        at = lines[0].split(",").index("status")
        wanted = (line.split(",")[at] if line.endswith(",") else "" for line in lines[1:])
        lines = list(map("{},{}".format, lines, ["expected_status", *wanted]))
    return "\n".join(lines) + "\n"


def _request_lines(logs: Sequence[ClientLog]) -> list[str]:
    rows = [(process, row) for process, log in enumerate(logs) for row in log.rows]
    rows.sort(key=lambda entry: entry[1][4])
    numbers: dict[tuple[int, int], int] = {}
    lines = []
    for process, (connection, *times, (status, size, protocol, error)) in rows:
        number = numbers.setdefault((process, connection), len(numbers))
        spelt = ",".join("" if time is None else f"{time:.6f}" for time in times)
        lines.append(f"{number},{spelt},{status or ''},{size},{protocol},{error}")
    return lines


def _interval_lines(logs: Sequence[ClientLog], duration_s: float) -> list[str]:
    merged: dict[_Cell, list[float]] = {}
    for log in logs:
        for key, cell in log.cells.items():
            merged[key] = [a + b for a, b in zip(merged.get(key, [0] * 4), cell, strict=True)]
    lines = []
    for key, (requests, connections, size, latency_s) in sorted(merged.items()):
        interval, status, protocol, error, _ = key
        start_s, end_s = interval * INTERVAL_S, min((interval + 1) * INTERVAL_S, duration_s)
        lines.append(
            f"{start_s},{end_s},{latency_s / requests:.5g},{requests},{connections},{size},"
            f"{status or ''},{protocol},{error}"
        )
    return lines
