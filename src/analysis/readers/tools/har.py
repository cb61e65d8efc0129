"""HTTP Archives, as browsers and Browsertime save them. Times are in ms; -1 means unknown."""

import re
from collections.abc import Collection, Iterator

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.json_values import member, seconds_from_ms
from analysis.readers.loads import Load, summarize_loads
from analysis.readers.reading import Reading
from analysis.readers.requests import Log, from_latency, outcome, reduce, since_first
from analysis.readers.source import Source
from analysis.readers.tools.har_entries import Archive
from analysis.readers.tools.har_pages import page_loads

_START = re.compile(r'\s*+\{\s*+"log"\s*+:\s*+\{')
_CARRIED = {"status": "status", "bytes": "size", "protocol": "httpVersion", "name": "url"}
_BROWSER_RATES = Doubt(
    "a HAR records a browser loading pages: its times include queueing and its bytes headers, "
    "and its rates are not the server's capacity",
    "rates.browser",
)
_NO_QUEUEING = Doubt(
    "Playwright leaves queueing out of a request's time, so the last byte may have come later",
    "tool",
)


def recognise(source: Source) -> bool:
    """Return whether the file starts as a HAR, and has one of its keys."""
    keys = ('"entries"', '"pages"', '"creator"')
    return bool(_START.match(source.head)) and any(key in source.head for key in keys)


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the totals of the requests, each page's load time, and the medians of the loads."""
    archive = Archive(source)
    reading = reduce(_log(archive), duration_s)
    on_load_s = [seconds_from_ms(member(page, "pageTimings", "onLoad")) for page in archive.pages]
    page_load_s = [time_s for time_s in on_load_s if time_s]
    if archive.creator == "Playwright" and not archive.comment:
        reading = reading.with_warnings(_NO_QUEUEING)
    unloaded = len(archive.pages) - len(page_load_s)
    if unloaded and archive.creator != "nghttp":  # which draws no page
        text = f"{unloaded} of {len(archive.pages)} pages have no load time and are left out of it"
        reading = reading.with_warnings(Doubt(text, "file"))
    load_values = summarize_loads(page_loads(archive, hosts=()))
    return reading.with_values(page_load_s=page_load_s or None, **load_values)


def loads(source: Source, hosts: Collection[str]) -> list[Load]:
    """Return the page loads. Replies of `hosts`, or else of the page's own, set `last_byte_s`."""
    return page_loads(Archive(source), hosts)


def log(source: Source) -> Log:
    """Return the requests that went over the network."""
    return _log(Archive(source))


def _log(archive: Archive) -> Log:
    def batches() -> Iterator[pl.DataFrame]:
        for rows in since_first(archive.sent, "startedDateTime"):
            in_us = rows.with_columns(rows["time"] * 1e3)
            yield from_latency(
                archive.source,
                in_us,
                outcome(archive.source, rows, error="error"),
                start="startedDateTime",
                latency="time",
                unit_s=1e-6,
                carried=_CARRIED,
            )

    return Log(
        archive.source, "har", batches, [_BROWSER_RATES], if_empty="the HAR holds no requests"
    )
