"""h2load --log-file: no header; start (epoch µs), status (-1 if the stream failed), µs taken."""

import re
from collections.abc import Iterator

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import Log, Table, from_latency, outcome, reduce, since_first
from analysis.readers.requests.rows import WITHOUT_HANDSHAKE
from analysis.readers.requests.table import first_row
from analysis.readers.source import Source

_KINDS = {"start": int, "status": int, "duration": int}
_ROW = re.compile(r"\d{16}(?:\.0)? (?:-1|0|\d{3})(?:\.0)? .*")
_UNSENT = (
    "h2load logs no row for a request that it could not send, so requests_failed is a lower "
    "bound; its summary has the full count"
)


def recognise(source: Source) -> bool:
    return bool(_ROW.fullmatch(" ".join(first_row(source)[2][:3])))


def read(source: Source, duration_s: float | None) -> Reading:
    return reduce(log(source), duration_s)


def log(source: Source) -> Log:
    table = Table.without_header(source, list(_KINDS), _KINDS)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in since_first(table, "start"):
            yield from_latency(source, rows, "start", "duration", 1e-6, outcome(source, rows))

    # h2load appends to its log and seldom rests, so even a short pause suggests a second run.
    remarks = (_UNSENT, WITHOUT_HANDSHAKE.format(tool="h2load"))
    return Log(source, "h2load", batches, remarks, pause_s=2)
