"""The project's interval log: counts by interval, outcome and latency, for very fast runs."""

from collections.abc import Iterator

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import CsvLog, Log, outcome, reduce, reject, require
from analysis.readers.requests.csv_header import headings
from analysis.readers.source import Source

_TYPES = {
    "interval_start_s": float,
    "interval_end_s": float,
    "latency_s": float,
    "requests": int,
    "connections": int,
    "bytes": int,
    "status": int,
    "expected_status": int,
    "protocol": str,
    "error": str,
}
_REQUIRED = ("interval_start_s", "interval_end_s", "latency_s", "requests", "status")
_ROUNDING_S = 1e-6


def recognise(source: Source) -> bool:
    """Return whether the header has the interval log's columns."""
    return bool(headings(source, _REQUIRED))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals."""
    return reduce(log(source, duration_s), duration_s)


def log(source: Source, duration_s: float | None = None) -> Log:
    """Return the intervals that follow the warm-up. `duration_s` must not cut one in two."""
    table = CsvLog.with_header(source, _TYPES)

    def batches() -> Iterator[pl.DataFrame]:
        for logged in table:
            require(source, logged, "interval_start_s", "interval_end_s", "requests")
            rows = logged.rename({"interval_start_s": "start_s", "interval_end_s": "end_s"})
            backwards = rows["end_s"] <= rows["start_s"]
            reject(source, rows, backwards, "the interval does not end after it starts")
            if duration_s:
                rows = _aligned_with_duration(source, rows, duration_s)
            ok = outcome(source, rows, error="error")
            yield rows.with_columns(ok).filter(rows["end_s"] > 0)

    return Log(source, "httpstudy", batches, from_zero=True)


def _aligned_with_duration(source: Source, rows: pl.DataFrame, duration_s: float) -> pl.DataFrame:
    """Return the rows, with an end that is `duration_s` but for rounding set to just that."""
    start, end = rows["start_s"], rows["end_s"]
    cut_in_two = (start < duration_s - _ROUNDING_S) & (end > duration_s + _ROUNDING_S)
    cause = f"duration_s is {duration_s:g}, which falls inside this interval"
    reject(source, rows, cut_in_two, f"{cause}; give the duration that was recorded")
    is_last = (end - duration_s).abs() <= _ROUNDING_S
    return rows.with_columns(end.set(is_last, duration_s))
