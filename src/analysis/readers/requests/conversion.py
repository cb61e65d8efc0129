"""Columns of text as numbers and times, with the line of the first cell that does not fit."""

from collections.abc import Mapping

import polars as pl

from analysis.readers.delimited import DIGIT_GAP
from analysis.readers.requests.rows import reject
from analysis.readers.source import Source

# What each column holds: int, float, str, or object for an id that is usually a whole number.
ColumnTypes = Mapping[str, type]

_MISSING = ["", "-", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None"]
_SMALLEST_EPOCH = 1e9


def typed(
    source: Source, cells: pl.DataFrame, types: ColumnTypes, decimal: str = "."
) -> pl.DataFrame:
    """Return `line` and the columns in `types`. Empty cells, and `NA` and the like, are null."""
    text = pl.col(list(types)).str.strip_chars()
    stripped = cells.select("line", pl.when(~text.is_in(_MISSING)).then(text))
    numbers = []
    for name, column_type in types.items():
        if column_type is int:
            numbers.append(_integers(source, stripped, name, decimal))
        elif column_type is float:
            numbers.append(_floats(source, stripped, name, decimal))
    return stripped.with_columns(numbers)


def epoch_us(source: Source, rows: pl.DataFrame, name: str) -> pl.Series:
    """Return dates that start with the year as µs since 1970. One with no zone is taken as UTC."""
    text = (
        rows[name]
        .str.strip_chars()
        .str.replace(r"^(\d{4})[-/](\d\d)[-/](\d\d)[T ]", "${1}-${2}-${3}T")
        .str.replace(",", ".", literal=True)
        .str.replace(r"(:\d\d(?:\.\d+)?)Z?$", "${1}Z")  # add a Z
        .str.replace(r"([-+]\d\d:\d\d)Z$", "${1}")  # but not to an offset
    )
    moments = text.str.to_datetime(
        "%Y-%m-%dT%H:%M:%S%.f%#z", time_unit="us", time_zone="UTC", strict=False
    )
    cause = f"{name} should be a time such as 2025-10-09T08:00:00.125Z"
    reject(source, rows, moments.is_null() & text.is_not_null(), cause, show=name)
    return moments.dt.epoch("us")


def _integers(source: Source, cells: pl.DataFrame, name: str, decimal: str) -> pl.Series:
    text = cells[name]
    numbers = text.cast(pl.Int64, strict=False)
    if numbers.null_count() > text.null_count():
        numbers = _whole_numbers(_plain_numbers(text, decimal))
    faulty = text.is_not_null() & numbers.is_null()
    reject(source, cells, faulty, f"{name} should be a whole number", show=name)
    return numbers.alias(name)


def _floats(source: Source, cells: pl.DataFrame, name: str, decimal: str) -> pl.Series:
    text = cells[name]
    numbers = text.cast(pl.Float64, strict=False)
    points_group_digits = decimal == "," and text.str.contains(".", literal=True).any()
    if points_group_digits or numbers.null_count() > text.null_count():
        numbers = _plain_numbers(text, decimal).cast(pl.Float64, strict=False)
    faulty = text.is_not_null() & ~numbers.is_finite().fill_null(False)
    reject(source, cells, faulty, f"{name} should be a number", show=name)
    return numbers.alias(name)


def _plain_numbers(text: pl.Series, decimal: str) -> pl.Series:
    """Return the text without digit groups and with a decimal point; null where marks misfit."""
    group_mark = r"\." if decimal == "," else ","
    decimal_mark = "," if decimal == "," else r"\."
    between_groups = f"{group_mark}|{DIGIT_GAP}"
    grouped = rf"^[-+]?[1-9]\d{{0,2}}(?:(?:{between_groups})\d{{3}})+(?:{decimal_mark}\d*)?$"
    text = text.str.replace("\N{MINUS SIGN}", "-", literal=True)
    fits = text.str.contains(grouped) | ~text.str.contains(between_groups)
    plain = text.str.replace_all(between_groups, "").str.replace(",", ".", literal=True)
    return pl.select(pl.when(fits).then(plain)).to_series()


def _whole_numbers(plain: pl.Series) -> pl.Series:
    """Return `200.0` and `1e+05` as integers.

    Null for `5.000`, which may be 5 or 5000, and for a time that was rounded to `1.76E+12`.
    """
    from_digits = plain.str.replace(r"\.(?:0{1,2}|0{4,})$", "").cast(pl.Int64, strict=False)
    number = plain.cast(pl.Float64, strict=False)
    exact = plain.str.contains("[eE]") & (number.abs() < _SMALLEST_EPOCH) & (number % 1 == 0)
    from_exponent = pl.when(exact).then(number.cast(pl.Int64, strict=False))
    return pl.select(pl.coalesce(from_digits, from_exponent)).to_series()
