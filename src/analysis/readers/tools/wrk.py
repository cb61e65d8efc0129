"""The summary of wrk, of wrk2, or of Hyperfoil's commands that imitate them."""

import re
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.late_replies import LATE_REPLIES, without_shifted_percentiles
from analysis.readers.plausibility import Rate, Times
from analysis.readers.printed import COUNT, NUMBER, SIZE, TIME, Summary, parse_bytes, parse_seconds
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Outcomes, Setup, client_reading

_RUNNING = r"Running \S{1,20} test @ "
_NO_CONNECTION = r"unable to (?:connect to|resolve) \S+:\w+ .*"
_TOTALS = rf"(?P<requests>{COUNT}) requests in (?P<time>{TIME}), (?P<size>{SIZE}) read"
_LATENCY = r"Latency (?P<mean>\S+) \S+ (?P<max>\S+) (?P<within_sd>\S+)%$"
_SOCKET_ERRORS = (
    rf"Socket errors: connect ({COUNT}), read ({COUNT}), write ({COUNT}), timeout ({COUNT})"
)
_HYPERFOIL_ERRORS = rf"Socket errors: connectionErrors ({COUNT}), requestTimeouts ({COUNT})"
# Hyperfoil's row of rates has no per cent sign.
_HYPERFOIL_SIGNS = rf"Req/Sec(?: {NUMBER}){{4}}$|Socket errors: connectionErrors"
_ERROR_LABELS = ("Socket errors", "Non-2xx", "Script counts")
_SCRIPT_COUNTS = rf"Script counts: ({COUNT}) sent, ({COUNT}) answered rightly$"
_LEAST_PRECISE_RATE = 10  # a second; with two decimals, it then has four digits


class _Errors(NamedTuple):
    """The line `Socket errors`."""

    unconnected: int
    broken: int
    timeouts: int


def recognise(source: Source) -> bool:
    """Return whether wrk ran here, or said why it could not."""
    head = source.head
    if " test @ " in head and re.search(_RUNNING, head):
        return True
    return "Thread Stats " in head or re.match(_NO_CONNECTION, head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. wrk's late replies are in `requests_ok` and in `requests_late`."""
    summary = Summary(source)
    if refused := summary.find(_NO_CONNECTION):
        raise summary.error(f"wrk sent no requests; it said {refused[0][:100]!r}", refused)
    summary.refuse_second_run(_RUNNING)
    totals = summary.need(_TOTALS, "count of requests")
    per_s = float(summary.need(rf"Requests/sec: ({NUMBER})$", "'Requests/sec' line")[1])
    summary.need(rf"Transfer/sec: {SIZE}$", "'Transfer/sec' line")
    summary.refuse_cut_line(*_ERROR_LABELS)
    rate = Rate(per_s, int(totals["requests"]))
    tool = _tool(summary)
    errors = _errors(summary)
    outcomes = _outcomes(summary, tool, int(rate.requests), errors)

    times = _times(summary)
    late = min(errors.timeouts, outcomes.ok) if tool == "wrk" else 0
    warnings = []
    if late:
        times = without_shifted_percentiles(times, late / rate.requests)
        warnings.append(LATE_REPLIES)
    if errors.timeouts and tool == "wrk2":  # its times do include the replies that came at last
        warnings.append(Doubt(f"wrk2 found a connection stalled {errors.timeouts} times", "file"))
    received = None if tool == "Hyperfoil" else parse_bytes(totals["size"])  # it adds those sent
    return client_reading(
        tool,
        outcomes,
        times,
        duration_s=_duration_s(totals["time"], rate),
        rate=rate,
        received=received,
        payload=received,
        protocol=None if tool == "Hyperfoil" else "h1.1",
        setup=Setup(
            url=summary.text_or_none(rf"{_RUNNING}(\S+)"),
            connections=summary.count_or_zero(rf"\d+ threads and ({COUNT}) connections") or None,
        ),
        warnings=warnings,
    ).with_values(requests_late=late)


def _tool(summary: Summary) -> str:
    if summary.find_all(_HYPERFOIL_SIGNS):
        return "Hyperfoil"
    return "wrk2" if summary.find_all("Thread calibration:|.*HdrHistogram") else "wrk"


def _errors(summary: Summary) -> _Errors:
    line = summary.find(_SOCKET_ERRORS) or summary.find(_HYPERFOIL_ERRORS)
    if line:
        unconnected, *broken, timeouts = (int(count) for count in line.groups())
        return _Errors(unconnected, sum(broken), timeouts)
    if unknown := summary.find("Socket errors"):
        raise summary.error("these socket errors are in no layout that we know", unknown)
    return _Errors(unconnected=0, broken=0, timeouts=0)


def _outcomes(summary: Summary, tool: str, requests: int, errors: _Errors) -> Outcomes:
    """Return the outcomes. wrk counts responses, and Hyperfoil the requests that it sent."""
    if counts := summary.find(_SCRIPT_COUNTS):  # of the script that the testbed gives it
        sent, right = int(counts[1]), int(counts[2])
        if not right <= requests <= sent:
            raise summary.error("the script's counts do not fit wrk's own", counts)
        return Outcomes(right, sent - right + errors.unconnected, mixed_in=requests - right)
    line = summary.find(rf"Non-2xx or 3xx responses: ({COUNT})")
    bad_statuses = int(line[1]) if line else 0
    if bad_statuses > requests:
        raise summary.error("there are more error responses than requests", line)
    failed = bad_statuses + errors.unconnected + errors.broken
    if tool == "Hyperfoil":
        failed += errors.timeouts
        return Outcomes(max(requests - failed, 0), failed, mixed_in=bad_statuses)
    return Outcomes(requests - bad_statuses, failed, mixed_in=bad_statuses)


def _duration_s(printed: str, rate: Rate) -> float | None:
    in_minutes_or_hours = printed.endswith(("m", "h"))
    if in_minutes_or_hours and rate.per_s >= _LEAST_PRECISE_RATE:  # the rate gives it finer
        return rate.requests / rate.per_s
    return parse_seconds(printed)


def _times(summary: Summary) -> Times:
    """Return the first time given for each percentage. wrk2 -U adds uncorrected ones below."""
    row = summary.need(_LATENCY, "'Latency' row")
    percentiles_s: dict[str, float] = {}
    for line in summary.find_all(rf"(?P<rank>{NUMBER})% (?P<time>{TIME})$"):
        percentiles_s.setdefault(line["rank"], parse_seconds(line["time"]) or 0)
    within_sd = float(row["within_sd"]) if re.fullmatch(NUMBER, row["within_sd"]) else None
    return Times(parse_seconds(row["mean"]), percentiles_s, parse_seconds(row["max"]), within_sd)
