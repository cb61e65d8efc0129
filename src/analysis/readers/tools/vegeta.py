"""vegeta encode, to CSV (no header) or to JSON lines. Times are in nanoseconds."""

import re
from collections.abc import Iterator

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import CsvLog, Log, from_latency, outcome, reduce, since_first
from analysis.readers.requests.conversion import epoch_us
from analysis.readers.requests.csv_header import first_row
from analysis.readers.requests.json_lines import objects, starts_with_object, typed_batches
from analysis.readers.source import Source

_NUMBER_COLUMNS = ("timestamp", "code", "latency", "bytes_out", "bytes_in")
_CSV_COLUMNS = (*_NUMBER_COLUMNS, "error", "body", "attack", "seq", "method", "url")
_TYPES = {"timestamp": int, "code": int, "latency": int, "bytes_in": int, "error": str}
_PAUSE_S = 5
_NUMBERS = re.compile(r"\d{19} (?:0|\d{3}) \d+ \d+ \d+")


def recognise(source: Source) -> bool:
    """Return whether the file has vegeta's keys, or starts with its row of numbers."""
    if _is_json(source):
        return True
    cells = first_row(source).cells[: len(_NUMBER_COLUMNS)]
    return bool(_NUMBERS.fullmatch(" ".join(cells)))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals."""
    reading = reduce(log(source), duration_s)
    if reading.values["requests_ok"] and not reading.values["bytes"]:  # -max-body=0 counts nothing
        return reading.with_values(bytes=None, bytes_ok=None)
    return reading


def log(source: Source) -> Log:
    """Return a request for each result. Each attack that has a name is a test of its own."""

    def batches() -> Iterator[pl.DataFrame]:
        for rows in since_first(_results(source), "timestamp"):
            requests = from_latency(
                source,
                rows,
                outcome(source, rows, status="code", error="error"),
                start="timestamp",
                latency="latency",
                unit_s=1e-9,
                carried={"status": "code", "bytes": "bytes_in", "name": "url"},
            )
            named = rows["attack"].fill_null("") if "attack" in rows.columns else pl.lit("")
            yield requests.with_columns(test=named)

    return Log(source, "vegeta", batches, pause_s=_PAUSE_S, has_every_request=True)


def _is_json(source: Source) -> bool:
    return starts_with_object(source, "code", "timestamp", "latency", "bytes_in")


def _results(source: Source) -> Iterator[pl.DataFrame]:
    """Yield the results, with `timestamp` in ns since 1970."""
    types = _TYPES | {"attack": str} | source.extra_columns("url")
    if not _is_json(source):
        yield from CsvLog.without_header(source, _CSV_COLUMNS, types)
        return
    results = ((line, *map(result.get, types)) for line, result in objects(source))
    for rows in typed_batches(source, results, types | {"timestamp": str}):
        yield rows.with_columns(epoch_us(source, rows, "timestamp") * 1000)
