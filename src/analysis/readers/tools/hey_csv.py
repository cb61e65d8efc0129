"""hey -o csv: seconds, with `offset` as the start. It has no sizes."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import Log, Table, from_latency, outcome, reduce
from analysis.readers.requests.rows import NO_RESPONSE
from analysis.readers.requests.table import headings
from analysis.readers.source import Source

MOST_ROWS = 1_000_000

_KINDS = {"response-time": float, "status-code": int, "offset": float}
_UNANSWERED = (
    "hey's CSV has no row for a request that got no response, so requests_failed is a lower "
    "bound; its summary has the full count"
)


def recognise(source: Source) -> bool:
    return bool(headings(source, _KINDS))


def read(source: Source, duration_s: float | None) -> Reading:
    reading = reduce(log(source), duration_s)
    if reading.values["requests_ok"] + reading.values["requests_failed"] != MOST_ROWS:
        return reading
    # The rows that are kept cover only the start of the run, so its duration would mislead.
    reading = reduce(log(source), None) if duration_s else reading
    capped = f"hey keeps only its first {MOST_ROWS:,} requests; the figures cover only those"
    return replace(reading, warnings=(*reading.warnings, capped))


def log(source: Source) -> Log:
    table = Table.with_header(source, _KINDS)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in table:
            ok = outcome(source, rows, "status-code")
            yield from_latency(source, rows, "offset", "response-time", 1, ok, status="status-code")

    return Log(source, "hey", batches, (_UNANSWERED,), if_empty=NO_RESPONSE)
