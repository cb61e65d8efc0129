"""The pauses between runs that a tool appended to one log."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from analysis.readers.requests.log import LONG_PAUSE_S, Log
from analysis.readers.requests.rows import least, most

# A load may rest by itself, as users do who think. A pause is this many times as long as
_TIMES_MOST_RESTS = 5  # nine in ten of the rests,
_TIMES_USUAL_REST = 20  # or, if it is a long pause, as the usual rest between two requests.


class Pause(NamedTuple):
    """A time in which no request was under way."""

    start_s: float
    length_s: float


class Activity:
    """When requests were under way, in memory that grows only with the seconds of a log."""

    def __init__(self) -> None:
        self._requests = 0
        self._seconds_with_a_start: set[int] = set()
        self._spans: list[tuple[float, float]] = []

    def add(self, start: pl.Series, end: pl.Series) -> None:
        """Take in the times of some requests, in any order."""
        second = start.cast(pl.Int64, strict=False)
        seconds = second.unique().drop_nulls()
        self._requests += len(start)
        self._seconds_with_a_start.update(seconds)
        if most(seconds) - least(seconds) < len(seconds):  # none is missing, as is usual
            self._spans.append((least(start), most(end)))
            return
        times = pl.DataFrame({"second": second, "start": start, "end": end})
        spans = times.group_by("second").agg(pl.min("start"), pl.max("end"))
        self._spans += spans.select("start", "end").rows()

    def pauses(self, shortest_s: float) -> list[Pause]:
        """Return the pauses, in order. A server that stalls makes none, since requests wait."""
        if len(self._seconds_with_a_start) < 2:
            return []
        starts, ends = np.array(sorted(self._spans)).T
        idle_from = np.maximum.accumulate(ends)[:-1]
        idle_s = starts[1:] - idle_from
        is_pause = idle_s > max(shortest_s, self._longest_rest_s())
        pairs = zip(idle_from[is_pause], idle_s[is_pause], strict=True)
        return [Pause(float(start_s), float(length_s)) for start_s, length_s in pairs]

    def _longest_rest_s(self) -> float:
        """Return how long the load may be idle by its own rhythm."""
        rests_s = np.diff(sorted(self._seconds_with_a_start)) - 1
        most_s = np.quantile(rests_s, 0.9, method="lower")
        most_share_a_second = self._requests > 2 * len(self._seconds_with_a_start)
        usual_s = 0 if most_share_a_second else np.quantile(rests_s, 0.5, method="lower")
        long_s = max(LONG_PAUSE_S, _TIMES_USUAL_REST * float(usual_s))
        return min(_TIMES_MOST_RESTS * float(most_s), long_s)


def without_pauses(log: Log, pauses: Sequence[Pause]) -> Log:
    """Return the log on a clock that stands still during the pauses."""
    middles_s = np.array([pause.start_s + pause.length_s / 2 for pause in pauses])
    paused_s = np.cumsum([0, *(pause.length_s for pause in pauses)])

    def batches() -> Iterator[pl.DataFrame]:
        for rows in log.batches():
            moments_s = rows["end_s"].fill_null(rows["start_s"]).to_numpy()
            earlier_s = pl.Series(paused_s[middles_s.searchsorted(moments_s)])
            yield rows.with_columns(rows["start_s"] - earlier_s, rows["end_s"] - earlier_s)

    return replace(log, batches=batches)
