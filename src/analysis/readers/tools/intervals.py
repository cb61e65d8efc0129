"""The project's interval log: counts by interval, outcome and latency, for very fast runs."""

from collections.abc import Iterator

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import Log, Table, outcome, reduce, reject
from analysis.readers.requests.rows import require
from analysis.readers.requests.table import headings
from analysis.readers.source import Source

_KINDS = {
    **dict.fromkeys(("interval_start_s", "interval_end_s", "latency_s"), float),
    **dict.fromkeys(("requests", "connections", "bytes", "status", "expected_status"), int),
    **dict.fromkeys(("protocol", "error"), str),
}
_REQUIRED = ("interval_start_s", "interval_end_s", "latency_s", "requests", "status")


def recognise(source: Source) -> bool:
    return bool(headings(source, _REQUIRED))


def read(source: Source, duration_s: float | None) -> Reading:
    return reduce(log(source, duration_s), duration_s)


def log(source: Source, duration_s: float | None = None) -> Log:
    table = Table.with_header(source, _KINDS)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in table:
            require(source, rows, "interval_start_s", "interval_end_s", "requests")
            rows = rows.rename({"interval_start_s": "start_s", "interval_end_s": "end_s"})
            start, end = rows["start_s"], rows["end_s"]
            reject(source, rows, end <= start, "the interval does not end after it starts")
            if duration_s:
                split = (start < duration_s - 1e-6) & (end > duration_s + 1e-6)
                cause = f"duration_s is {duration_s:g}, which falls inside this interval"
                reject(source, rows, split, f"{cause}; give the duration that was recorded")
                end = end.set((end - duration_s).abs() <= 1e-6, duration_s)
            yield rows.with_columns(end, outcome(source, rows, error="error")).filter(end > 0)

    return Log(source, "httpstudy", batches, from_zero=True)
