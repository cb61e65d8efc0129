"""Steps that the tools' modules share in giving their rows the common shape."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import polars as pl

from analysis.readers.source import Source

NO_RESPONSE = "there is only a header: no request got a response; check the URL and the server"
WITHOUT_HANDSHAKE = (
    "{tool} leaves connecting and TLS out of its response times, so they are not comparable "
    "with those of a tool that includes them"
)

_NO_ERROR = ["", "-", "0", "false", "n/a", "na", "none", "null"]


def reject(
    source: Source,
    rows: pl.DataFrame,
    faulty: pl.Series,
    cause: str,
    show: str | None = None,
) -> None:
    """Raise at the first faulty row, if there is one, quoting its cell in the column `show`."""
    if faulty.any():
        row = rows.row(faulty.arg_true()[0], named=True)
        found = "" if show is None else f", not {str(row[show])[:40]!r}"
        raise source.error(cause + found, row["line"])


def require(source: Source, rows: pl.DataFrame, *names: str) -> None:
    """Raise at the first row in which one of these columns is empty."""
    for name in names:
        if rows[name].has_nulls():
            reject(source, rows, rows[name].is_null(), f"{name} is missing")


def with_absent(rows: pl.DataFrame, kinds: Mapping[str, type]) -> pl.DataFrame:
    """With an empty column for each of `kinds` that the file lacks."""
    absent = (name for name in kinds if name not in rows.columns)
    return rows.with_columns(pl.lit(None).cast(kinds[name]).alias(name) for name in absent)


def outcome(
    source: Source, rows: pl.DataFrame, status: str = "status", error: str | None = None
) -> pl.Series:
    """`ok`: a status of 200 to 399 and no error. Null where a row has neither."""
    codes = rows[status]
    least: Any = codes.min() or 0
    most: Any = codes.max() or 0
    if least < 100 or most > 999:
        odd = (codes < 100) & (codes != 0) & (codes != -1) | (codes > 999)
        reject(source, rows, odd, f"{status} should be an HTTP status, or 0 for none", show=status)
    ok = codes < 400 if least >= 200 else (codes >= 200) & (codes < 400)
    if "expected_status" in rows.columns:  # as where a plan asks for a missing page
        ok |= codes.eq_missing(rows["expected_status"]) & codes.is_not_null()
    if error in rows.columns and rows[error].null_count() < rows.height:
        ok &= ~has_error(rows[error])  # null and false is false
    return ok.alias("ok")


def has_error(error: pl.Series) -> pl.Series:
    """Whether each cell holds more than a way of writing that nothing went wrong."""
    written = error.is_not_null()
    spellings = error.drop_nulls().unique().to_list()
    harmless = [text for text in spellings if text.strip().lower() in _NO_ERROR]
    return written & ~error.is_in(harmless) if harmless else written


def since_first(batches: Iterable[pl.DataFrame], name: str) -> Iterator[pl.DataFrame]:
    """Count a timestamp from its first value. As a float, an epoch would lose microseconds."""
    origin = None
    for rows in batches:
        if origin is None:
            origin = rows[name].drop_nulls().first()
        yield rows if origin is None else rows.with_columns(rows[name] - origin)


def from_latency(
    source: Source,
    rows: pl.DataFrame,
    start: str,
    latency: str,
    unit_s: float,
    ok: pl.Series,
    **more: str,
) -> pl.DataFrame:
    """The common shape of rows that give a start and a latency. `more` is ours=theirs."""
    require(source, rows, start, latency)
    reject(source, rows, ok.is_null(), "the status is missing")
    start_s, latency_s = rows[start] * unit_s, rows[latency] * unit_s
    times = {"start_s": start_s, "latency_s": latency_s, "end_s": start_s + latency_s}
    more = {"status": "status", **more}
    known = {ours: rows[theirs] for ours, theirs in more.items() if theirs in rows.columns}
    return pl.DataFrame({"line": rows["line"], "ok": ok, **times, **known})
