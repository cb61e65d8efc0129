"""The summary of wrk or wrk2."""

import re
from collections.abc import Iterator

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
    mean = summary.need(r"Latency (\S+) \S+ \S+ \S+%$", "'Latency' row")[1]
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
    return client_reading(
        tool,
        ok=responses - errors,
        failed=errors + sum(broken),
        mixed_in=errors,
        duration_s=responses / per_s if coarse else seconds(totals[2]),
        latencies_s=(seconds(mean), _percentile(summary, 50), _percentile(summary, 99)),
        received=size(totals[3]),
        payload=size(totals[3]),
        protocol="h1.1",
        warnings=_doubts(tool, sum(broken), timeouts),
    )


def _percentile(summary: Summary, percent: int) -> float | None:
    """The first: wrk2 -U prints uncorrected ones after it."""
    found = summary.all(rf"{percent}(?:\.000)?% ({TIME})$")
    return seconds(found[0][1]) if found else None


def _doubts(tool: str, socket_errors: int, timeouts: int) -> Iterator[str]:
    times = "run from the planned start" if tool == "wrk2" else "are padded to make up for stalls"
    yield f"{tool}'s response times {times} and its bytes include headers, unlike other tools'"
    if socket_errors:
        yield f"{socket_errors} socket errors count as failures, but are events, not requests"
    if timeouts and tool == "wrk2":
        yield f"wrk2 found a connection stalled {timeouts} times"
    elif timeouts:
        yield (
            f"{timeouts} late replies count as successes but are missing from the response "
            "times, which are therefore too low; raise --timeout"
        )
