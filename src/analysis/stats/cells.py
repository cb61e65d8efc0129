"""The two sides of one cell, as the arrays that a comparison judges."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from analysis.stats.ratios import welch_df


class Mean(NamedTuple):
    """A mean whose squared error is `variance / n`."""

    mean: float
    variance: float
    n: float
    df: float


class Values(NamedTuple):
    """One value for each repetition of the baseline and of the candidate."""

    old: np.ndarray
    new: np.ndarray
    blocks: np.ndarray | None  # the repetitions, if the values are paired by them

    def less(self, times: float = 1) -> Mean:
        """The candidate's mean less `times` the baseline's: paired, or else as Welch has it."""
        old, new = times * self.old, self.new
        if not (len(old) and len(new)):
            return Mean(math.nan, math.nan, 0, 0)
        mean, n = float(new.mean() - old.mean()), 2 / (1 / len(old) + 1 / len(new))
        if self.blocks is not None:
            return Mean(mean, spread(new - old), len(old), len(old) - 1)
        if min(len(old), len(new)) == 1:  # the side with repeats lends its spread to the other
            longer = max(old, new, key=len)
            return Mean(mean, 2 * spread(longer), n, len(longer) - 1)
        counts = np.array([len(old), len(new)])
        parts = np.array([spread(old), spread(new)]) / counts
        return Mean(mean, float(parts.sum()) * n, n, welch_df(parts, counts - 1))


def spread(values: np.ndarray) -> float:
    """The variance, or NaN for fewer than two values."""
    return float(values.var(ddof=1)) if len(values) > 1 else math.nan


class Cell(NamedTuple):
    """The places of a cell's runs among `columns`, which hold the runs of both sides.

    `block` numbers the repetitions, `failed` marks the runs that broke off, and `lost` and `share`
    are their failed requests. A metric comes under `y:` and its name, so that none can clash.
    """

    columns: Mapping[str, np.ndarray]
    old: np.ndarray
    new: np.ndarray
    sequential: bool

    def having(self, name: str) -> "Cell":
        """The runs that did not fail, and have a value in this column."""
        good = ~self.columns["failed"] & np.isfinite(self.columns[name])
        return self._replace(old=self.old[good[self.old]], new=self.new[good[self.new]])

    def used(self, name: str) -> "Cell":
        """The runs whose value counts. A sequence needs both sides of a pair."""
        cell = self.having(name)
        if not self.sequential:
            return cell
        old, new = self.columns["block"][cell.old], self.columns["block"][cell.new]
        return cell._replace(old=cell.old[np.isin(old, new)], new=cell.new[np.isin(new, old)])

    def both(self, name: str) -> np.ndarray:
        """A column's values on either side."""
        return np.asarray(self.columns[name][np.append(self.old, self.new)])

    def values(self, name: str, log: bool = False) -> Values:
        """The mean of each repetition. They are paired only if that leaves no run out."""
        blocks, means = [], []
        for side in (self.old, self.new):
            found, places = np.unique(self.columns["block"][side], return_inverse=True)
            values = np.log(self.columns[name][side]) if log else self.columns[name][side]
            blocks.append(found)
            means.append(np.bincount(places, values) / np.bincount(places))
        paired = np.array_equal(blocks[0], blocks[1])
        return Values(means[0], means[1], blocks[0] if paired else None)
