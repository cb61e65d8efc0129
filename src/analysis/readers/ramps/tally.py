"""A log of single requests, added up for each second.

Beside the common shape, a tool's rows may have these columns, also where a row is no request:

- `users`: how many were active when the row ended
- `thread`: who sent the request, from which the users are counted if there is no `users`
- `iterations` and `dropped`: how many passes of a script ended, and how many were never started
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import polars as pl

from analysis.errors import DataError
from analysis.readers.ramps.climb import find_climb
from analysis.readers.ramps.profile import Profile, seconds_around
from analysis.readers.reading import Reading
from analysis.readers.requests import Log, reduce
from analysis.readers.requests.rows import with_absent
from analysis.readers.source import Source

_OPTIONAL = {"users": float, "iterations": float, "dropped": float}
_ROUNDING_S = 1e-6
_GOLDEN_RATIO = 1.618034


def reduce_with_climb(log: Log, duration_s: float | None) -> Reading:
    """Return what `reduce` gives, with `rising_share` if the load climbs."""
    tallies: list[SecondsTally] = []

    def batches() -> Iterator[pl.DataFrame]:
        tallies.append(SecondsTally(log.source))
        for rows in log.batches():
            yield rows  # first, so that a faulty row is refused before it is counted
            tallies[-1].add(rows)

    reading = reduce(replace(log, batches=batches), duration_s)
    climb = None
    with suppress(DataError):  # a log too long to be a ramp still has its totals
        climb = find_climb(tallies[0].profile())
    return reading.with_values(rising_share=climb.rising_share) if climb else reading


def second_of(time_s: pl.Expr) -> pl.Expr:
    """Return the whole second in which a time falls."""
    return (time_s + _ROUNDING_S).floor().cast(pl.Int64, strict=False).alias("second")


def requests_in(rows: pl.DataFrame) -> pl.Expr:
    """Return how many requests each row stands for."""
    is_request = pl.col("ok").is_not_null()
    return is_request * pl.col("requests") if "requests" in rows.columns else is_request


class SecondsTally:
    """Takes batches in any order, in memory that grows only with the log's seconds and threads."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._ends: list[pl.DataFrame] = []
        self._starts: list[pl.DataFrame] = []
        self._threads: list[pl.DataFrame] = []

    def add(self, rows: pl.DataFrame) -> None:
        """Take in rows that have `start_s` and `end_s`."""
        rows = with_absent(rows, _OPTIONAL)
        requests = requests_in(rows)
        end_s = pl.coalesce("end_s", "start_s")
        # A stamp that was cut to the second stands for any moment in it, so they are spread evenly.
        spread_s = pl.int_range(pl.len()) * _GOLDEN_RATIO % 1
        offset_s = pl.when((end_s == end_s.floor()).all()).then(spread_s).otherwise(0)
        start_s = pl.coalesce("start_s", "end_s") + offset_s
        ends = rows.group_by(second_of(end_s)).agg(
            pl.sum("iterations", "dropped"),
            ended=requests.sum(),
            waited_s=(requests * pl.col("latency_s")).sum(),
            users_sum=pl.sum("users"),
            users_count=pl.count("users"),
        )
        self._ends.append(ends.drop_nulls("second"))
        starts = rows.group_by(second_of(start_s)).agg(sent=requests.sum())
        self._starts.append(starts.drop_nulls("second"))
        if "thread" in rows.columns:
            lives = rows.group_by("thread").agg(first=start_s.min(), last=end_s.max())
            self._threads.append(lives)

    def profile(self) -> Profile:
        """Return the load in each second."""
        ends = pl.concat(self._ends, how="vertical_relaxed")
        starts = pl.concat(self._starts, how="vertical_relaxed")
        if ends.is_empty():
            raise self._source.error("the log has no times, so it cannot show how its load rose")
        seconds = seconds_around(self._source, np.append(ends["second"], starts["second"]))

        def total(table: pl.DataFrame, name: str) -> np.ndarray:
            places = seconds.searchsorted(table["second"].to_numpy())
            return np.bincount(places, table[name].to_numpy(), len(seconds))

        with np.errstate(invalid="ignore"):
            users = total(ends, "users_sum") / total(ends, "users_count")
        ended = total(ends, "ended")
        iterations = ends["iterations"].sum()
        requests_per_iteration = ended.sum() / float(iterations) if iterations else 1
        return Profile(
            second=seconds,
            users=self._living_threads(seconds) if self._threads else users,
            sent=total(starts, "sent"),
            ended=ended,
            dropped=total(ends, "dropped") * requests_per_iteration,
            waited_s=total(ends, "waited_s"),
        )

    def _living_threads(self, seconds: np.ndarray) -> np.ndarray:
        """Return how many threads had sent their first request and not yet ended their last."""
        lives = pl.concat(self._threads).group_by("thread").agg(pl.min("first"), pl.max("last"))
        begun = np.sort(lives["first"].to_numpy()).searchsorted(seconds + 0.5)
        finished = np.sort(lives["last"].to_numpy()).searchsorted(seconds)
        return np.asarray(begun - finished, dtype=float)
