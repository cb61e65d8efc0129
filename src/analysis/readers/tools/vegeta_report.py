"""`vegeta report`, as text or with `-type=json`."""

import re

from analysis.readers.json_values import Document
from analysis.readers.plausibility import Rate, Times
from analysis.readers.printed import COUNT, NUMBER, TIME, Summary, parse_seconds
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import client_reading, count_outcomes
from analysis.readers.terms import Terms

_FIRST_ROW = re.compile(r"Requests\s+\[total, rate")
_REQUESTS = rf"Requests \[total, rate.*?\] (?P<total>{COUNT}), (?P<per_s>{NUMBER})"
_DURATION = rf"Duration \[total, .*?\] (?P<total>{TIME}), \S+, (?P<wait>{TIME})"
_LEAST_PRECISE_RATE = 10  # a second; with two decimals, it then has four digits


def recognise(source: Source) -> bool:
    """Return whether the report's first row, or its first keys, are here."""
    return _is_json(source) or _FIRST_ROW.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the totals up to the last response. Every failure is inside the response times."""
    return _read_json(source) if _is_json(source) else _read_text(source)


def _is_json(source: Source) -> bool:
    return '"latencies"' in source.head and '"99th"' in source.head


def _read_text(source: Source) -> Reading:
    summary = Summary(source)
    duration_s = _duration_s(summary)
    times_s = _latencies_s(summary)
    received = summary.need(rf"Bytes In \[total, mean\] ({COUNT}),", "'Bytes In' row")
    codes = summary.need(r"Status Codes \[code:count\](.*)", "'Status Codes' row")
    summary.need("Error Set:", "'Error Set' line")
    percentiles_s = {name: times_s[name] for name in times_s if re.fullmatch(NUMBER, name)}
    throughput = summary.text_or_none(rf"Requests \[total, rate, throughput\] .*, ({NUMBER})$")
    return _reading(
        source.terms,
        statuses={code: int(count) for code, count in re.findall(rf" (\d+):({COUNT})", codes[1])},
        duration_s=duration_s,
        throughput=float(throughput or 0),
        times=Times(times_s.get("mean"), percentiles_s, times_s.get("max")),
        received=int(received[1]),
    )


def _duration_s(summary: Summary) -> float | None:
    """Return the run's length. From a minute up it is rounded, and the rate gives it finer."""
    requests = summary.need(_REQUESTS, "'Requests' row")
    duration = summary.need(_DURATION, "'Duration' row")
    total_s = parse_seconds(duration["total"])
    per_s = float(requests["per_s"])
    is_rounded = total_s and total_s >= 60 and "." not in duration["total"]
    if is_rounded and per_s >= _LEAST_PRECISE_RATE:
        attack_s = int(requests["total"]) / per_s
        return attack_s + (parse_seconds(duration["wait"]) or 0)
    return total_s


def _latencies_s(summary: Summary) -> dict[str, float | None]:
    """Return the times by their names, such as `mean` and `99`."""
    names, times = summary.need(r"Latencies \[(.*?)\] (.*)", "'Latencies' row").groups()
    pairs = zip(names.split(", "), times.split(", "), strict=False)
    return {name: parse_seconds(time) for name, time in pairs}


def _read_json(source: Source) -> Reading:
    report = Document(source, source.json())
    return _reading(
        source.terms,
        statuses=report.counts("status_codes"),
        duration_s=(report.need("duration") + report.need("wait")) / 1e9,
        throughput=report.number("throughput") or 0,
        times=Times(
            mean_s=report.need("latencies", "mean") / 1e9,
            percentiles_s=report.percentiles("latencies", unit_s=1e-9),
            longest_s=(report.number("latencies", "max") or 0) / 1e9,
        ),
        received=int(report.need("bytes_in", "total")),
    )


def _reading(
    terms: Terms,
    *,
    statuses: dict[str, int],
    duration_s: float | None,
    throughput: float,
    times: Times,
    received: int,
) -> Reading:
    """Return the reading. `throughput` is vegeta's rate of successes, or 0 if it gives none."""
    outcomes = count_outcomes(statuses, terms)
    own_successes = count_outcomes(statuses, Terms()).ok
    return client_reading(
        "vegeta",
        outcomes,
        times,
        duration_s=duration_s,
        rate=Rate(throughput, own_successes) if throughput else None,
        received=received or None,  # -max-body=0 counts nothing
        payload=received or None,
    )
