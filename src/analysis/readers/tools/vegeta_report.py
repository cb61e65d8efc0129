"""`vegeta report`, as text or with `-type=json`."""

import re

from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import (
    COUNT,
    NUMBER,
    TIME,
    Document,
    Summary,
    by_outcome,
    client_reading,
    seconds,
)

_FIRST_ROW = re.compile(r"Requests\s+\[total, rate")


def recognise(source: Source) -> bool:
    """Whether the report's first row, or its first keys, are here."""
    return _is_json(source) or _FIRST_ROW.search(source.head) is not None


def read(source: Source, duration_s: float | None) -> Reading:
    """The run lasts to its last response. Every failure is inside the response times."""
    return _read_json(source) if _is_json(source) else _read_text(source)


def _is_json(source: Source) -> bool:
    return '"latencies"' in source.head and '"99th"' in source.head


def _read_text(source: Source) -> Reading:
    summary = Summary(source)
    duration_s = _duration_s(summary)
    row = summary.need(r"Latencies \[(.*?)\] (.*)", "'Latencies' row")
    times = dict(zip(row[1].split(", "), map(seconds, row[2].split(", ")), strict=False))
    received = summary.need(rf"Bytes In \[total, mean\] ({COUNT}),", "'Bytes In' row")
    codes = summary.need(r"Status Codes \[code:count\](.*)", "'Status Codes' row")
    summary.need("Error Set:", "'Error Set' line")
    return _reading(
        {code: int(count) for code, count in re.findall(rf" (\d+):({COUNT})", codes[1])},
        duration_s,
        times.get("mean"),
        {rank: time for rank, time in times.items() if re.fullmatch(NUMBER, rank)},
        int(received[1]),
    )


def _duration_s(summary: Summary) -> float | None:
    """From a minute up the total is rounded, and the rate of requests gives a finer figure."""
    sent = summary.need(rf"Requests \[total, rate.*?\] ({COUNT}), ({NUMBER})", "'Requests' row")
    row = summary.need(rf"Duration \[total, .*?\] ({TIME}), \S+, ({TIME})", "'Duration' row")
    total_s, per_s = seconds(row[1]), float(sent[2])
    if total_s and total_s >= 60 and "." not in row[1] and per_s >= 10:
        return int(sent[1]) / per_s + (seconds(row[2]) or 0)
    return total_s


def _read_json(source: Source) -> Reading:
    report = Document(source, source.json())
    return _reading(
        report.counts("status_codes"),
        (report.need("duration") + report.need("wait")) / 1e9,
        report.need("latencies", "mean") / 1e9,
        report.percentiles("latencies", unit_s=1e-9),
        int(report.need("bytes_in", "total")),
    )


def _reading(
    statuses: dict[str, int],
    duration_s: float | None,
    mean_s: float | None,
    percentiles_s: dict[str, float | None],
    received: int,
) -> Reading:
    ok, failed = by_outcome(statuses)
    return client_reading(
        "vegeta",
        ok=ok,
        failed=failed,
        mixed_in=failed,
        duration_s=duration_s,
        mean_s=mean_s,
        percentiles_s=percentiles_s,
        received=received or None,  # -max-body=0 counts nothing
        payload=received or None,
    )
