"""Whether a log's clock stepped back, which would pile two times' requests into one."""

import polars as pl

from analysis.readers.requests.rows import with_absent
from analysis.readers.source import Source

_LEAST_STEP_S = 2
_MOST_STEPS = 3  # of one endpoint; a log with more is just not in the order of time


class ClockWatch:
    """Takes a log's requests in the file's order.

    A step back shows in both the start and the end of a request, beside the last one of its kind.
    So a log may be in the order of either, or sorted by name.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._latest: list[pl.DataFrame] = []  # the last request of each kind so far
        self._steps: list[pl.DataFrame] = []
        self._direction = 0

    def add(self, requests: pl.DataFrame) -> None:
        """Take in a batch, with the column `endpoint`."""
        kind = ["endpoint", "ok"]
        rows = with_absent(requests, {"line": int}).select(*kind, "line", "start_s", "end_s")
        rows = pl.concat([*self._latest, rows])
        self._latest = [rows.unique(kind, keep="last")]
        moved_s = pl.max_horizontal(pl.col("start_s", "end_s").diff().over(kind))
        rows = rows.with_columns(back_s=-moved_s)
        self._direction -= int(rows["back_s"].sign().sum())
        steps = rows.filter(pl.col("back_s") > _LEAST_STEP_S)
        self._steps.append(steps.group_by(kind).head(_MOST_STEPS + 1))

    def check(self) -> None:
        """Raise if the log runs forward but for a step or a few."""
        steps = pl.concat(self._steps)
        if steps.is_empty() or self._direction <= 0:
            return
        if (steps.group_by("endpoint", "ok").len()["len"] > _MOST_STEPS).any():
            return
        first = steps.sort("line").row(0, named=True)
        raise self._source.error(
            f"the clock steps back by {first['back_s']:,.0f} s, or another log was appended here, "
            "so requests of different loads share their times; cut the log at this line",
            first["line"],
        )
