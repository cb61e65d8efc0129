"""JMeter's results file (JTL) as CSV or XML. The response time is `elapsed`, not `Latency`."""

import re
from collections.abc import Collection, Iterable, Iterator
from typing import Any
from xml.parsers import expat

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.ramps.tally import reduce_with_climb
from analysis.readers.reading import Reading
from analysis.readers.requests import (
    CsvLog,
    Log,
    from_latency,
    reject,
    require,
    since_first,
)
from analysis.readers.requests.conversion import epoch_us, typed
from analysis.readers.requests.csv_header import first_row, headings
from analysis.readers.requests.json_lines import typed_batches
from analysis.readers.source import MAX_JSON_DEPTH, Source
from analysis.readers.tools.jmeter_samples import TRANSACTION, RequestFilter

# The first columns of a file that has no header.
_UP_TO_SUCCESS = (
    "timestamp",
    "elapsed",
    "label",
    "responsecode",
    "responsemessage",
    "threadname",
    "datatype",
    "success",
)
_REQUIRED = {"timestamp": str, "elapsed": int, "success": str}
_TYPES = {
    **_REQUIRED,
    "bytes": int,
    "label": str,
    "responsecode": str,
    "responsemessage": str,
    "threadname": str,
    "sentbytes": int,
    "latency": int,
    "idletime": int,
    "samplecount": int,
    "url": str,
    "allthreads": str,
}
_XML_ATTRIBUTES = {
    "timestamp": "ts",
    "elapsed": "t",
    "success": "s",
    "bytes": "by",
    "label": "lb",
    "responsemessage": "rm",
    "threadname": "tn",
    "sentbytes": "sby",
    "latency": "lt",
    "idletime": "it",
    "samplecount": "sc",
    "url": "url",
    "responsecode": "rc",
    "allthreads": "na",
}
_CARRIED = {"status": "responsecode", "bytes": "bytes", "name": "label"}
_XML = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+){0,2}<testResults")  # no DOCTYPE, so no entities
_EARLIEST_MS, _LATEST_MS = 10**11, 10**13  # the years 1973 and 2286
_ROUNDING_MS = 2
_PAUSE_S = 5  # JMeter appends to its log, and takes about this long to start again

_HEADERS = Doubt("JMeter's bytes include headers, so its goodput is above the body's", "tool")


def recognise(source: Source) -> bool:
    """Return whether this is JMeter's XML, or its CSV with or without a header."""
    return _is_xml(source) or _is_headerless(source) or bool(headings(source, _REQUIRED))


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the run's totals."""
    return reduce_with_climb(log(source), duration_s)


def log(source: Source) -> Log:
    """Return the samples that are requests, with JMeter's own verdict on each."""

    def batches() -> Iterator[pl.DataFrame]:
        request_filter = RequestFilter(source, _TYPES)
        stamped_at_end = None
        for samples in since_first(_stamped_samples(source), "timestamp"):
            rows = request_filter.requests(samples)
            if not rows.height:
                continue
            if stamped_at_end is None:
                stamped_at_end = _is_stamped_at_end(rows)
            if stamped_at_end:
                rows = rows.with_columns(rows["timestamp"] - rows["elapsed"])
            if "responsecode" in rows.columns:  # which may name an exception
                rows = rows.with_columns(rows["responsecode"].cast(pl.Int64, strict=False))
            requests = from_latency(
                source,
                rows,
                _succeeded(source, rows),
                start="timestamp",
                latency="elapsed",
                unit_s=1e-3,
                carried=_CARRIED,
            )
            yield requests.with_columns(_users(rows))

    return Log(source, "jmeter", batches, [_HEADERS], pause_s=_PAUSE_S, has_every_request=True)


def _is_xml(source: Source) -> bool:
    return bool(_XML.match(source.head))


def _is_headerless(source: Source) -> bool:
    """Return whether the file starts with a row of the usual columns."""
    cells = first_row(source).cells
    if len(cells) <= len(_UP_TO_SUCCESS):
        return False
    row = dict(zip(_UP_TO_SUCCESS, cells, strict=False))
    has_times = re.fullmatch(r"\d{13}", row["timestamp"]) and row["elapsed"].isdecimal()
    return bool(has_times) and row["success"].lower() in ("true", "false")


