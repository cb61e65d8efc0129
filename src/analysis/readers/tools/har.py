"""HTTP Archives, as browsers and Browsertime save them. Times are in ms; -1 means unknown."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from analysis.errors import DataError
from analysis.readers.reading import Reading
from analysis.readers.requests import Log, from_latency, outcome, reduce, since_first
from analysis.readers.requests.cells import epoch_us
from analysis.readers.requests.records import batched, member
from analysis.readers.source import Source

_START = re.compile(r'\s*+\{\s*+"log"\s*+:\s*+\{')
_KINDS = {
    "startedDateTime": str,
    "time": float,
    "status": int,
    "error": str,
    "size": int,
    "httpVersion": str,
}
_PHASES = ("blocked", "dns", "connect", "send", "wait", "receive")  # ssl lies inside connect
_BROWSER = (
    "a HAR records a browser loading pages: its times include queueing and its bytes headers, "
    "and its rates are not the server's capacity"
)


def recognise(source: Source) -> bool:
    keys = ('"entries"', '"pages"', '"creator"')
    return bool(_START.match(source.head)) and any(key in source.head for key in keys)


def read(source: Source, duration_s: float | None) -> Reading:
    archive = source.json()
    try:
        reading = reduce(_log(source, archive), duration_s)
    except DataError as error:
        if error.line is None:
            raise
        raise source.error(f"entry {error.line}: {error.cause}") from None
    pages = member(archive, "log", "pages")
    pages = pages if isinstance(pages, list) else []
    loads = [_amount(member(page, "pageTimings", "onLoad")) for page in pages]
    page_load_s = [load / 1e3 for load in loads if load]
    warnings = reading.warnings
    if unloaded := len(pages) - len(page_load_s):
        warnings += (f"{unloaded} of {len(pages)} pages have no load time and are left out of it",)
    values = reading.values | {"page_load_s": page_load_s or None}
    return replace(reading, values=values, warnings=warnings)


def log(source: Source) -> Log:
    """`line` holds the entry's number, since a HAR is often one line."""
    return _log(source, source.json())


def _log(source: Source, archive: Any) -> Log:
    entries = member(archive, "log", "entries")
    if not isinstance(entries, list):
        raise source.error("the HAR has no list of entries")
    sent = [(number, entry) for number, entry in enumerate(entries, 1) if _was_sent(entry)]

    def batches() -> Iterator[pl.DataFrame]:
        cells = batched(source, ((number, *_values(entry)) for number, entry in sent), _KINDS)
        timed = (rows.with_columns(epoch_us(source, rows, "startedDateTime")) for rows in cells)
        for rows in since_first(timed, "startedDateTime"):
            rows = rows.with_columns(rows["time"] * 1e3)
            ok = outcome(source, rows, error="error")
            more = {"bytes": "size", "protocol": "httpVersion"}
            yield from_latency(source, rows, "startedDateTime", "time", 1e-6, ok, **more)

    warnings = [_BROWSER]
    if len(sent) < len(entries):
        local = len(entries) - len(sent)
        warnings.append(f"{local} entries came from the cache or the page itself and are left out")
    return Log(source, "har", batches, tuple(warnings), if_empty="the HAR holds no requests")


def _was_sent(entry: Any) -> bool:
    inline = str(member(entry, "request", "url")).startswith(("data:", "blob:"))
    return not (inline or member(entry, "_fromCache") in ("memory", "disk"))


def _values(entry: Any) -> tuple[Any, ...]:
    response, time = member(entry, "response"), member(entry, "time")
    if time is None or time == -1:
        phases = [_amount(member(entry, "timings", phase)) for phase in _PHASES]
        known = [phase for phase in phases if phase is not None]
        unanswered = member(response, "status") in (0, -1)
        time = sum(known) if known or unanswered else None
    version = member(response, "httpVersion")
    return (
        member(entry, "startedDateTime"),
        time,
        member(response, "status"),
        member(response, "_error"),
        _size(response),
        None if version == "unknown" else version,
    )


def _size(response: Any) -> int | None:
    """Bytes on the wire. `content.size` is the size after decompression, so it is no use."""
    wire, body, headers = (
        _amount(member(response, key)) for key in ("_transferSize", "bodySize", "headersSize")
    )
    if wire is not None:
        return round(wire)
    return None if body is None else round(body + (headers or 0))


def _amount(value: Any) -> float | None:
    known = type(value) in (int, float) and 0 <= value < 1e18
    return float(value) if known else None
