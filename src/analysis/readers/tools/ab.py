"""The summary of ab, the Apache benchmarking tool."""

from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.plausibility import Rate, Times
from analysis.readers.printed import COUNT, NUMBER, Summary
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Outcomes, Setup, client_reading

_BANNER = "This is ApacheBench"
_FINEST_PERCENTILE_MS = 10  # ab prints whole milliseconds; below this, rounding is over 5%
_FAILURES = (
    rf"\(Connect: (?P<connect>{COUNT}),(?: Receive: (?P<receive>{COUNT}),)? "
    rf"Length: (?P<length>{COUNT}), Exceptions: (?P<exceptions>{COUNT})"
)


class _Failures(NamedTuple):
    """What ab lists under `Failed requests`."""

    socket_errors: int
    other_length: int  # bodies that differ in length from the first


def recognise(source: Source) -> bool:
    """Return whether ab's banner or its results are here."""
    return _BANNER in source.head or "Time taken for tests: " in source.head


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals.

    `Failed requests` is not used: it counts bodies of another length, and not bad statuses.
    """
    summary = Summary(source)
    summary.refuse_second_run(_BANNER)
    complete = _count(summary, "Complete requests")
    received = _count(summary, "Total transferred")
    body_bytes = _count(summary, "HTML transferred")
    taken = summary.need(rf"Time taken for tests: ({NUMBER}) s", "time taken")
    mean = summary.need(rf"Time per request: ({NUMBER}) \[ms\] \(mean\)", "mean time")
    _check_end(summary)

    non_2xx = summary.count_or_zero(rf"Non-2xx responses: ({COUNT})")
    failures = _failures(summary)
    unanswered = _unanswered(summary, complete, failures.other_length, body_bytes)
    failed = min(max(non_2xx + failures.socket_errors, unanswered), complete)
    if not received:  # not even a header came
        failed = complete
    ok = complete - failed
    per_s = summary.text_or_none(rf"Requests per second: ({NUMBER}) ")
    return client_reading(
        "ab",
        Outcomes(ok, failed, mixed_in=failed),
        Times(float(mean[1]) / 1000, _percentiles_s(summary)),
        duration_s=float(taken[1]),
        rate=Rate(float(per_s), complete) if per_s else None,
        received=received,
        payload=body_bytes,
        protocol="h1.0",
        setup=Setup(
            url=summary.text_or_none(r"Document Path: (\S+)"),
            connections=summary.count_or_zero(rf"Concurrency Level: ({COUNT})$") or None,
        ),
        warnings=_doubts(failures.other_length, non_2xx),
    ).with_values(connections=None if summary.find("Keep-Alive requests:") else ok)


def _count(summary: Summary, label: str) -> int:
    line = summary.need(rf"{label}: ({COUNT})(?: bytes)?$", f"{label!r} line")
    return int(line[1])


def _check_end(summary: Summary) -> None:
    summary.need(r"Total: \d+ \d+ ", "table of connection times")
    if summary.find("Percentage of"):
        summary.need(r"100% \d+ \(longest request\)", "end to the percentiles")
    elif summary.source.unfinished_line:
        raise summary.source.cut_line_error()


def _failures(summary: Summary) -> _Failures:
    line = summary.find(_FAILURES)
    if line is None:
        return _Failures(socket_errors=0, other_length=0)
    counts = {heading: int(count) for heading, count in line.groupdict("0").items()}
    other_length = counts.pop("length")
    socket_errors = [count for count in counts.values() if count]
    if len(socket_errors) > 1:
        raise summary.error(
            "ab counts one broken request under several of these headings, so the number of "
            "successes is unknown; record with h2load --h1",
            line,
        )
    return _Failures(sum(socket_errors), other_length)


def _unanswered(summary: Summary, complete: int, other_length: int, body_bytes: int) -> int:
    """Return the requests of another length, if the bytes show that they brought no body."""
    first_length = summary.count_or_zero(rf"Document Length: ({COUNT}) bytes")
    if body_bytes and body_bytes == first_length * (complete - other_length):
        return other_length
    return 0


def _percentiles_s(summary: Summary) -> dict[str, float]:
    percentiles_s = {}
    for line in summary.find_all(rf"({COUNT})% ({COUNT})$"):
        rank, ms = line.groups()
        if int(ms) >= _FINEST_PERCENTILE_MS:
            percentiles_s[rank] = int(ms) / 1000
    return percentiles_s


def _doubts(other_length: int, non_2xx: int) -> list[Doubt]:
    doubts = []
    if other_length:
        text = (
            f"{other_length} bodies differ in length from the first, and count as failures only if "
            "all are empty; unless the page is dynamic, they may be dropped connections"
        )
        doubts.append(Doubt(text, "file"))
    if non_2xx:
        text = f"ab's {non_2xx} non-2xx responses count as failures, redirects included"
        doubts.append(Doubt(text, "file"))
    return doubts
