"""Reports that repeat one run's totals as it goes on, as `vegeta report -every` prints them."""

from collections.abc import Sequence
from typing import Any

from analysis.errors import DataError
from analysis.readers.registry import reader_of
from analysis.readers.source import Source

_LEAST_GROWTH = 1.1  # from the first report to the second; repetitions differ by less
_MOST_CHANGE_OF_RATE = 1.5

_Totals = dict[str, Any]


def continue_a_run(reports: Sequence[Source], announced: Sequence[bool]) -> list[bool]:
    """Return whether each report holds the requests of the one before it, and perhaps more.

    A report that a script has `announced` starts a run.
    """
    totals = [_totals(report) for report in reports]
    continues = [False]
    for earlier, later, is_new in zip(totals, totals[1:], announced[1:], strict=False):
        if is_new or earlier is None or later is None:
            continues.append(False)
        elif continues[-1]:  # the last report may follow at once
            continues.append(later == earlier or _has_grown(earlier, later, by=1))
        else:
            continues.append(_has_grown(earlier, later, by=_LEAST_GROWTH))
    return continues


def _totals(report: Source) -> _Totals | None:
    """Return the report's values, if its tool can print running totals."""
    if "latencies" not in report.head.lower():  # which spares other tools a second reading
        return None
    try:
        reading = reader_of(report).read(report, None)
    except DataError:
        return None
    return reading.values if reading.tool == "vegeta" and reading.values["duration_s"] else None


def _has_grown(earlier: _Totals, later: _Totals, by: float) -> bool:
    """Return whether the requests and the duration have both grown, and in step."""
    requests = _requests(later) / max(_requests(earlier), 1)
    duration: float = later["duration_s"] / earlier["duration_s"]
    in_step = 1 / _MOST_CHANGE_OF_RATE < requests / duration < _MOST_CHANGE_OF_RATE
    return requests > by and duration >= by and in_step


def _requests(totals: _Totals) -> int:
    return int(totals["requests_ok"] + totals["requests_failed"])
