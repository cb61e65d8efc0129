"""Locust's `_stats.csv` and `_stats_history.csv`."""

import csv
import re
from collections.abc import Iterator
from http import HTTPMethod
from itertools import groupby
from typing import NamedTuple

from analysis.doubts import Doubt
from analysis.readers.delimited import find_layout, parse_number
from analysis.readers.json_values import LARGEST_NUMBER
from analysis.readers.plausibility import Times
from analysis.readers.printed import NUMBER
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import Outcomes, client_reading
from analysis.wording import listing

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
_CHARACTERS_SEARCHED = 4000

_SEVERAL_RUNS = Doubt("the history holds several runs, and only the last was read", "file")
_COARSE_HISTORY = Doubt(
    "the history is in whole seconds and may miss the run's end; prefer _stats.csv", "file"
)


class _Row(NamedTuple):
    """A row of statistics, whose figures include the failures.

    `kind` is its `Type`. An `Aggregated` row repeats others, which are its `parts` if saved.
    """

    source: Source
    line: int
    kind: str
    numbers: dict[str, float | None]
    parts: tuple["_Row", ...] = ()

    def need(self, name: str) -> float:
        value = self.numbers.get(name)
        if value is None or not 0 <= value < LARGEST_NUMBER:
            heading = name.replace("_", " ")
            raise self.source.error(f"expected a number under {heading!r}", self.line)
        return value


class _Run(NamedTuple):
    first: _Row
    last: _Row
    follows_another: bool


def recognise(source: Source) -> bool:
    """Return whether Locust's headings are near the start."""
    start = source.head[:_CHARACTERS_SEARCHED].lower()
    return "requests/s" in start and "average content size" in start


def read(source: Source, duration_s: float | None) -> Reading:
    """Return the totals of the last `Aggregated` row, less the events that are no requests."""
    first, last, follows_another = _last_run(source)
    rows = _rows_of_requests(last)
    count = sum(row.need("request_count") for row in rows)
    failed = sum(row.need("failure_count") for row in rows)
    if not count or failed > count:
        raise source.error(f"Locust recorded {count:.0f} requests, {failed:.0f} failed", last.line)
    received = round(_total(rows, "average_content_size"))
    mean_s = _total(rows, "average_response_time") / count / 1000

    warnings = []
    if rows != [last]:
        warnings.append(_events_doubt(last, has_percentiles=len(rows) == 1))
    if follows_another:
        warnings.append(_SEVERAL_RUNS)
    if "timestamp" in last.numbers:  # a history, whose rate is only a recent one
        taken_s = max(last.need("timestamp") - first.need("timestamp"), 0)
        warnings.append(_COARSE_HISTORY)
    else:
        per_s = last.need("requests/s")
        taken_s = last.need("request_count") / per_s if per_s else 0
    longest_ms = max(row.numbers.get("max_response_time") or 0 for row in rows)
    return client_reading(
        "Locust",
        Outcomes(int(count - failed), int(failed), mixed_in=int(failed)),
        Times(mean_s, _percentiles_s(rows[0]) if len(rows) == 1 else {}, longest_ms / 1000),
        duration_s=taken_s,
        received=received,
        payload=received,
        warnings=warnings,
    )


def _rows_of_requests(aggregate: _Row) -> list[_Row]:
    """Return the aggregate, or its HTTP requests if a script fired other events beside those."""
    used = [row for row in aggregate.parts if row.need("request_count")]
    requests = [row for row in used if _is_http(row)]
    return requests if 0 < len(requests) < len(used) else [aggregate]


def _is_http(row: _Row) -> bool:
    return row.kind.upper() in HTTPMethod.__members__


def _total(rows: list[_Row], average: str) -> float:
    return sum(row.need("request_count") * row.need(average) for row in rows)


def _events_doubt(aggregate: _Row, has_percentiles: bool) -> Doubt:
    kinds = sorted({row.kind for row in aggregate.parts if not _is_http(row)})
    text = f"rows of the type {listing(kinds, 3)} are no HTTP requests, and were left out"
    if not has_percentiles:
        text += "; Locust's percentiles include them, and so are unknown"
    return Doubt(text, "file")


def _percentiles_s(row: _Row) -> dict[str, float]:
    """Return the percentiles. Of a history's, only the median is of the whole run."""
    percentiles_ms = {}
    if "timestamp" not in row.numbers:
        for name, ms in row.numbers.items():
            if match := re.fullmatch(rf"({NUMBER})%", name.replace(",", ".")):
                percentiles_ms[match[1]] = ms
    percentiles_ms["50"] = row.numbers.get("median_response_time")
    return {rank: ms / 1000 for rank, ms in percentiles_ms.items() if ms and ms > 0}


def _last_run(source: Source) -> _Run:
    """Return the rows since the counts last began: with the file, --reset-stats or Start."""
    run = None
    follows_another = False
    previous_count = 0.0
    was_stopped = False
    for row in _aggregates(source):
        count = row.need("request_count")
        stopped = row.numbers.get("user_count") == 0
        if run is None or count < previous_count or (was_stopped and not count):
            if was_stopped and previous_count:
                follows_another = True
            run = _Run(first=row, last=row, follows_another=follows_another)
        elif count > previous_count or not stopped:
            run = run._replace(last=row)
        previous_count = count
        was_stopped = stopped
    if run is None:
        raise source.error("there is no Aggregated row: the end is missing, or it was deleted")
    return run


def _aggregates(source: Source) -> Iterator[_Row]:
    """Yield each `Aggregated` row, with the other rows of its time stamp as its parts."""
    for _, of_one_time in groupby(_rows(source), lambda row: row.numbers.get("timestamp")):
        rows = list(of_one_time)
        parts = tuple(row for row in rows if row.kind != _AGGREGATED)
        for row in rows:
            if row.kind == _AGGREGATED:
                yield row._replace(parts=parts)


def _rows(source: Source) -> Iterator[_Row]:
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
            yield _Row(source, rows.line_num, kind, numbers)
    except csv.Error as fault:
        raise source.error(f"not a CSV row: {fault}", rows.line_num) from None
