"""vegeta encode, to CSV (no header) or to JSON lines. Times are in nanoseconds."""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from analysis.readers.reading import Reading
from analysis.readers.requests import Log, Table, from_latency, outcome, reduce, since_first
from analysis.readers.requests.cells import epoch_us
from analysis.readers.requests.records import batched, objects, starts_with_object
from analysis.readers.requests.table import first_row
from analysis.readers.source import Source

_NAMES: tuple[str, ...] = ("timestamp", "code", "latency", "bytes_out", "bytes_in", "error")
_NAMES += ("body", "attack", "seq", "method", "url")
_KINDS = {"timestamp": int, "code": int, "latency": int, "bytes_in": int, "error": str}
_ROW = re.compile(r"\d{19} (?:0|\d{3}) \d+ \d+ \d+")


def recognise(source: Source) -> bool:
    return _is_json(source) or bool(_ROW.fullmatch(" ".join(first_row(source)[2][:5])))


def read(source: Source, duration_s: float | None) -> Reading:
    reading = reduce(log(source), duration_s)
    if reading.values["requests_ok"] and not reading.values["bytes"]:  # -max-body=0 counts nothing
        reading.values.update(bytes=None, bytes_ok=None)
    return reading


def log(source: Source) -> Log:
    def batches() -> Iterator[pl.DataFrame]:
        for rows in since_first(_results(source), "timestamp"):
            ok = outcome(source, rows, "code", "error")
            more = {"bytes": "bytes_in", "status": "code", "name": "url"}
            yield from_latency(source, rows, "timestamp", "latency", 1e-9, ok, **more)

    return Log(source, "vegeta", batches)


def _is_json(source: Source) -> bool:
    return starts_with_object(source, "code", "timestamp", "latency", "bytes_in")


def _results(source: Source) -> Iterable[pl.DataFrame]:
    kinds = _KINDS | source.extras("url")
    if not _is_json(source):
        return Table.without_header(source, _NAMES, kinds)
    results = ((line, *map(result.get, kinds)) for line, result in objects(source))
    return (
        rows.with_columns(epoch_us(source, rows, "timestamp") * 1000)
        for rows in batched(source, results, kinds | {"timestamp": str})
    )
