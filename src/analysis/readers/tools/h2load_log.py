"""h2load --log-file: no header; start (epoch µs), status (-1 if the stream failed), µs taken."""

import re
from collections.abc import Iterator

import polars as pl

from analysis.readers.h2load_ending import NO_ROW, ending_of
from analysis.readers.reading import Reading
from analysis.readers.requests import CsvLog, Log, from_latency, outcome, reduce, since_first
from analysis.readers.requests.csv_header import first_row
from analysis.readers.requests.log import without_handshake
from analysis.readers.source import Source

_TYPES = {"start": int, "status": int, "duration": int}
_CARRIED = {"status": "status"}
_ROW = re.compile(r"\d{16}(?:\.0)? (?:-1|0|\d{3})(?:\.0)? .*")
_PAUSE_S = 2  # h2load appends to its log and seldom rests, so a short pause suggests a second run


def recognise(source: Source) -> bool:
    """Return whether the first row starts with an epoch in µs and a status."""
    cells = first_row(source).cells[: len(_TYPES)]
    return bool(_ROW.fullmatch(" ".join(cells)))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals, and how the log ends."""
    requests = log(source)
    return reduce(requests, duration_s).with_values(ending=ending_of(requests))


def log(source: Source) -> Log:
    """Return the requests that ended. h2load gives none a timeout, so a plan's is applied here."""
    table = CsvLog.without_header(source, list(_TYPES), _TYPES)

    def batches() -> Iterator[pl.DataFrame]:
        for rows in since_first(table, "start"):
            ok = outcome(source, rows)
            if source.terms.timeout_s:
                ok &= rows["duration"].fill_null(0) <= source.terms.timeout_s * 1e6
            yield from_latency(
                source, rows, ok, start="start", latency="duration", unit_s=1e-6, carried=_CARRIED
            )

    return Log(source, "h2load", batches, [NO_ROW, without_handshake("h2load")], pause_s=_PAUSE_S)
