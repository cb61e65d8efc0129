"""Times of day as spreadsheets write them, with the day or the month first."""

import re

import numpy as np
import pandas as pd

from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import is_missing

_YEAR_LAST = re.compile(r"^(\d\d?)[./-](\d\d?)[./-](\d{4}|\d\d)(?!\d),?")
_DAY_FIRST, _MONTH_FIRST = r"\3-\2-\1", r"\3-\1-\2"


def in_iso_form(column: TextColumn, table: TextTable) -> TextColumn:
    """Return dates such as `05/01/2026 10:00` in ISO 8601, and any other column as it is.

    Where day and month could be either way round, the reading wins under which the rows are in
    order, or else the shorter study. The table gets a note if the order of the runs depends on it.
    """
    written = [text for text in column.samples if not is_missing(text)]
    if not written or not all(map(_YEAR_LAST.match, written)):
        return column
    texts = pd.Series([text for text in column.distinct.texts if not is_missing(text)])
    has_dots = "." in written[0][:3]  # nobody who writes dots puts the month first
    orders = [_DAY_FIRST] if has_dots else [_DAY_FIRST, _MONTH_FIRST]
    readings = [_times(texts, order) for order in orders]
    possible = [times for times in readings if not times.hasnans]
    if not possible:
        cause = "started_at has the day first in some rows and not in others, or is no date"
        text = texts[readings[0].isna()].iloc[0]
        raise table.error(f"{cause}; write it as 2026-01-31 10:00", _row_of(text, column))
    best, *others = sorted(possible, key=_unlikeliness)
    if any(not np.array_equal(best.rank(), other.rank()) for other in others):
        first = "day" if best is readings[0] else "month"
        text = (
            "The dates in started_at are ambiguous, and the order of the runs depends on them. "
            f"They are read with the {first} first; write them as 2026-01-31 to settle it."
        )
        table.note(text, "rows")
    iso = dict(zip(texts, (time.isoformat().removesuffix("+00:00") for time in best), strict=True))
    return column.map(lambda text: iso.get(text, ""))


def _times(texts: pd.Series, order: str) -> pd.Series:
    """Return the times under one order of day and month, missing where that gives no date."""

    def year_first(match: re.Match[str]) -> str:
        year, month, day = match.expand(order).split("-")
        if int(month) > 12:  # pandas would swap it with the day
            return "no date"
        century = "20" if len(year) == 2 else ""
        return f"{century}{year}-{month:0>2}-{day:0>2}"

    reordered = texts.map(lambda text: _YEAR_LAST.sub(year_first, text))
    return pd.to_datetime(reordered, errors="coerce", format="mixed", utc=True)


def _unlikeliness(times: pd.Series) -> tuple[bool, pd.Timedelta]:
    return not times.is_monotonic_increasing, times.max() - times.min()


def _row_of(text: str, column: TextColumn) -> int:
    texts, codes = column.distinct
    return int(np.argmax(codes == texts.index(text)))
