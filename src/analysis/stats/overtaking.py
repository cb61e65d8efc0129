"""Dropping outlying loads, and the loss rate at which one protocol overtakes another."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from analysis.stats.crossover import find_crossover


def within_fences(runs: pd.DataFrame, cell: Sequence[str], y: str) -> pd.Series:
    """Tukey's rule: the runs within 1.5 interquartile ranges of their cell's quartiles."""
    cells = runs.groupby(list(cell), dropna=False)[y]
    first, third = (cells.transform("quantile", share) for share in (0.25, 0.75))
    return runs[y].between(first - 1.5 * (third - first), third + 1.5 * (third - first))


class Overtaking(NamedTuple):
    """As a `Crossover`, in the units of the loss rate. `table` has a row for each rate."""

    verdict: str
    estimate: float | None
    low: float | None
    high: float | None
    below: Any
    above: Any
    crossings: int
    table: pd.DataFrame


def overtaking(runs: pd.DataFrame, x: str, y: str, between: Sequence[str]) -> Overtaking:
    """A crossover on an axis that has room for 0: the log of `x` plus half its least step."""
    shift = float(runs.loc[runs[x] > 0, x].min()) / 2
    needed = runs.filter(["origin", "protocol", "repetition", y]).assign(**{x: runs[x] + shift})
    found = find_crossover(needed, x, y, between)
    estimate, low, high = (
        None if value is None else value - shift
        for value in (found.estimate, found.low, found.high)
    )
    table = found.table.rename(index=lambda value: round(value - shift, 9))
    return Overtaking(
        found.verdict, estimate, low, high, found.below, found.above, len(found.crossings), table
    )
