"""The summary of wrk or wrk2."""

import re
from collections.abc import Iterator

from analysis.errors import Caveat
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import (
    COUNT,
    NUMBER,
    SIZE,
    TIME,
    Summary,
    client_reading,
    seconds,
    size,
)

_RUNNING = r"Running \S{1,20} test @ "
_LONGEST_RUN_S = 1e7  # a negative time wraps round to far more
_NO_CONNECTION = r"unable to (?:connect to|resolve) \S+:\w+ .*"


def recognise(source: Source) -> bool:
    """Whether wrk ran here, or said why it could not."""
    head = source.head
    if " test @ " in head and re.search(_RUNNING, head):
        return True
    return "Thread Stats " in head or re.match(_NO_CONNECTION, head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Error responses are inside wrk's count of requests; socket errors are outside it."""
    summary = Summary(source)
    if refused := summary.find(_NO_CONNECTION):
        raise summary.error(f"wrk sent no requests; it said {refused[0][:100]!r}", refused)
    summary.find(_RUNNING)
    totals = summary.need(rf"({COUNT}) requests in ({TIME}), ({SIZE}) read", "count of requests")
    per_s = float(summary.need(rf"Requests/sec: ({NUMBER})$", "'Requests/sec' line")[1])
    summary.need(rf"Transfer/sec: {SIZE}$", "'Transfer/sec' line")
    times = summary.need(r"Latency (\S+) \S+ (\S+) \S+%$", "'Latency' row")
    bad = summary.find(rf"Non-2xx or 3xx responses: ({COUNT})")
    sockets = summary.find(
        rf"Socket errors: connect ({COUNT}), read ({COUNT}), write ({COUNT}), timeout ({COUNT})"
    )
    *broken, timeouts = map(int, sockets.groups()) if sockets else (0,)
    responses, errors = int(totals[1]), int(bad[1]) if bad else 0
    if errors > responses:
        raise summary.error("there are more error responses than requests", bad)
    coarse = totals[2].endswith(("m", "h")) and per_s >= 10
    tool = "wrk2" if summary.all("Thread calibration:|.*HdrHistogram") else "wrk"
    taken_s = responses / per_s if coarse else seconds(totals[2]) or 0
    warnings = list(_doubts(tool, sum(broken), timeouts))
    if impossible := not 0.9 * (seconds(times[2]) or 0) <= taken_s < _LONGEST_RUN_S:
        text = f"{tool}'s run time of {totals[2]} cannot be right, so there are no rates"
        warnings.append(Caveat(f"{text}; use fewer threads, or give duration_s", "rates"))
    return client_reading(
        tool,
        ok=responses - errors,
        failed=errors + sum(broken),
        mixed_in=errors,
        duration_s=None if impossible else taken_s,
        mean_s=seconds(times[1]),
        percentiles_s=summary.percentiles(rf"({NUMBER})% ({TIME})$"),  # wrk2 -U adds others later
        received=size(totals[3]),
        payload=size(totals[3]),
        protocol="h1.1",
        warnings=warnings,
    )


def _doubts(tool: str, socket_errors: int, timeouts: int) -> Iterator[str]:
    times = "run from the planned start" if tool == "wrk2" else "are padded to make up for stalls"
    yield Caveat(
        f"{tool}'s response times {times} and its bytes include headers, unlike other tools'",
        "tool",
    )
    if socket_errors:
        yield f"{socket_errors} socket errors count as failures, but are events, not requests"
    if timeouts and tool == "wrk2":
        yield f"wrk2 found a connection stalled {timeouts} times"
    elif timeouts:
        yield (
            f"{timeouts} late replies count as successes but are missing from the response "
            "times, which are therefore too low; raise --timeout"
        )
