"""Locust's `_stats.csv` and `_stats_history.csv`."""

import csv
import re
from collections.abc import Iterator
from typing import NamedTuple

from analysis.errors import Caveat
from analysis.readers.delimited import find_layout, parse_number
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.readers.summaries import NUMBER, client_reading

_TOTALS = ("request_count", "failure_count", "average_response_time", "average_content_size")
_OTHERS = ("name", "timestamp", "requests/s", "median_response_time", "99%", "user_count")
_ROUNDED = Caveat("Locust rounds its percentiles to whole milliseconds and two digits", "tool")


class _Aggregate(NamedTuple):
    line: int
    numbers: dict[str, float | None]


def recognise(source: Source) -> bool:
    """Whether Locust's headings are near the start."""
    start = source.head[:4000].lower()
    return "requests/s" in start and "average content size" in start


def read(source: Source, duration_s: float | None) -> Reading:
    """The last `Aggregated` row, which repeats the endpoints' rows and includes the failures."""
    first = last = None
    warnings: list[str] = [_ROUNDED]
    stopped, before = False, 0.0
    for row in _aggregates(source):
        count, idle = _need(source, row, "request_count"), row.numbers.get("user_count") == 0
        if last is None or count < before or (stopped and not count):
            first = row  # of the history, since --reset-stats, or since Start in the web interface
            if stopped and before:
                warnings[1:] = ["the history holds several runs, and only the last was read"]
        if first is row or count > before or not idle:
            last = row
        stopped, before = idle, count
    if first is None or last is None:
        raise source.error("cut short: there is no Aggregated row")
    count, failed, mean_ms, mean_bytes = (_need(source, last, name) for name in _TOTALS)
    if not count or failed > count:
        raise source.error(f"Locust recorded {count:.0f} requests, {failed:.0f} failed", last.line)
    history = "timestamp" in last.numbers
    if history:  # its rate and percentiles cover only the last few seconds
        window_s = _need(source, last, "timestamp") - _need(source, first, "timestamp")
    else:
        window_s = count / per_s if (per_s := _need(source, last, "requests/s")) else 0
    ranks = {
        rank[1]: ms
        for name, ms in last.numbers.items()
        if (rank := re.fullmatch(rf"({NUMBER})%", name.replace(",", ".")))
    }
    ranks = ({} if history else ranks) | {"50": last.numbers.get("median_response_time")}
    coarse = "the history is in whole seconds and may miss the run's end; prefer _stats.csv"
    return client_reading(
        "Locust",
        ok=int(count - failed),
        failed=int(failed),
        mixed_in=int(failed),
        duration_s=max(window_s, 0),
        mean_s=mean_ms / 1000,
        percentiles_s={rank: (ms or 0) / 1000 for rank, ms in ranks.items()},
        received=round(count * mean_bytes),
        payload=round(count * mean_bytes),
        warnings=warnings + [coarse] * history,
    )


def _need(source: Source, row: _Aggregate, name: str) -> float:
    value = row.numbers.get(name)
    if value is None or not 0 <= value < 1e19:
        raise source.error(f"expected a number under {name.replace('_', ' ')!r}", row.line)
    return value


def _aggregates(source: Source) -> Iterator[_Aggregate]:
    wanted = [prefix + name for name in (*_TOTALS, *_OTHERS) for prefix in ("", "total_")]
    layout = find_layout(source, wanted)
    names = [name.removeprefix("total_") for name in layout.names]
    if "request_count" not in names:
        raise source.error("expected 'Request Count', as from Locust 1.0 on", layout.header_line)
    rows = csv.reader((line for _, line in source.lines()), delimiter=layout.separator)
    try:
        for cells in rows:
            if rows.line_num <= layout.header_line or not any(map(str.strip, cells)):
                continue
            if len(cells) < len(names):
                raise source.error("cut short: the row lacks columns", rows.line_num)
            row = dict(zip(names, cells, strict=False))
            if row.get("name", "").strip().lower() == "aggregated":
                numbers = {name: parse_number(cell, layout.decimal) for name, cell in row.items()}
                yield _Aggregate(rows.line_num, numbers)
    except csv.Error as fault:
        raise source.error(f"not a CSV row: {fault}", rows.line_num) from None
