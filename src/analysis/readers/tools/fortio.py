"""The summary of `fortio load`, printed or from `-json`. Times are in seconds."""

import re

from analysis.readers.json_values import Document
from analysis.readers.plausibility import Rate, Times
from analysis.readers.printed import COUNT, NUMBER, TIME, Summary, parse_seconds
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Setup, client_reading, count_outcomes, sent_share

_SIGNS = re.compile(r"Aggregated Function Time : |Fortio \S+ running at ")
_FLOAT = rf"{NUMBER}(?:e[-+]\d\d)?"
_ALL_DONE = rf"All done (?P<calls>{COUNT}) calls .* (?P<per_s>{NUMBER}) qps"
# Sleeps, errors and connecting have tables like this one, so its rows are taken with its title.
_RESPONSE_TIMES = (
    rf"Aggregated Function Time : count \d+ avg (?P<mean>{_FLOAT}) "
    rf"(?:.* max (?P<max>{_FLOAT}))?.*(?P<rows>(?:\n[#>].*)*)"
)
_PLANNED_RATE = rf"(?:Fortio \S+ running|Starting) at ({_FLOAT}) (?:queries|qps)"


def recognise(source: Source) -> bool:
    """Return whether fortio's banner, its table of times or the keys of its JSON are here."""
    return _is_json(source) or _SIGNS.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. Successes come from the statuses."""
    return _read_json(source) if _is_json(source) else _read_text(source)


def _is_json(source: Source) -> bool:
    return '"RunType"' in source.head and '"RequestedQPS"' in source.head


def _read_text(source: Source) -> Reading:
    summary = Summary(source)
    done = summary.need(_ALL_DONE, "'All done' line")
    rate = Rate(float(done["per_s"]), int(done["calls"]))
    times = _printed_times(summary)
    codes = summary.find_all(rf"Code (?P<status>-?\d+) : (?P<count>{COUNT}) ")
    statuses = {line["status"]: int(line["count"]) for line in codes}
    if sum(statuses.values()) != rate.requests:
        raise summary.error("the HTTP statuses do not add up to the calls", done)
    received = _printed_bytes(summary, "Body/Total")
    planned = summary.find_all(_PLANNED_RATE)
    reading = client_reading(
        "fortio",
        count_outcomes(statuses, source.terms),
        times,
        duration_s=_printed_duration_s(summary, rate),
        rate=rate,
        received=received,
        payload=_body_bytes(received, _printed_bytes(summary, "Header")),
        setup=Setup(
            url=summary.text_or_none(r"Fortio \S+ running at .*? procs.*?: (\S+)"),
            connections=_printed_connections(summary),
        ),
    )
    return _with_sent_share(reading, float(planned[0][1]) if planned else 0)


def _printed_times(summary: Summary) -> Times:
    table = summary.need(_RESPONSE_TIMES, "table of times")
    percentiles = re.findall(rf"# target ({NUMBER})% ({_FLOAT})", table["rows"])
    return Times(
        mean_s=float(table["mean"]),
        percentiles_s={rank: float(time) for rank, time in percentiles},
        longest_s=float(table["max"]) if table["max"] else None,
    )


def _printed_duration_s(summary: Summary, rate: Rate) -> float | None:
    if ended := summary.find(rf"Ended after ({TIME}) "):  # -quiet has no such line
        return parse_seconds(ended[1])
    return rate.requests / rate.per_s if rate.per_s else None


def _printed_bytes(summary: Summary, part: str) -> int | None:
    line = summary.find(rf"Response {part} Sizes.* sum ({_FLOAT})$")
    return round(float(line[1])) if line else None


def _printed_connections(summary: Summary) -> int | None:
    threads = summary.count_or_zero(rf"Starting at .*? with ({COUNT}) thread")
    sockets = summary.count_or_zero(rf"Sockets used: .* would be ({COUNT})\)")
    return threads or sockets or None


def _read_json(source: Source) -> Reading:
    report = Document(source, source.json())
    if not report.text("RunType").startswith("HTTP"):
        raise source.error(f"fortio's run is of type {report.text('RunType')!r:.40}, not HTTP")
    statuses = report.counts("RetCodes")
    calls = report.need("DurationHistogram", "Count")
    if sum(statuses.values()) != calls:
        raise source.error("the HTTP statuses do not add up to the calls")
    total_bytes = report.number("Sizes", "Sum")
    received = None if total_bytes is None else round(total_bytes)
    reading = client_reading(
        "fortio",
        count_outcomes(statuses, source.terms),
        _json_times(Document(source, report.get("DurationHistogram"))),
        duration_s=report.need("ActualDuration") / 1e9,
        rate=Rate(report.need("ActualQPS"), calls),
        received=received,
        payload=_body_bytes(received, report.number("HeaderSizes", "Sum")),
        setup=Setup(report.text("URL"), int(report.need("NumThreads"))),
    )
    planned = report.text("RequestedQPS")  # or `max`
    return _with_sent_share(reading, float(planned) if re.fullmatch(_FLOAT, planned) else 0)


def _json_times(histogram: Document) -> Times:
    listed = histogram.get("Percentiles")
    percentiles_s = {}
    for item in listed if isinstance(listed, list) else []:
        percentile = Document(histogram.source, item)
        percentiles_s[str(percentile.need("Percentile"))] = percentile.need("Value")
    return Times(histogram.need("Avg"), percentiles_s, histogram.number("Max"))


def _body_bytes(received: int | None, header_bytes: float | None) -> int | None:
    return None if received is None else max(received - round(header_bytes or 0), 0)


def _with_sent_share(reading: Reading, planned_per_s: float) -> Reading:
    """Return the reading with its `sent_share`. A planned rate of 0 means as fast as possible."""
    values = reading.values
    calls = values["requests_ok"] + values["requests_failed"]
    planned = planned_per_s * (values["duration_s"] or 0)
    return reading.with_values(sent_share=sent_share(calls, planned))
