"""The summary of ab, the Apache benchmarking tool."""

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import COUNT, NUMBER, Summary, client_reading

_FINEST_PERCENTILE_MS = 10  # ab prints whole milliseconds; below this, rounding is over 5%


def recognise(source: Source) -> bool:
    """Whether ab's banner or its results are here."""
    head = source.head
    return "This is ApacheBench" in head or "Time taken for tests: " in head


def read(source: Source, duration_s: float | None) -> Reading:
    """`Failed requests` is not used: it counts bodies of another length and not bad statuses."""
    summary = Summary(source)
    summary.find("This is ApacheBench")
    complete, received, bodies = (
        int(summary.need(rf"{label}: ({COUNT})(?: bytes)?$", f"{label!r} line")[1])
        for label in ("Complete requests", "Total transferred", "HTML transferred")
    )
    taken_s = float(summary.need(rf"Time taken for tests: ({NUMBER}) s", "time taken")[1])
    mean_ms = float(summary.need(rf"Time per request: ({NUMBER}) \[ms\] \(mean\)", "mean time")[1])
    _check_end(summary)
    non_2xx = int(match[1]) if (match := summary.find(rf"Non-2xx responses: ({COUNT})")) else 0
    broken, warnings = _broken(summary)
    if non_2xx:
        warnings.append(f"ab's {non_2xx} non-2xx responses count as failures, redirects included")
    failed = min(max(non_2xx + broken, _unanswered(summary, complete, bodies)), complete)
    failed = failed if received else complete  # not even a header came
    return client_reading(
        "ab",
        ok=complete - failed,
        failed=failed,
        mixed_in=failed,
        duration_s=taken_s,
        mean_s=mean_ms / 1000,
        percentiles_s={
            line[1]: int(line[2]) / 1000
            for line in summary.all(rf"({COUNT})% ({COUNT})$")
            if int(line[2]) >= _FINEST_PERCENTILE_MS
        },
        received=received,
        payload=bodies,
        protocol="h1.0",
        connections=None if summary.find("Keep-Alive requests:") else complete - failed,
        warnings=warnings,
    )


def _check_end(summary: Summary) -> None:
    summary.need(r"Total: \d+ \d+ ", "table of connection times")
    if summary.find("Percentage of"):
        summary.need(r"100% \d+ \(longest request\)", "end to the percentiles")
    elif summary.source.unfinished_line:
        raise summary.source.cut()


def _broken(summary: Summary) -> tuple[int, list[str]]:
    """The requests that met a socket error, and a warning about bodies of another length."""
    kinds = summary.find(
        rf"\(Connect: ({COUNT}),(?: Receive: ({COUNT}),)? Length: ({COUNT}), Exceptions: ({COUNT})"
    )
    connect, receive, length, exceptions = map(int, kinds.groups("0") if kinds else "0000")
    if sum(map(bool, (connect, receive, exceptions))) > 1:
        raise summary.error(
            "ab counts one broken request under several of these headings, so the number of "
            "successes is unknown; record with h2load --h1",
            kinds,
        )
    doubt = (
        f"{length} bodies differ in length from the first, and count as failures only if all are "
        "empty; unless the page is dynamic, they may be dropped connections"
    )
    return connect + receive + exceptions, [doubt] if length else []


def _unanswered(summary: Summary, complete: int, bodies: int) -> int:
    """The requests of another length, if the bytes show that they brought no body at all."""
    first = summary.find(rf"Document Length: ({COUNT}) bytes")
    other = summary.find(rf"\(Connect: .* Length: ({COUNT}),")
    if first and other and 0 < bodies == int(first[1]) * (complete - int(other[1])):
        return int(other[1])
    return 0
