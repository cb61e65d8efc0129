"""Steps that the tools' modules share in giving their rows the common shape."""

from collections.abc import Iterable, Iterator, Mapping
from typing import cast

import polars as pl

from analysis.readers.source import Source

_NO_ERROR = ["", "-", "0", "false", "n/a", "na", "none", "null"]


def least(column: pl.Series) -> float:
    """Return the smallest of a column's numbers, or 0 if it has none."""
    return cast(float, column.min() or 0)


def most(column: pl.Series) -> float:
    """Return the largest of a column's numbers, or 0 if it has none."""
    return cast(float, column.max() or 0)


def filled(column: pl.Series) -> pl.Series:
    """Return a column without its empty cells. `drop_nulls` takes its time even if it has none."""
    return column.drop_nulls() if column.has_nulls() else column


def reject(
    source: Source,
    rows: pl.DataFrame,
    faulty: pl.Series,
    cause: str,
    show: str | None = None,
) -> None:
    """Raise at the first faulty row, if there is one, quoting its cell in the column `show`."""
    if not faulty.any():
        return
    row = rows.row(faulty.arg_true()[0], named=True)
    if show is not None:
        cause += f", not {str(row[show])[:40]!r}"
    raise source.error(cause, row["line"])


def require(source: Source, rows: pl.DataFrame, *names: str) -> None:
    """Raise at the first row in which one of these columns is empty."""
    for name in names:
        if rows[name].has_nulls():
            reject(source, rows, rows[name].is_null(), f"{name} is missing")


def with_absent(rows: pl.DataFrame, types: Mapping[str, type]) -> pl.DataFrame:
    """Return the rows with an empty column for each of `types` that the file lacks."""
    absent = [name for name in types if name not in rows.columns]
    return rows.with_columns(pl.lit(None).cast(types[name]).alias(name) for name in absent)


def outcome(
    source: Source, rows: pl.DataFrame, status: str = "status", error: str | None = None
) -> pl.Series:
    """Return `ok`: a right status and no error. It is null where a row has neither.

    A status is right if the file's terms expect it, or without any if it is from 200 to 399.
    """
    codes = rows[status]
    lowest = least(codes)  # the extremes spare most batches a comparison of every row
    if lowest < 100 or most(codes) > 999:
        odd = ~codes.is_between(100, 999) & ~codes.is_in([0, -1])
        reject(source, rows, odd, f"{status} should be an HTTP status, or 0 for none", show=status)
    if source.terms.expect_status:
        ok = codes.is_in(source.terms.expect_status)
    else:
        ok = codes < 400
        if lowest < 200:
            ok &= codes >= 200
    if "expected_status" in rows.columns:  # as where a plan asks for a missing page
        ok |= codes.eq_missing(rows["expected_status"]) & codes.is_not_null()
    if error in rows.columns and rows[error].count():
        ok &= ~has_error(rows[error])  # null and false is false
    return ok.alias("ok")


def has_error(error: pl.Series) -> pl.Series:
    """Return whether each cell holds more than a way of writing that nothing went wrong."""
    is_filled = error.is_not_null()
    spellings = error.filter(is_filled).unique().to_list()
    harmless = [text for text in spellings if text.strip().lower() in _NO_ERROR]
    if not harmless:
        return is_filled
    return is_filled & ~error.is_in(harmless)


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
    ok: pl.Series,
    *,
    start: str,
    latency: str,
    unit_s: float,
    carried: Mapping[str, str],
) -> pl.DataFrame:
    """Return the common shape of rows whose columns `start` and `latency` count in `unit_s`.

    `carried` gives, for any other of our columns, the tool's name for it. The file may lack those.
    """
    require(source, rows, start, latency)
    reject(source, rows, ok.is_null(), "the status is missing")
    start_s = rows[start] * unit_s
    latency_s = rows[latency] * unit_s
    columns = {
        "line": rows["line"],
        "ok": ok,
        "start_s": start_s,
        "latency_s": latency_s,
        "end_s": start_s + latency_s,
    }
    for ours, theirs in carried.items():
        if theirs in rows.columns:
            columns[ours] = rows[theirs]
    return pl.DataFrame(columns)
