"""The project's client CSV."""

from collections.abc import Iterator

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import CsvLog, Log, outcome, reduce, reject
from analysis.readers.requests.csv_header import headings
from analysis.readers.source import Source

_TYPES = {
    "start_s": float,
    "end_s": float,
    "status": int,
    "expected_status": int,
    "bytes": int,
    "connection": object,
    "protocol": str,
    "error": str,
}
_OUR_HEADINGS = {*_TYPES, "connected_s", "first_byte_s", ""}


def recognise(source: Source) -> bool:
    """Return whether the header has our columns."""
    names = set(headings(source, ("start_s", "end_s", "status")))
    # A table with columns of its own and no `error` may mark failures in one of them.
    return bool(names) and ("error" in names or names <= _OUR_HEADINGS)


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals."""
    return reduce(log(source), duration_s)


def log(source: Source) -> Log:
    """Return the requests, and the connections that were held idle."""
    table = CsvLog.with_header(source, _TYPES)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in table:
            latency_s = (rows["end_s"] - rows["start_s"]).alias("latency_s")
            ok = outcome(source, rows, error="error")
            if ok.has_nulls() and "bytes" in rows.columns:
                cause = "the row has bytes but no status and no error"
                reject(source, rows, ok.is_null() & (rows["bytes"] > 0), cause)
            yield rows.hstack([latency_s, ok])

    return Log(source, "httpstudy", batches, from_zero=True)
