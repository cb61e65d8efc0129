"""curl -w: `%{json}`, or values labelled with curl's own names, such as `time_total: 0.01`."""

import re
from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.loads import Load, summarize_loads
from analysis.readers.reading import Reading
from analysis.readers.requests import Log, outcome, reduce, reject, require
from analysis.readers.requests.json_lines import objects, starts_with_object, typed_batches
from analysis.readers.requests.reducer import requests_counted
from analysis.readers.source import Source
from analysis.readers.tools.curl_labels import Transfer, has_time_total, labelled_transfers
from analysis.readers.tools.curl_loads import transfer_loads

_TYPES = {
    "time_total": str,
    "http_code": int,
    "size_download": int,
    "http_version": str,
    "exitcode": int,
    "num_connects": int,
    "time_starttransfer": str,
}
_CARRIED = {
    "bytes": "size_download",
    "connections": "num_connects",
    "status": "http_code",
    "name": "url_effective",
    "start_s": "start_s",
}
_MOST_LOADS = 10_000  # a longer file is a load test, and is not read a second time
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')

_NO_CLOCK = Doubt(
    "curl records no start times, so there are no rates unless duration_s is given", "rates"
)
_NO_STATUS = Doubt("the file has no http_code, so error responses count as successes", "file")
_NO_EXIT_CODE = Doubt(
    "the file has no exitcode, so a transfer that broke off counts as a success", "file"
)


def recognise(source: Source) -> bool:
    """Return whether the file has `time_total`, as a key or as a label."""
    if "time_total" not in source.head.lower():
        return False
    if _is_json(source):
        return True
    if starts_with_object(source):  # without -o, a reply in JSON may stand above the labels
        return has_time_total(_JSON_STRING.sub("", source.head))
    return has_time_total(source.head)


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the totals of the transfers, and the medians of the loads among them."""
    reading = reduce(log(source), duration_s)
    if requests_counted(reading) <= _MOST_LOADS:
        reading = reading.with_values(**summarize_loads(loads(source, hosts=())))
    if not duration_s and '"start_s"' not in source.head:
        reading = reading.with_warnings(_NO_CLOCK)
    return reading


def loads(source: Source, hosts: Collection[str]) -> list[Load]:
    """Return the loads that succeeded."""
    requests = (request for rows in log(source) for request in rows.iter_rows(named=True))
    transfers = (transfer for _, transfer in _transfers(source))
    pairs = zip(transfers, requests, strict=True)
    return transfer_loads([transfer | request for transfer, request in pairs])


def log(source: Source) -> Log:
    """Return a request for each transfer."""
    types = _TYPES | source.extra_columns("url_effective", "start_s")

    def batches() -> Iterator[pl.DataFrame]:
        for rows in typed_batches(source, _rows(source, types), types):
            yield _requests(source, rows)

    warnings = []
    if not _has_status(source):
        warnings.append(_NO_STATUS)
    elif "exitcode" not in source.head.lower():
        warnings.append(_NO_EXIT_CODE)
    return Log(source, "curl", batches, warnings)


def _is_json(source: Source) -> bool:
    return starts_with_object(source, "time_total")


def _has_status(source: Source) -> bool:
    head = source.head.lower()
    return "http_code" in head or "response_code" in head


def _transfers(source: Source) -> Iterator[tuple[int, Transfer]]:
    """Yield each transfer's line and values."""
    if not _is_json(source):
        yield from labelled_transfers(source)
        return
    for line, content in objects(source, mend=_without_leading_zeros):
        if any(name in content for name in _TYPES):  # or else it is a reply
            yield line, content


def _without_leading_zeros(text: str) -> str:
    """Return valid JSON. Some versions write a missing status as `000`."""
    return text.replace('":000,', '":0,').replace('":000}', '":0}')


def _rows(source: Source, names: Collection[str]) -> Iterator[tuple[Any, ...]]:
    """Yield each transfer's line, and then its value for each of `names`."""
    for line, transfer in _transfers(source):
        transfer.setdefault("http_code", transfer.get("response_code"))
        transfer.setdefault("exitcode", 1 if transfer.get("erred") is True else 0)
        yield line, *map(transfer.get, names)


def _requests(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    require(source, rows, "time_total")
    if _has_status(source):
        require(source, rows, "http_code")
    got_first_byte = rows["time_starttransfer"].str.contains("[1-9]").fill_null(True)
    answered_well = outcome(source, rows, "http_code").fill_null(got_first_byte)
    finished = rows["exitcode"].fill_null(0) == 0
    version = rows["http_version"].replace({"0": None, "1": "1.0"})  # curl writes 1.0 as 1
    carried = {
        ours: rows[theirs]
        for ours, theirs in _CARRIED.items()
        if theirs in rows.columns and rows[theirs].count()
    }
    return rows.select(
        "line",
        ok=answered_well & finished,
        latency_s=_total_s(source, rows),
        protocol="HTTP/" + version,
        **carried,
    )


def _total_s(source: Source, rows: pl.DataFrame) -> pl.Series:
    """Return `time_total` in seconds. It has decimals, but in 7.74.0 is whole microseconds."""
    text = rows["time_total"].str.strip_suffix("s").str.replace(",", ".", literal=True)
    total = text.cast(pl.Float64, strict=False)
    cause = "time_total should be a number of seconds"
    reject(source, rows, ~total.is_finite().fill_null(False), cause, show="time_total")
    if _is_json(source):
        in_us = "libcurl/7.74.0" in source.head and text.str.contains(r"^\d+$").all()
    else:
        decimals = text.str.extract(r"\.(\d*)$").str.len_bytes().fill_null(0)
        cause = "time_total has other decimals than above: it is cut, or another curl wrote it"
        reject(source, rows, decimals != decimals[0], cause)
        in_us = decimals[0] == 0
    return total / 1e6 if in_us else total
