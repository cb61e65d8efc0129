"""hey -o csv: seconds, with `offset` as the start. It has no sizes."""

import math
from collections.abc import Iterator

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.reading import Reading
from analysis.readers.requests import CsvLog, Log, from_latency, outcome, reduce
from analysis.readers.requests.csv_header import headings
from analysis.readers.requests.log import NO_RESPONSE
from analysis.readers.requests.reducer import requests_counted
from analysis.readers.source import Source

MOST_RESULTS = 1_000_000  # that hey keeps

_TYPES = {"response-time": float, "status-code": int, "offset": float}
_UNANSWERED = Doubt(
    "hey's CSV has no row for a request that got no response, so requests_failed is a lower "
    "bound; its summary has the full count",
    "tool",
)
_CAPPED = Doubt(
    f"hey keeps only its first {MOST_RESULTS:,} requests; the figures cover only those", "file"
)


def recognise(source: Source) -> bool:
    """Return whether the header has hey's columns."""
    return bool(headings(source, _TYPES))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the totals of the requests that hey kept."""
    reading = reduce(log(source), duration_s)
    if requests_counted(reading) != MOST_RESULTS:
        return reading
    if duration_s:  # the rows cover only the start of the run, so its duration would mislead
        reading = reduce(log(source), None)
    return reading.with_warnings(_CAPPED)


def log(source: Source) -> Log:
    """Return the requests that got a response."""
    table = CsvLog.with_header(source, _TYPES)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in table:
            yield from_latency(
                source,
                rows,
                outcome(source, rows, "status-code"),
                start="offset",
                latency="response-time",
                unit_s=1,
                carried={"status": "status-code"},
            )

    # Requests that time out leave no row, so a stall must not pass for a pause.
    return Log(source, "hey", batches, [_UNANSWERED], if_empty=NO_RESPONSE, pause_s=math.inf)
