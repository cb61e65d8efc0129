"""How far one side lies above another, in the metric's own unit and as a ratio."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.errors import DataError
from analysis.stats.factors import levels
from analysis.stats.flags import name_runs
from analysis.stats.interval import ALPHA, Interval, t_bounds
from analysis.stats.marks import plot_intervals
from analysis.stats.ratios import fieller, welch_df
from analysis.stats.result import Result
from analysis.stats.sample import Sample, require_columns, take_sample
from analysis.vocabulary import protocol_name

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Difference(Result):
    """The `statistic` of `y` for `second` less that for `first`, and the one over the other."""

    y: str
    by: str
    first: Any
    second: Any
    statistic: str
    estimate: float
    low: float | None
    high: float | None
    ratio: float | None
    ratio_low: float | None
    ratio_high: float | None
    paired: bool

    @property
    def sentence(self) -> str:
        first, second = (wording.condition({self.by: side}) for side in (self.first, self.second))
        gap = Interval(self.estimate, self.low, self.high)
        ratio = Interval(self.ratio, self.ratio_low, self.ratio_high)
        return (
            f"In {wording.name(self.y)}, {second} less {first} is {gap:{wording.unit(self.y)}}, "
            f"by the {self.statistic} of {self.n_runs:,} {self.origin} runs"
            + " paired by repetition" * self.paired
            + f". The ratio is {ratio}" * (self.ratio is not None)
            + "."
        )

    def _draw(self, ax: "Axes", **look: Any) -> None:
        name = " − ".join(map(wording.level, (self.second, self.first)))
        row = {"name": name, "estimate": self.estimate, "low": self.low, "high": self.high}
        plot_intervals(ax, pd.DataFrame([row]), **look)
        ax.axvline(0, color=look["color"], linewidth=0.7, linestyle="--")
        ax.set_xlabel(f"difference in {wording.label(self.y)}, by the {self.statistic}")


def difference(
    runs: pd.DataFrame, y: str, by: str, between: Sequence[Any], *, statistic: str = "mean"
) -> Difference:
    """The second value of `by` in `between` less the first, and their ratio.

    `statistic` is taken over the runs: `mean`, `median`, or a percentile such as `p99`. For the
    tail of the requests within runs, take the mean of a column such as `latency_p99_s`.
    """
    share = _share(statistic)
    require_columns(runs, [by, y])
    spelt = (lambda name: protocol_name(str(name))) if by == "protocol" else (lambda name: name)
    pair = [] if isinstance(between, str) else list(map(spelt, between))
    if len(pair) != 2 or pair[0] == pair[1]:
        raise DataError(f"between must be two different values of {by}, not {between!r}")
    chosen = runs[by].map(spelt, "ignore").isin(pair)
    sample = take_sample(runs[chosen], y, [by]) if chosen.any() else None
    if sample is None or sample.rows[by].nunique() < 2:
        there = wording.listing(levels(runs.dropna(subset=[y])[by]))
        raise DataError(
            f"{y} needs usable runs of both {pair[0]!r} and {pair[1]!r}; {by} has {there}"
        )
    a, b, paired = _sides(sample, y, by, pair, averaged=share is None)
    gap, ratio = _means(a, b, paired) if share is None else _quantiles(a, b, paired, share)
    if gap.low is None:
        least = 2 if share is None else math.ceil(math.log(ALPHA / 2, max(share, 1 - share)))
        sample.warn(
            "no interval",
            f"An interval for the {statistic} takes {least:,} runs of each, and one has "
            f"{min(len(a), len(b)):,}; measure more"
            + ("." if share is None else ", or take the mean of each run's own percentile."),
        )
    if ratio.estimate is None or (ratio.low is None and gap.low is not None):
        text = f"The ratio has no bounds, since a side's {statistic} may be 0 or less."
        sample.warn("no interval", text)
    return Difference(
        y=y, by=by, first=pair[0], second=pair[1], statistic=statistic, paired=paired,
        estimate=gap.estimate or 0.0, low=gap.low, high=gap.high,
        ratio=ratio.estimate, ratio_low=ratio.low, ratio_high=ratio.high, **sample.shared_fields(),
    )  # fmt: skip


def _share(statistic: str) -> float | None:
    match = re.fullmatch(
        r"p(\d\d?(\.\d{1,6})?)", "p50" if statistic == "median" else str(statistic)
    )
    if statistic != "mean" and not (match and float(match[1])):
        raise DataError(f"statistic must be mean, median or one like p99.9, not {statistic!r}")
    return float(match[1]) / 100 if match else None


def _sides(
    sample: Sample, y: str, by: str, pair: Sequence[Any], averaged: bool
) -> tuple[np.ndarray, np.ndarray, bool]:
    """Each side's independent values, and whether they are in pairs."""
    rows = sample.rows
    a, b = (rows.loc[rows[by] == side, y] for side in pair)
    if "repetition" not in rows or rows["repetition"].hasnans:
        return a.to_numpy(), b.to_numpy(), False
    means = [side.groupby(rows["repetition"], observed=True).mean() for side in (a, b)]
    if min(map(len, means)) > 1 and averaged:
        a, b = means
    shared = means[0].index.intersection(means[1].index)
    whole = len(shared) == len(a) == len(b)  # a percentile has no runs to spare
    if len(shared) <= max(len(a), len(b), 2) / 2 or not (averaged or whole):
        return a.to_numpy(), b.to_numpy(), False
    if (lone := ~rows["repetition"].isin(shared)).any():
        runs = f"{wording.count(int(lone.sum()), 'run')} ({name_runs(rows[lone])})"
        sample.warn("left out", f"Left out: {runs} whose repetition lacks the other side.")
        sample.rows = rows[~lone]
    return means[0].loc[shared].to_numpy(), means[1].loc[shared].to_numpy(), True


