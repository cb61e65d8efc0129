"""oha --output-format csv: seconds, with `request-duration` as the response time."""

from collections.abc import Iterator

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import Log, Table, from_latency, outcome, reduce
from analysis.readers.requests.rows import NO_RESPONSE
from analysis.readers.requests.table import headings
from analysis.readers.source import Source

_KINDS = {"request-start": float, "request-duration": float, "status": int, "bytes": int}
_UNANSWERED = (
    "oha's CSV has no row for a request that got no response, so requests_failed is a lower "
    "bound; its JSON has the full count"
)


def recognise(source: Source) -> bool:
    return bool(headings(source, ("request-start", "request-duration", "status")))


def read(source: Source, duration_s: float | None) -> Reading:
    return reduce(log(source), duration_s)


def log(source: Source) -> Log:
    table = Table.with_header(source, _KINDS)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in table:
            ok = outcome(source, rows)
            yield from_latency(
                source, rows, "request-start", "request-duration", 1.0, ok, bytes="bytes"
            )

    return Log(source, "oha", batches, (_UNANSWERED,), if_empty=NO_RESPONSE)
