"""The cells of a table of samples as seconds, KiB and counts."""

import re
from contextlib import suppress

import numpy as np
import pandas as pd

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.delimited import decimal_mark, parse_number
from analysis.readers.probes.clock import Moment, elapsed_s, moment_in
from analysis.runs.tables.dates import in_iso_form
from analysis.runs.tables.sample_headings import DATE, FDS, MEMORY, TIME, Heading, kib_in
from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import is_missing, may_be_number, split_unit
from analysis.units import scale_of

_AS_PS_PRINTS_IT = re.compile(r"rss|res")
_EPOCH_SCALES = (1, 1e-3, 1e-6, 1e-9)
_EPOCH_RANGE_S = (1e9, 4e9)
_SPREADSHEET_DAYS, _DAY_S = (40_000, 60_000), 86400
_OUT_OF_ORDER = 0.2  # if more of the steps go back, it is the rows that do, and not the clock


def gauge(
    table: TextTable, ours: str, heading: Heading, columns: Columns
) -> tuple[dict[str, np.ndarray], list[Doubt]]:
    """Return the column of descriptors, or that of memory with the step in which it is written."""
    column = table.columns[heading.name].map(lambda text: text.partition(" / ")[0])  # of a limit
    numbers, decimals = _numbers(table, heading.name, column, columns)
    if (numbers < 0).any():
        raise table.error(f"{heading.name} cannot be below 0", int((numbers < 0).argmax()))
    numbers[numbers == 0] = np.nan  # the process was not running
    if ours == FDS:
        return {FDS: numbers}, []

    texts, codes = column.distinct
    units = [heading.unit if may_be_number(text) else split_unit(text)[1] for text in texts]
    advice = f"state its unit with the columns option, as {MEMORY}={heading.name}:MiB"
    doubts = []
    if not any(units) and heading.is_mapped:
        units = ["KiB"] * len(units)
    elif not any(units) and _AS_PS_PRINTS_IT.search(heading.name):
        units = ["KiB"] * len(units)
        text = f"{heading.name} has no unit, and is read in KiB; if it is not, {advice}"
        doubts.append(Doubt(text, "file"))
    sizes_kib = np.array([kib_in(unit) for unit in units], float)[codes]
    lacks_unit = np.isnan(sizes_kib) & ~np.isnan(numbers)
    if lacks_unit.any():
        row = int(lacks_unit.argmax())
        raise table.error(f"{heading.name} {column[row][:40]} is no size; {advice}", row)
    most_decimals = pd.Series(decimals).groupby(sizes_kib, dropna=False).transform("max").to_numpy()
    return {MEMORY: numbers * sizes_kib, "rounding_kib": sizes_kib / 10.0**most_decimals}, doubts


