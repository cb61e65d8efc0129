"""JMeter's results file (JTL) as CSV or XML. The response time is `elapsed`, not `Latency`."""

import re
from collections.abc import Iterable, Iterator
from typing import Any
from xml.parsers import expat

import polars as pl

from analysis.errors import Caveat
from analysis.readers.reading import Reading
from analysis.readers.requests import Log, Table, from_latency, reduce, reject, since_first
from analysis.readers.requests.cells import epoch_us, typed
from analysis.readers.requests.records import batched
from analysis.readers.requests.rows import require, with_absent
from analysis.readers.requests.table import first_row, headings
from analysis.readers.source import MAX_JSON_DEPTH, Source

_USUAL = (
    *("timestamp", "elapsed", "label", "responsecode", "responsemessage", "threadname"),
    *("datatype", "success", "failuremessage", "bytes"),
)
_REQUIRED = {"timestamp": str, "elapsed": int, "success": str}
_KINDS = _REQUIRED | {"bytes": int, "label": str, "responsemessage": str, "threadname": str}
_KINDS |= {"sentbytes": int, "latency": int, "idletime": int, "samplecount": int, "url": str}
_ATTRIBUTES = ("ts", "t", "s", "by", "lb", "rm", "tn", "sby", "lt", "it", "sc", "url", "rc")
_XML = re.compile(r"\s*+(?:<\?xml[^>]*+>\s*+){0,2}<testResults")  # no DOCTYPE, so no entities
_TRANSACTION = "Number of samples in transaction"
_HEADERS = Caveat("JMeter's bytes include headers, so its goodput is above the body's", "tool")
_UNSENT = "samples that sent nothing, such as a Debug Sampler's or a script's, are left out"


def recognise(source: Source) -> bool:
    return _is_xml(source) or _is_bare(source) or bool(headings(source, _REQUIRED))


def read(source: Source, duration_s: float | None) -> Reading:
    return reduce(log(source), duration_s)


def log(source: Source) -> Log:
    warnings: list[str] = [_HEADERS]

    def batches() -> Iterator[pl.DataFrame]:
        samples = (rows.with_columns(_stamp_ms(source, rows)) for rows in _samples(source))
        stamped_at_end = None
        for rows in _requests(source, since_first(samples, "timestamp"), warnings):
            if stamped_at_end is None:
                stamped_at_end = _is_stamped_at_end(rows)
            if stamped_at_end:
                rows = rows.with_columns(rows["timestamp"] - rows["elapsed"])
            said = rows["success"].str.strip_chars().str.to_lowercase()
            odd = ~said.is_in(["true", "false"])
            reject(source, rows, odd, "success should be true or false", show="success")
            ok = said == "true"
            more = {"bytes": "bytes", "status": "responsecode", "name": "label"}
            yield from_latency(source, rows, "timestamp", "elapsed", 1e-3, ok, **more)

    return Log(source, "jmeter", batches, warnings=warnings)


def _samples(source: Source) -> Iterable[pl.DataFrame]:
    kinds = _KINDS | source.extras("responsecode")
    if _is_xml(source):
        return batched(source, _xml_samples(source, _ATTRIBUTES[: len(kinds)]), kinds)
    if _is_bare(source):
        return Table.without_header(source, _bare_names(source), kinds)
    return Table.with_header(source, kinds)


def _xml_samples(source: Source, attributes: tuple[str, ...]) -> Iterator[tuple[Any, ...]]:
    """Transactions, and the outermost of the other samples. Sub-samples lie inside those."""
    parser, found, in_request = expat.ParserCreate(), [], [False]

    def enter(tag: str, about: dict[str, str]) -> None:
        line = parser.CurrentLineNumber
        if len(in_request) > MAX_JSON_DEPTH:
            raise source.error(f"XML is nested over the limit of {MAX_JSON_DEPTH} levels", line)
        is_sample = tag in ("httpSample", "sample")
        if is_sample and not in_request[-1]:
            about["url"] = "http:" if tag == "httpSample" else ""
            found.append((line, *map(about.get, attributes)))
        in_request.append(in_request[-1] or (is_sample and _TRANSACTION not in about.get("rm", "")))

    parser.StartElementHandler, parser.EndElementHandler = enter, lambda _: in_request.pop()
    try:
        for _, text in source.lines():
            parser.Parse(text + "\n")
            yield from found
            found.clear()
        parser.Parse("", True)
    except expat.ExpatError as fault:
        cause = f"the XML is cut or invalid: {expat.ErrorString(fault.code)}"
        raise source.error(cause, fault.lineno) from None


def _is_xml(source: Source) -> bool:
    return bool(_XML.match(source.head))


def _is_bare(source: Source) -> bool:
    """Whether the file has the usual columns and no header."""
    cells = first_row(source)[2]
    times = len(cells) >= 9 and re.fullmatch(r"\d{13} \d+", " ".join(cells[:2]))
    return bool(times) and cells[7].lower() in ("true", "false")