def _means(a: np.ndarray, b: np.ndarray, paired: bool) -> tuple[Interval, Interval]:
    """The paired or Welch's t interval, and for the ratio Fieller's, or else one on its log."""
    first, second, n = float(a.mean()), float(b.mean()), np.array([len(a), len(b)])
    ratio = second / first if first > 0 else None
    if n.min() < 2:
        return Interval(second - first), Interval(ratio)
    parts = np.array([a.var(ddof=1), b.var(ddof=1)]) / n
    df = len(a) - 1 if paired else welch_df(parts, n - 1)
    variance = (b - a).var(ddof=1) / len(a) if paired else parts.sum()
    gap = Interval(second - first, *t_bounds(second - first, math.sqrt(variance), df))
    covariance = (parts.sum() - variance) / 2
    bounds: Any = fieller(second, first, parts[1], parts[0], df, covariance)
    if not bounds and min(a.min(), b.min()) > 0:  # the first mean is vague, but it is not 0
        u, v = ((len(x) - 1) * np.log((x.sum() - x).clip(x.min())) for x in (a, b))  # the jackknife
        se = scipy.stats.sem(v - u) if paired else math.hypot(*map(scipy.stats.sem, (u, v)))
        bounds = tuple(np.exp(np.array(t_bounds(math.log(second / first), se, df))))
    least = 0 if b.min() >= 0 else -math.inf
    return gap, Interval.of(ratio, *np.fmax(bounds, least) if bounds and first > 0 else ())


def _quantiles(
    a: np.ndarray, b: np.ndarray, paired: bool, share: float
) -> tuple[Interval, Interval]:
    """Each side's interval from order statistics, joined as Zou and Donner do (MOVER)."""
    tests = (scipy.stats.quantile_test(side, p=share) for side in (a, b))
    bounds = [test.confidence_interval(1 - ALPHA) for test in tests]
    ends = np.column_stack([[np.quantile(side, share) for side in (a, b)], bounds])
    above, r = np.array([a > ends[0, 0], b > ends[1, 0]] if paired else [[0]]), 0.0
    if above.std(axis=1).all():
        beyond = len(a) * min(share, 1 - share)
        r = np.corrcoef(above)[0, 1] * beyond / (beyond + 2)  # a few pairs agree by chance

    def joined(ends: np.ndarray) -> np.ndarray:
        down, up = ends[:, 0] - ends[:, 1], ends[:, 2] - ends[:, 0]
        one, other = np.array([[down[1], up[1]], [up[0], down[0]]])
        margins = np.sqrt(one**2 + other**2 - 2 * r * one * other) + 0 * ends.sum()  # both or none
        return np.asarray(ends[1, 0] - ends[0, 0] + np.array([0, -margins[0], margins[1]]))

    if (ends > 0).all():
        return Interval.of(*joined(ends)), Interval.of(*np.exp(joined(np.log(ends))))
    ratio = ends[1, 0] / ends[0, 0] if ends[0, 0] > 0 else None
    return Interval.of(*joined(ends)), Interval.of(ratio)
