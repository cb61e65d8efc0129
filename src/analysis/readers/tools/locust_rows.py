"""The rows of Locust's `_stats.csv` and `_stats_history.csv`."""

import csv
import re
from collections.abc import Iterator
from http import HTTPMethod
from itertools import groupby
from typing import NamedTuple

from analysis.readers.delimited import find_layout, parse_number
from analysis.readers.json_values import LARGEST_NUMBER
from analysis.readers.printed import NUMBER
from analysis.readers.source import Source

# The history has some of these with `total_` before them.
_COLUMNS = (
    "type",
    "name",
    "timestamp",
    "user_count",
    "request_count",
    "failure_count",
    "requests/s",
    "average_response_time",
    "median_response_time",
    "max_response_time",
    "99%",
    "average_content_size",
)
_AGGREGATED = "aggregated"


class Row(NamedTuple):
    """A row of statistics, whose figures include the failures.

    `kind` is its `Type`. An `Aggregated` row repeats others, which are its `parts` if saved.
    """

    source: Source
    line: int
    kind: str
    name: str
    numbers: dict[str, float | None]
    parts: tuple["Row", ...] = ()

    def need(self, name: str) -> float:
        value = self.numbers.get(name)
        if value is None or not 0 <= value < LARGEST_NUMBER:
            heading = name.replace("_", " ")
            raise self.source.error(f"expected a number under {heading!r}", self.line)
        return value

    def percentiles_ms(self) -> dict[str, float]:
        """Return the percentiles that the row has, under ranks such as `99.9`."""
        found = {}
        for name, ms in self.numbers.items():
            match = re.fullmatch(rf"({NUMBER})%", name.replace(",", "."))
            if match and ms and ms > 0:
                found[match[1]] = ms
        return found


def http_parts(aggregate: Row) -> list[Row]:
    """Return the rows of HTTP requests, or all if a script fired only other events."""
    return [row for row in aggregate.parts if is_http(row)] or list(aggregate.parts)


def is_http(row: Row) -> bool:
    """Return whether a row's type is a method of HTTP."""
    return row.kind.upper() in HTTPMethod.__members__


def aggregates(source: Source) -> Iterator[Row]:
    """Yield each `Aggregated` row, with the other rows of its time stamp as its parts."""
    for _, of_one_time in groupby(_rows(source), lambda row: row.numbers.get("timestamp")):
        rows = list(of_one_time)
        parts = tuple(row for row in rows if row.kind != _AGGREGATED)
        for row in rows:
            if row.kind == _AGGREGATED:
                yield row._replace(parts=parts)


def _rows(source: Source) -> Iterator[Row]:
    layout = find_layout(source, [*_COLUMNS, *(f"total_{name}" for name in _COLUMNS)])
    names = [name.removeprefix("total_") for name in layout.names]
    if "request_count" not in names:
        raise source.error("expected 'Request Count', as from Locust 1.0 on", layout.header_line)
    rows = csv.reader((line for _, line in source.lines()), delimiter=layout.separator)
    try:
        for cells in rows:
            if rows.line_num <= layout.header_line or not "".join(cells).strip():
                continue
            if len(cells) < len(names):
                raise source.error("cut short: the row lacks columns", rows.line_num)
            row = dict(zip(names, cells, strict=False))
            is_aggregate = row.get("name", "").strip().lower() == _AGGREGATED
            kind = _AGGREGATED if is_aggregate else row.get("type", "").strip()
            numbers = {name: parse_number(cell, layout.decimal) for name, cell in row.items()}
            yield Row(source, rows.line_num, kind, row.get("name", "").strip(), numbers)
    except csv.Error as fault:
        raise source.error(f"not a CSV row: {fault}", rows.line_num) from None
