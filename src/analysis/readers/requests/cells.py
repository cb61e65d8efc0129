"""Cells of text as typed columns, with the line of the first cell that does not fit."""

from collections.abc import Mapping

import polars as pl

from analysis.readers.requests.rows import reject
from analysis.readers.source import Source

# What a column holds: int, float, str, or object for an id that is usually a whole number.
Kinds = Mapping[str, type]

_MISSING = ["", "-", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
_GAPS = r"[ \u00a0\u202f\u2009'’]"


def typed(source: Source, cells: pl.DataFrame, kinds: Kinds, decimal: str = ".") -> pl.DataFrame:
    """`line` and the columns in `kinds`. Empty cells, and `NA` and the like, are null."""
    text = pl.col(list(kinds)).str.strip_chars()
    cells = cells.select("line", pl.when(~text.is_in(_MISSING)).then(text))
    numbers = [
        _numbers(source, cells, name, kind, decimal)
        for name, kind in kinds.items()
        if kind in (int, float)
    ]
    return cells.with_columns(numbers)


def _numbers(source: Source, cells: pl.DataFrame, name: str, kind: type, decimal: str) -> pl.Series:
    text = cells[name]
    found = text.cast(pl.Int64 if kind is int else pl.Float64, strict=False)
    suspect = kind is float and decimal == "," and text.str.contains(".", literal=True).any()
    if suspect or found.null_count() > text.null_count():
        plain = _plain(text, decimal)
        found = _whole(plain) if kind is int else plain.cast(pl.Float64, strict=False)
    sound = found.is_not_null() if kind is int else found.is_finite().fill_null(False)
    due = "a whole number" if kind is int else "a number"
    reject(source, cells, text.is_not_null() & ~sound, f"{name} should be {due}", show=name)
    return found.alias(name)


def _plain(text: pl.Series, decimal: str) -> pl.Series:
    """Numbers without digit groups and with a decimal point; null where the marks do not fit."""
    group, mark = (r"\.", ",") if decimal == "," else (",", r"\.")
    text = text.str.replace("\u2212", "-", literal=True)
    grouped = rf"^[-+]?[1-9]\d{{0,2}}(?:(?:{group}|{_GAPS})\d{{3}})+(?:{mark}\d*)?$"
    fits = text.str.contains(grouped) | ~text.str.contains(f"{group}|{_GAPS}")
    plain = text.str.replace_all(f"{group}|{_GAPS}", "").str.replace(",", ".", literal=True)
    return pl.select(pl.when(fits).then(plain)).to_series()


def _whole(plain: pl.Series) -> pl.Series:
    """Takes `200.0` and `1e+05`; not `5.000` (5 or 5000?) nor a time rounded to `1.76E+12`."""
    digits = plain.str.replace(r"\.(?:0{1,2}|0{4,})$", "").cast(pl.Int64, strict=False)
    number = plain.cast(pl.Float64, strict=False)
    exact = plain.str.contains("[eE]") & (number.abs() < 1e9) & (number % 1 == 0)
    power = pl.when(exact).then(number.cast(pl.Int64, strict=False))
    return pl.select(pl.coalesce(digits, power)).to_series()


def epoch_us(source: Source, rows: pl.DataFrame, name: str) -> pl.Series:
    """Dates that start with the year, as µs since 1970. One with no zone is taken as UTC."""
    text = (
        rows[name]
        .str.strip_chars()
        .str.replace(r"^(\d{4})[-/](\d\d)[-/](\d\d)[T ]", "${1}-${2}-${3}T")
        .str.replace(",", ".", literal=True)
        .str.replace(r"(:\d\d(?:\.\d+)?)Z?$", "${1}Z")
        .str.replace(r"([-+]\d\d:\d\d)Z$", "${1}")
    )
    moments = text.str.to_datetime(
        "%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", time_zone="UTC", strict=False
    )
    cause = f"{name} should be a time such as 2025-10-09T08:00:00.125Z"
    reject(source, rows, moments.is_null() & text.is_not_null(), cause, show=name)
    return moments.dt.epoch("us")
