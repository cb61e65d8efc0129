"""h2load's summary, as it prints it."""

import re

from analysis.doubts import Doubt
from analysis.readers.plausibility import Times
from analysis.readers.printed import COUNT, NUMBER, TIME, Summary, parse_seconds
from analysis.readers.reading import Reading, common_protocol
from analysis.readers.source import Source
from analysis.readers.summaries import Setup, client_reading
from analysis.readers.tools.h2load_totals import Totals
from analysis.vocabulary import protocol_name

_FINISHED = rf"finished in (?P<time>{TIME}), (?P<per_s>{NUMBER}) req/s"
_REQUESTS = rf"requests: .*? ({COUNT}) succeeded, ({COUNT}) failed, ({COUNT}) errored"
_PROGRESS = rf"requests: .*? ({COUNT}) started, ({COUNT}) done"
_BYTES = rf"(?:\S+ \()?({COUNT})(?:\)| bytes)"
_TRAFFIC = rf"traffic: {_BYTES} total, {_BYTES} headers[^,\n]*, {_BYTES} data"
_FELL_BACK = Doubt("the server agreed on no protocol, and h2load fell back to HTTP/1.1", "file")


def recognise(source: Source) -> bool:
    """Return whether h2load started or finished here."""
    head = source.head
    if "starting benchmark..." in head or "spawning thread #0: " in head:
        return True
    return "finished in " in head and re.search(_FINISHED, head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. Successes are `succeeded`, since `req/s` includes errors."""
    summary = Summary(source)
    summary.refuse_second_run(r"starting benchmark\.\.\.")
    finished = summary.need(_FINISHED, "'finished in' line")
    totals = _totals(summary)
    times_s = _request_times_s(summary)
    finished_s, per_s = parse_seconds(finished["time"]), float(finished["per_s"])
    planned = summary.find_all(rf"spawning thread .*? ({TIME}) of main duration")
    taken_s = parse_seconds(planned[0][1]) if planned else totals.measured_s(finished_s, per_s)
    threads = summary.find_all(rf"spawning thread #\d+: ({COUNT}) total client")
    setup = Setup(
        connections=sum(int(line[1]) for line in threads) or None,
        warm_up_s=max((finished_s or 0) - (taken_s or 0), 0),
    )
    agreed = summary.find_all(r"Application protocol: (\S+)")
    warnings = totals.doubts()
    if "Falling back to HTTP/1.1" in summary.text:
        warnings.append(_FELL_BACK)
    return client_reading(
        "h2load",
        totals.outcomes,
        Times(times_s["mean"], _percentiles_s(times_s), times_s.get("max")),
        duration_s=taken_s,
        rate=totals.rate(per_s),
        received=totals.total_bytes,
        payload=totals.body_bytes,
        protocol=common_protocol({protocol_name(line[1]) for line in agreed}),
        setup=setup,
        warnings=warnings,
    ).with_values(progress=totals.progress)


def _totals(summary: Summary) -> Totals:
    succeeded, failed, errored = summary.need(_REQUESTS, "'requests:' line").groups()
    started, done = summary.need(_PROGRESS, "'requests:' line").groups()
    total, headers, data = summary.need(_TRAFFIC, "'traffic:' line").groups()
    redirected = summary.text_or_none(rf"status codes: \d+ 2xx, ({COUNT}) 3xx")
    return Totals(
        started=int(started),
        done=int(done),
        succeeded=int(succeeded),
        failed=int(failed),
        errored=int(errored),
        total_bytes=int(total),
        header_bytes=int(headers),
        data_bytes=int(data),
        redirected=int(redirected) if redirected else None,
    )


def _request_times_s(summary: Summary) -> dict[str, float | None]:
    """Return the times by their headings, since 1.69 put the median where the mean had been."""
    header = summary.need(r"min max .*\+/- sd$", "table of times")
    row = summary.need(r"(?:time for )?request ?: (.*%)$", "row of request times")
    summary.need(r"req/s ?: .*%$", "'req/s' row")
    if summary.source.unfinished_line and not summary.text.endswith("%"):
        raise summary.source.cut_line_error()
    headings = header[0].removesuffix(" sd").split()  # "+/- sd" is one heading
    cells = row[1].split()
    if len(cells) != len(headings) or "mean" not in headings:
        raise summary.error("the request times do not match their headings", row)
    return {heading: parse_seconds(cell) for heading, cell in zip(headings, cells, strict=True)}


def _percentiles_s(times_s: dict[str, float | None]) -> dict[str, float | None]:
    percentiles_s = {"50": times_s.get("median")}
    for heading, time_s in times_s.items():
        if match := re.fullmatch(r"p(\d\d)", heading):
            percentiles_s[match[1]] = time_s
    return percentiles_s