def _numbers(
    table: TextTable, name: str, column: TextColumn, columns: Columns
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's number without its unit, and how many decimals it has."""
    figures = ((row, split_unit(text)[0]) for text, row in column.samples.items())
    mark = columns.decimal or decimal_mark(figures, table.separator, table.error, table.place)
    texts, codes = column.distinct
    numbers, decimals = [], []
    for code, text in enumerate(texts):
        digits = text if may_be_number(text) else split_unit(text)[0]
        number = np.nan if is_missing(text) else parse_number(digits, mark)
        if number is None or np.isinf(number):
            row = int((codes == code).argmax())
            raise table.error(f"{name} must be a number, not {text[:40]!r}", row)
        numbers.append(number)
        decimals.append(len(digits.partition(mark)[2].rstrip("0")))
    return np.array(numbers)[codes], np.array(decimals)[codes]


def clock_s(table: TextTable, found: dict[str, Heading], columns: Columns) -> pd.Series:
    """Return each row's time in seconds from some origin, as far as its cell can be read."""
    moments = _moments(table, found, columns, lenient=True)
    return pd.Series([moment.seconds if moment else np.nan for moment in moments], dtype=float)


def times_s(
    table: TextTable, found: dict[str, Heading], series: pd.Series, columns: Columns
) -> tuple[pd.Series, list[Doubt]]:
    """Return each row's seconds from the first sample of its series."""
    moments = _moments(table, found, columns, lenient=False)
    times = pd.Series(np.nan, series.index)
    doubts = _doubts_about_unit(table, found[TIME], moments)
    for rows in series.groupby(series).indices.values():
        timed = {row: moment for row in rows if (moment := moments[row])}
        order = _in_order(timed)
        seconds, remarks = elapsed_s([timed[row] for row in order])
        times[order] = seconds or np.nan
        doubts += remarks
    return times, list(dict.fromkeys(doubts))


def _in_order(moments: dict[int, Moment]) -> list[int]:
    """Return the rows in the order taken, also if the table has the newest first or is sorted."""
    rows = list(moments)
    steps_s = np.diff([moment.seconds for moment in moments.values()])
    if np.count_nonzero(steps_s < 0) <= max(_OUT_OF_ORDER * len(steps_s), 1):
        return rows
    if all(moment.has_date for moment in moments.values()):
        return sorted(rows, key=lambda row: moments[row].seconds)
    return rows[::-1]


def _moments(
    table: TextTable, found: dict[str, Heading], columns: Columns, lenient: bool
) -> list[Moment | None]:
    """Return each row's time. A cell that holds none is refused, unless `lenient`."""
    heading = found[TIME]
    column = table.columns[heading.name]
    numeric = column.where(may_be_number)
    if numeric.mean() > 0.5:
        if lenient:
            column = column.replaced(~numeric, TextColumn.repeated("", len(column)))
        return _counted_moments(table, heading, column, columns)
    if DATE in found:
        days = table.columns[found[DATE].name].to_series().fillna("").str.removesuffix(" 00:00:00")
        column = TextColumn((days + " " + column.to_series()).fillna("").tolist())
    with suppress(DataError):  # then the times of day are read by themselves
        column = in_iso_form(column, table)
    texts, codes = column.distinct
    moments = [moment_in(text) for text in texts]
    for code, text in enumerate(texts):
        if moments[code] is None and not (lenient or is_missing(text)):
            cause = f"{heading.name} must be a time, such as 2026-01-31 10:00:00, not {text[:40]!r}"
            raise table.error(cause, int((codes == code).argmax()))
    return [moments[code] for code in codes]


def _counted_moments(
    table: TextTable, heading: Heading, column: TextColumn, columns: Columns
) -> list[Moment | None]:
    """Return times that are numbers: in the heading's unit, since 1970 in any, or in seconds.

    A spreadsheet's dates are days since 1900, with the time of day as their fraction.
    """
    numbers, _ = _numbers(table, heading.name, column, columns)
    usual = pd.Series(numbers).median()
    earliest_s, latest_s = _EPOCH_RANGE_S
    since_1970 = (scale for scale in _EPOCH_SCALES if earliest_s < usual * scale < latest_s)
    scale = scale_of(TIME, heading.unit) or next(since_1970, 1)
    first_day, last_day = _SPREADSHEET_DAYS
    step = pd.Series(numbers).drop_duplicates().diff().abs().median()
    if not heading.unit and first_day < usual < last_day and step < 0.05:
        scale = _DAY_S
    return [None if np.isnan(number) else Moment(number * scale, True) for number in numbers]


def _doubts_about_unit(
    table: TextTable, heading: Heading, moments: list[Moment | None]
) -> list[Doubt]:
    are_numbers = all(map(may_be_number, table.columns[heading.name].samples))
    are_small = all(moment.seconds < _EPOCH_RANGE_S[0] for moment in moments if moment)
    if heading.unit or heading.is_mapped or not (are_numbers and are_small):
        return []
    text = f"{heading.name} has no unit, and is read in seconds; if it is not, map it"
    return [Doubt(f"{text} with the columns option, as {TIME}={heading.name}:min", "file")]
