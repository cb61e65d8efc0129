"""The dates of a history, in whichever spelling a script or a spreadsheet gave them."""

import re

import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from analysis.design.timeline import as_labels
from analysis.errors import DataError

_NAME = re.compile(r"(?:\w+_)?(?:date|datetime|timestamp|ts|at|epoch)|day|night|time|when")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR_FIRST = re.compile(
    r"^((?:19|20)\d\d)(?:[-_./](\d\d?)[-_./](\d\d?)|([01]\d)([0-3]\d))"
    r"(?:[T_ -]?(\d\d)[-_.h]?(\d\d)(?:[-_.]?(\d\d))?Z?$|(?!\d))"
)
_YEAR_LAST = re.compile(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?![\d.]),?")
_WHOLE_YEAR_LAST = re.compile(r"\d\d?[./-]\d\d?[./-](?:19|20)\d\d(?!\d)")  # unlike version 1.2.10
_IN_WORDS = re.compile(rf"(?i)(?:\w+,? +)?(?:\d\d?\w*\.?[ -]?{_MONTH}|{_MONTH}\.? +\d)")
_ZONE_NAME = re.compile(r"\b(?![AP]M\b)[A-Z]{1,3}T\b(?![+-])")  # CEST and the like; pandas has none
_SECONDS_SINCE_1970 = (1e9, 4e9)
_EARLIEST_YEAR = 1970
_ROWS_LOOKED_AT = 20


def date_column(runs: pd.DataFrame) -> str:
    """Return the column that dates the runs, or "". A commit's own date comes first."""
    dated = [name for name in runs if holds_dates(runs[name]) and runs[name].nunique() > 1]
    dated.sort(key=lambda name: ("commit" not in name, not _NAME.fullmatch(name)))
    return str(dated[0]) if dated else ""


def holds_dates(column: pd.Series) -> bool:
    """Return whether a column begins with dates. Numbers and versions need a date's name too."""
    is_named = bool(_NAME.fullmatch(str(column.name)))
    if is_datetime64_any_dtype(column):
        return True
    if column.name == "run" or (is_numeric_dtype(column) and not is_named):
        return False
    first = column.dropna().head(_ROWS_LOOKED_AT)
    if is_numeric_dtype(column) and _unit_since_1970(first):
        return True
    spellings = [_YEAR_FIRST, _IN_WORDS, _YEAR_LAST if is_named else _WHOLE_YEAR_LAST]
    texts = as_labels(first)
    dates = sum(any(spelling.match(text) for spelling in spellings) for text in texts)
    return bool(dates > len(texts) / 2)


def read_dates(column: pd.Series) -> pd.Series:
    """Return a column's times. Raise `DataError` for one that is none, or could be two."""
    if is_datetime64_any_dtype(column):
        return pd.to_datetime(column, utc=True)
    if is_numeric_dtype(column):
        unit = _unit_since_1970(column)
        if unit:
            return pd.to_datetime(column, unit=unit, utc=True)
    labels = as_labels(column)
    texts = pd.Series(labels.dropna().unique())
    day_first = _times(texts, day_first=True)
    readings = [day_first]
    if any(_YEAR_LAST.match(text) and "." not in text[:3] for text in texts):
        readings.append(_times(texts, day_first=False))
    times = min(readings, key=lambda times: (times.isna().sum(), times.max() - times.min()))
    if times.hasnans:
        text = texts[times.isna()].iloc[0]
        raise DataError(f"{column.name} has {text!r}, which is no date; write it as 2026-01-31")
    _refuse_ambiguity(str(column.name), times, readings)
    return pd.to_datetime(labels.map(dict(zip(texts, times, strict=True))), utc=True)


def _refuse_ambiguity(name: str, chosen: pd.Series, readings: list[pd.Series]) -> None:
    """Refuse dates that have two orders, unless the rows or a far shorter span settle it."""
    if chosen.is_monotonic_increasing or chosen.is_monotonic_decreasing:
        return
    for other in readings:
        is_possible = not other.hasnans and not other.rank().equals(chosen.rank())
        if is_possible and other.max() - other.min() < 2 * (chosen.max() - chosen.min()):
            raise DataError(
                f"{name} could have the day or the month first, and the order of the runs depends "
                "on it; write the dates as 2026-01-31"
            )


def _unit_since_1970(numbers: pd.Series) -> str:
    """Return the unit in which numbers are Unix times of these years, or ""."""
    for unit, per_second in {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}.items():
        seconds = numbers.dropna() / per_second
        if len(seconds) and seconds.between(*_SECONDS_SINCE_1970).all():
            return unit
    return ""


def _times(texts: pd.Series, *, day_first: bool) -> pd.Series:
    """Return the times, which are missing where a text is none."""
    plain = texts.map(lambda text: _with_year_first(_ZONE_NAME.sub("", text), day_first))
    times = pd.to_datetime(plain, errors="coerce", format="mixed", utc=True)
    return times.where(times.dt.year >= _EARLIEST_YEAR)  # pandas makes up a missing year


def _with_year_first(text: str, day_first: bool) -> str:
    """Return a date in figures as ISO 8601 has it, and one in words as it is."""
    clock = ""
    if match := _YEAR_FIRST.match(text):
        year, month, day, *time = filter(None, match.groups())
        clock = f" {':'.join(time)}" if time else ""
    elif match := _YEAR_LAST.match(text):
        first, second, year = match.groups()
        day, month = (first, second) if day_first else (second, first)
    else:
        return text if _IN_WORDS.match(text) else "no date"
    if int(month) > 12:  # pandas would swap it with the day
        return "no date"
    century = "20" if len(year) == 2 else ""
    return f"{century}{year}-{month:0>2}-{day:0>2}{clock}{text[match.end() :]}"
