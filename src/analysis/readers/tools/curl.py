"""curl -w: `%{json}`, or values labelled with curl's own names, such as `time_total: 0.01`."""

import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from analysis.readers.loads import NO_CLOCK, Load, medians
from analysis.readers.reading import Reading
from analysis.readers.requests import Log, outcome, reduce, reject
from analysis.readers.requests.records import batched, objects, starts_with_object
from analysis.readers.requests.rows import require
from analysis.readers.source import Source
from analysis.readers.tools.curl_loads import REDIRECTS, TIMERS, transfer_loads

_KINDS = {
    "time_total": str,
    "http_code": int,
    "size_download": int,
    "http_version": str,
    "exitcode": int,
    "num_connects": int,
    "time_starttransfer": str,
}
_CARRIED = {"bytes": "size_download", "connections": "num_connects", "status": "http_code"}
_CARRIED |= {"name": "url_effective", "start_s": "start_s"}
_MOST_LOADS = 10_000  # a longer file is a load test, and is not read a second time
_LABELLED = re.compile(
    rf"\b({'|'.join([*_KINDS, *TIMERS, *REDIRECTS])}|response_code)[ \t]{{0,40}}[:=][ \t]{{0,40}}"
    r"((?>(?:[^\s,;|]|,(?=\d))*))( ms\b)?",
    re.IGNORECASE,
)
_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"?')
_BEFORE_ERROR = re.compile(r"(?=curl: \(\d)")


def recognise(source: Source) -> bool:
    if "time_total" not in source.head.lower():
        return False
    if _is_json(source):
        return True
    # Without -o, a reply in JSON may stand above the labels.
    head = _STRING.sub("", source.head) if starts_with_object(source) else source.head
    return any(found[1].lower() == "time_total" for found in _LABELLED.finditer(head))


def read(source: Source, duration_s: float | None) -> Reading:
    reading = reduce(log(source), duration_s)
    values = reading.values
    if values["requests_ok"] + values["requests_failed"] <= _MOST_LOADS:
        values = values | medians(loads(source, ()))
    no_clock = () if duration_s or '"start_s"' in source.head else (NO_CLOCK,)
    return replace(reading, values=values, warnings=(*reading.warnings, *no_clock))


def loads(source: Source, hosts: Collection[str]) -> list[Load]:
    checked = (row for rows in log(source) for row in rows.iter_rows(named=True))
    pairs = zip(_transfers(source), checked, strict=True)
    return transfer_loads([transfer | row for (_, transfer), row in pairs])


def _transfers(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    if not _is_json(source):
        return _labelled(source)
    return (found for found in objects(source, _mend) if found[1].keys() & _KINDS)  # not a reply


def log(source: Source) -> Log:
    def batches() -> Iterator[pl.DataFrame]:
        kinds = _KINDS | source.extras("url_effective", "start_s")
        rows = ((line, *_values(transfer, kinds)) for line, transfer in _transfers(source))
        return (_requests(source, batch) for batch in batched(source, rows, kinds))

    warnings: tuple[str, ...] = ()
    if not _has_status(source):
        warnings = ("the file has no http_code, so error responses count as successes",)
    elif "exitcode" not in source.head.lower():
        warnings = ("the file has no exitcode, so a transfer that broke off counts as a success",)
    return Log(source, "curl", batches, warnings=warnings)


def _is_json(source: Source) -> bool:
    return starts_with_object(source, "time_total")


def _has_status(source: Source) -> bool:
    return "http_code" in source.head.lower() or "response_code" in source.head.lower()


def _mend(text: str) -> str:
    """Some versions write a missing status as `000`, which is not JSON."""
    return text.replace('":000,', '":0,').replace('":000}', '":0}')


def _labelled(source: Source) -> Iterator[tuple[int, dict[str, Any]]]:
    """A label that comes again starts the next transfer. curl's error stands above its labels."""
    first_line, text, labels, failing = 0, "", set[str](), False
    previous: dict[str, Any] = {}
    transfer: dict[str, Any] = {}
    for line, text in source.lines():
        for part in _BEFORE_ERROR.split(text):
            failing = (failing or bool(_BEFORE_ERROR.match(part))) and "Will retry" not in part
            for label, value, other_unit in _LABELLED.findall(part):
                label = label.lower()
                if label in transfer:
                    labels = labels or set(transfer)
                    _check_labels(source, first_line, transfer, labels)
                    yield first_line, transfer
                    previous, transfer = transfer, {}
                if not transfer:
                    first_line, transfer, failing = line, {"erred": failing}, False
                transfer[label] = value + other_unit
    _check_labels(source, first_line, transfer, labels)
    if source.unfinished_line and transfer and _looks_cut(text, transfer, previous):
        cause = "the last line has no line end and its last value looks cut"
        raise source.error(f"{cause}; if it is whole, add a line end", source.unfinished_line)
    yield first_line, transfer


def _looks_cut(text: str, transfer: dict[str, Any], previous: dict[str, Any]) -> bool:
    label, value = [*transfer.items()][-1]
    return text.endswith(value) and len(value) < len(previous.get(label, ""))


def _check_labels(source: Source, line: int, transfer: dict[str, Any], labels: set[str]) -> None:
    if missing := sorted(labels - set(transfer)):
        raise source.error(f"the transfer has no {missing[0]}: it is cut or damaged", line)


def _values(transfer: dict[str, Any], names: Collection[str]) -> Iterator[Any]:
    transfer.setdefault("http_code", transfer.get("response_code"))
    transfer.setdefault("exitcode", int(transfer.get("erred") is True))
    return map(transfer.get, names)


def _requests(source: Source, rows: pl.DataFrame) -> pl.DataFrame:
    require(source, rows, "time_total", *["http_code"] * _has_status(source))
    version = rows["http_version"].replace({"0": None, "1": "1.0"})  # curl writes 1.0 as 1
    answered = rows["time_starttransfer"].str.contains("[1-9]").fill_null(True)
    return rows.select(
        "line",
        ok=outcome(source, rows, "http_code").fill_null(answered)
        & (rows["exitcode"].fill_null(0) == 0),
        latency_s=_seconds(source, rows),
        protocol="HTTP/" + version,
        **{
            ours: rows[theirs]
            for ours, theirs in _CARRIED.items()
            if theirs in rows.columns and rows[theirs].count()
        },
    )


def _seconds(source: Source, rows: pl.DataFrame) -> pl.Series:
    """curl always writes decimals, but for 7.74.0, whose times are whole microseconds."""
    text = rows["time_total"].str.strip_suffix("s").str.replace(",", ".", literal=True)
    total = text.cast(pl.Float64, strict=False)
    cause = "time_total should be a number of seconds"
    reject(source, rows, ~total.is_finite().fill_null(False), cause, show="time_total")
    if _is_json(source):
        in_us = "libcurl/7.74.0" in source.head and text.str.contains(r"^\d+$").all()
        return total / 1e6 if in_us else total
    decimals = text.str.extract(r"\.(\d*)$").str.len_bytes().fill_null(0)
    cause = "time_total has other decimals than above: it is cut, or another curl wrote it"
    reject(source, rows, decimals != decimals[0], cause)
    return total if decimals[0] else total / 1e6
