"""bombardier's summary, printed or with `--format json`. Every failure is inside its times."""

import math
import re
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.json_values import Document
from analysis.readers.plausibility import Rate, Times
from analysis.readers.printed import COUNT, NUMBER, TIME, Summary, parse_seconds
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Setup, client_reading, count_outcomes, sent_share

_SIGNS = re.compile(r"Bombarding \S+ (?:for|with) \d|Statistics +Avg +Stdev +Max")
_BANNER = (
    rf"Bombarding (?P<url>\S+) (?:for (?P<time>{TIME})|with \d+ \S+) "
    rf"using (?P<connections>{COUNT}) connection"
)
_CLASSES = ("1xx", "2xx", "3xx", "4xx", "5xx")
_CODES = ", ".join(f"{name} - ({COUNT})" for name in _CLASSES) + "$"
_AGREEMENT = 0.05  # between two estimates of a run's length
_NO_RUN_TIME = Doubt(
    "bombardier printed no run time, and its figures imply none, so there are no rates unless "
    "duration_s is given; record with --format json",
    "rates",
)


class _Length(NamedTuple):
    """A run's length, and the rate that it is still to be checked against."""

    duration_s: float | None
    rate: Rate | None = None


def recognise(source: Source) -> bool:
    """Return whether bombardier's banner, its table or the keys of its JSON are here."""
    return _is_json(source) or _SIGNS.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals. Successes come from the statuses."""
    return _read_json(source) if _is_json(source) else _read_text(source)


def _is_json(source: Source) -> bool:
    return '"spec"' in source.head and '"numberOfConnections"' in source.head


def _read_text(source: Source) -> Reading:
    """Return no bytes, since `Throughput` adds those sent to those received."""
    summary = Summary(source)
    banner = summary.find(_BANNER)
    codes = summary.need(_CODES, "line of HTTP codes")
    statuses = {name: int(count) for name, count in zip(_CLASSES, codes.groups(), strict=True)}
    statuses["others"] = int(summary.need(rf"(?:others|errored) - ({COUNT})$", "'others' line")[1])
    summary.need("Throughput:", "'Throughput' line")
    per_s = float(summary.text_or_none(rf"Reqs/sec ({NUMBER}) ") or 0)
    times = _printed_times(summary)
    length = _printed_length(banner, Rate(per_s, sum(statuses.values())), times.mean_s)
    return client_reading(
        "bombardier",
        count_outcomes(statuses, source.terms),
        times,
        duration_s=length.duration_s,
        rate=length.rate,
        setup=Setup(banner["url"], int(banner["connections"])) if banner else Setup(),
        warnings=[] if length.duration_s else [_NO_RUN_TIME],
    )


def _printed_times(summary: Summary) -> Times:
    row = summary.find(r"Latency (?P<mean>\d\S*) \S+ (?P<max>\S+)$")
    if row is None:
        return Times(mean_s=None, percentiles_s={})
    lines = summary.find_all(rf"(?P<rank>{NUMBER})% (?P<time>{TIME})$")
    percentiles_s = {line["rank"]: parse_seconds(line["time"]) for line in lines}
    return Times(parse_seconds(row["mean"]), percentiles_s, parse_seconds(row["max"]))


def _printed_length(banner: re.Match[str] | None, rate: Rate, mean_s: float | None) -> _Length:
    """Return the planned length, or else the one on which the rate and Little's law agree.

    `Reqs/sec` is a mean of short samples, and can be far off on a busy machine. So it questions a
    planned length, as after an interruption, only where Little's law does not confirm that.
    """
    if banner is None or not int(banner["connections"]):
        return _Length(None)
    busy_s = rate.requests * (mean_s or 0) / int(banner["connections"])
    planned_s = parse_seconds(banner["time"] or "")
    if planned_s:
        is_confirmed = math.isclose(planned_s, busy_s, rel_tol=_AGREEMENT)
        return _Length(planned_s, None if is_confirmed else rate)
    if rate.per_s and math.isclose(rate.requests / rate.per_s, busy_s, rel_tol=_AGREEMENT):
        return _Length(rate.requests / rate.per_s)
    return _Length(None)


def _read_json(source: Source) -> Reading:
    report = Document(source, source.json())
    statuses = {name: int(report.need("result", f"req{name}")) for name in _CLASSES}
    statuses["others"] = int(report.need("result", "others"))
    taken_s = report.need("result", "timeTakenSeconds")
    received = int(report.need("result", "bytesRead"))
    planned = (report.number("spec", "rate") or 0) * taken_s
    return client_reading(
        "bombardier",
        count_outcomes(statuses, source.terms),
        _json_times(Document(source, report.get("result", "latency"))),
        duration_s=taken_s,
        received=received,
        payload=received,
        setup=Setup(report.text("spec", "url"), int(report.need("spec", "numberOfConnections"))),
    ).with_values(sent_share=sent_share(sum(statuses.values()), planned))


def _json_times(latency: Document) -> Times:
    """Return the times, which the JSON has in microseconds."""
    percentiles_us = latency.counts("percentiles") if latency.get("percentiles") else {}
    return Times(
        mean_s=(latency.number("mean") or 0) / 1e6,
        percentiles_s={rank: us / 1e6 for rank, us in percentiles_us.items() if rank.isdecimal()},
        longest_s=(latency.number("max") or 0) / 1e6,
    )