def _headerless_names(source: Source) -> tuple[str, ...]:
    after_success = first_row(source).cells[len(_UP_TO_SUCCESS)]
    if after_success.isdigit():  # older settings leave out `failureMessage`
        return (*_UP_TO_SUCCESS, "bytes")
    return (*_UP_TO_SUCCESS, "failuremessage", "bytes")


def _stamped_samples(source: Source) -> Iterator[pl.DataFrame]:
    """Yield the file's samples, with `timestamp` in ms since 1970."""
    batches: Iterable[pl.DataFrame]
    if _is_xml(source):
        batches = typed_batches(source, _xml_samples(source, _TYPES), _TYPES)
    elif _is_headerless(source):
        batches = CsvLog.without_header(source, _headerless_names(source), _TYPES)
    else:
        batches = CsvLog.with_header(source, _TYPES)
    for rows in batches:
        require(source, rows, *_REQUIRED)
        yield rows.with_columns(_stamp_ms(source, rows))


def _xml_samples(source: Source, names: Collection[str]) -> Iterator[tuple[Any, ...]]:
    """Yield the line and values of transactions, and of the outermost of the other samples."""
    wanted = [_XML_ATTRIBUTES[name] for name in names]
    parser = expat.ParserCreate()
    samples = []
    inside_request = [False]  # for the document, and then for each element that is open

    def start_element(tag: str, attributes: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        if len(inside_request) > MAX_JSON_DEPTH:
            raise source.error(f"XML is nested over the limit of {MAX_JSON_DEPTH} levels", line)
        is_sample = tag in ("httpSample", "sample")
        if is_sample and not inside_request[-1]:
            attributes["url"] = "http:" if tag == "httpSample" else ""
            samples.append((line, *map(attributes.get, wanted)))
        is_request = is_sample and TRANSACTION not in attributes.get("rm", "")
        inside_request.append(inside_request[-1] or is_request)

    parser.StartElementHandler = start_element
    parser.EndElementHandler = lambda tag: inside_request.pop()
    try:
        for _, text in source.lines():
            parser.Parse(text + "\n")
            yield from samples
            samples.clear()
        parser.Parse("", True)
    except expat.ExpatError as fault:
        cause = f"the XML is cut or invalid: {expat.ErrorString(fault.code)}"
        raise source.error(cause, fault.lineno) from None


def _stamp_ms(source: Source, rows: pl.DataFrame) -> pl.Series:
    if ":" in rows["timestamp"][0]:
        return epoch_us(source, rows, "timestamp") // 1000
    stamps = typed(source, rows, {"timestamp": int})["timestamp"]
    cause = "timeStamp should be milliseconds since 1970"
    reject(source, rows, ~stamps.is_between(_EARLIEST_MS, _LATEST_MS), cause, show="timestamp")
    return stamps


def _succeeded(source: Source, rows: pl.DataFrame) -> pl.Series:
    success = rows["success"].str.strip_chars().str.to_lowercase()
    odd = ~success.is_in(["true", "false"])
    reject(source, rows, odd, "success should be true or false", show="success")
    return success == "true"


def _users(rows: pl.DataFrame) -> list[pl.Series]:
    """Return a column with the count of active threads, or else one with their names, or none."""
    if "allthreads" in rows.columns:
        users = rows["allthreads"].str.strip_chars().cast(pl.Float64, strict=False)
        if users.is_finite().all() and (users > 0).any():
            return [users.alias("users")]
    return [rows["threadname"].alias("thread")] if "threadname" in rows.columns else []


def _is_stamped_at_end(rows: pl.DataFrame) -> bool:
    """Return whether the stamps are ends.

    A thread sends one request at a time, so only the right reading has none that overlap.
    """
    if "threadname" not in rows.columns:
        return False
    step = pl.col("timestamp").diff()
    elapsed = pl.col("elapsed")
    overlaps_as_starts, overlaps_as_ends = rows.select(
        as_starts=(step < elapsed.shift(1) - _ROUNDING_MS).over("threadname").sum(),
        as_ends=(step < elapsed - _ROUNDING_MS).over("threadname").sum(),
    ).row(0)
    return bool(overlaps_as_starts and not overlaps_as_ends)
