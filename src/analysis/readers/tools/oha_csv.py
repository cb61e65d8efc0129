"""oha --output-format csv: seconds, with `request-duration` as the response time."""

import math
from collections.abc import Iterator

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.reading import Reading
from analysis.readers.requests import CsvLog, Log, from_latency, outcome, reduce
from analysis.readers.requests.csv_header import headings
from analysis.readers.requests.log import NO_RESPONSE
from analysis.readers.source import Source

_TYPES = {"request-start": float, "request-duration": float, "status": int, "bytes": int}
_UNANSWERED = Doubt(
    "oha's CSV has no row for a request that got no response, so requests_failed is a lower "
    "bound; its JSON has the full count",
    "tool",
)


def recognise(source: Source) -> bool:
    """Return whether the header has oha's columns."""
    return bool(headings(source, ("request-start", "request-duration", "status")))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals."""
    return reduce(log(source), duration_s)


def log(source: Source) -> Log:
    """Return the requests that got a response."""
    table = CsvLog.with_header(source, _TYPES)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in table:
            yield from_latency(
                source,
                rows,
                outcome(source, rows),
                start="request-start",
                latency="request-duration",
                unit_s=1,
                carried={"status": "status", "bytes": "bytes"},
            )

    # Requests that time out leave no row, so a stall must not pass for a pause.
    return Log(source, "oha", batches, [_UNANSWERED], if_empty=NO_RESPONSE, pause_s=math.inf)