def _bare_names(source: Source) -> tuple[str, ...]:
    """Older settings leave out `failureMessage`, so that `bytes` follows `success`."""
    return (*_USUAL[:8], "bytes") if first_row(source)[2][8].isdigit() else _USUAL


def _stamp_ms(source: Source, rows: pl.DataFrame) -> pl.Series:
    require(source, rows, *_REQUIRED)
    if ":" in rows["timestamp"][0]:
        return epoch_us(source, rows, "timestamp") // 1000
    stamps = typed(source, rows, {"timestamp": int})["timestamp"]
    cause = "timeStamp should be milliseconds since 1970"
    reject(source, rows, ~stamps.is_between(10**11, 10**13), cause, show="timestamp")
    return stamps


def _requests(
    source: Source, batches: Iterable[pl.DataFrame], warnings: list[str]
) -> Iterator[pl.DataFrame]:
    """Leave out rows that sent nothing or repeat others: transactions, and sub-samples."""
    parents: dict[str, tuple[str, int, int]] = {}
    repeating: dict[str, bool] = {}
    over_http = False
    for rows in batches:
        saved, rows = rows.columns, with_absent(rows, _KINDS)
        cause = "the row adds up many requests; record without mode=Statistical"
        reject(source, rows, rows["samplecount"] > 1, cause)
        summed = rows["responsemessage"].str.extract(rf"{_TRANSACTION}\D*(\d{{1,9}})").cast(int)
        # A request that found no server has sent nothing either, but it has a URL, or has failed.
        local = rows["url"].is_null() if "url" in saved else rows["success"] == "true"
        local &= (rows["sentbytes"] == 0) & (rows["latency"] == 0) & summed.is_null()
        local = local.fill_null(False) | rows["label"].eq_missing("Debug Sampler")
        over_http = over_http or not local.all()  # or else scripts make all the requests
        if over_http and local.any():
            warnings.append(_UNSENT)
        rows = rows.with_columns(summed=summed, unsent=local & over_http)
        if summed.count():
            rows = _without_transactions(source, rows, repeating)
        rows = rows.filter(~pl.col("unsent")).select(saved)
        if {"label", "threadname"} <= set(rows.columns):
            numbered = rows["label"].str.contains(r"-\d+$").any()
            kept = _not_sub_samples(rows if numbered else rows.tail(1), parents)
            rows = rows.filter(kept) if numbered else rows
        if rows.height:
            yield rows


def _without_transactions(
    source: Source, rows: pl.DataFrame, repeating: dict[str, bool]
) -> pl.DataFrame:
    """A transaction that overlaps its neighbour in the thread repeats it. Others are kept."""
    start, label, summed = pl.col("timestamp"), pl.col("label").fill_null(""), pl.col("summed")
    end = start + pl.max_horizontal(pl.col("elapsed") + pl.col("idletime").fill_null(0), 1)
    overlaps = ((end.shift() > start) | (start.shift(-1) < end)).fill_null(False).over("threadname")
    shares = (
        rows.with_columns(overlaps=overlaps)
        .filter(summed > 0)
        .group_by(label)
        .agg(pl.mean("overlaps"))
    )
    for name, share in shares.iter_rows():
        repeating.setdefault(name, share >= 0.5)
    alone = label.is_in([name for name, repeats in repeating.items() if not repeats])
    rows = rows.filter(summed.is_null() | (alone & (summed > 0)))
    cause = "the transaction's requests were not saved; turn off 'Generate parent sample'"
    reject(source, rows, rows["summed"] > 1, cause)
    return rows


def _not_sub_samples(rows: pl.DataFrame, parents: dict[str, tuple[str, int, int]]) -> list[bool]:
    """A sub-sample follows its parent `X` in the same thread, as `X-0`, and within its time."""
    kept = []
    samples = rows.select(pl.col("threadname", "label").fill_null(""), "timestamp", "elapsed")
    for thread, label, stamp, elapsed in samples.iter_rows():
        parent, at, took = parents.get(thread, ("", 0, -1))
        numbered = label.startswith(f"{parent}-") and label[len(parent) + 1 :][:1].isdigit()
        # The stamps are both starts or both ends.
        inside = at <= stamp <= at + took - elapsed or at - took + elapsed <= stamp <= at
        kept.append(not (numbered and inside))
        if kept[-1]:
            parents[thread] = label, stamp, elapsed
    return kept


def _is_stamped_at_end(rows: pl.DataFrame) -> bool:
    """A thread sends one request at a time, so only the right reading has none that overlap."""
    if "threadname" not in rows.columns:
        return False
    step, elapsed = pl.col("timestamp").diff(), pl.col("elapsed")
    as_starts, as_ends = rows.select(
        as_starts=(step < elapsed.shift() - 2).over("threadname").sum(),
        as_ends=(step < elapsed - 2).over("threadname").sum(),
    ).row(0)
    return bool(as_starts and not as_ends)
