"""How much `y` grows per unit of `x`, and the ratio of two such slopes."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import name_runs
from analysis.checks.held import count_held
from analysis.checks.sample import Sample, take_sample
from analysis.checks.sharing import FOOTPRINT
from analysis.design.columns import REPETITION
from analysis.design.scenarios import LOAD
from analysis.doubts import UPPER_BOUND, Doubt
from analysis.errors import DataError
from analysis.estimators.formulas import formula_names, least_squares
from analysis.estimators.result import Result
from analysis.plot.marks import plot_fit
from analysis.stats import regression
from analysis.stats.intervals import fieller, t_bounds
from analysis.stats.regression import Line

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A departure from the line is worth a warning if it is this unlikely by chance, and at least this
# share of the line's rise.
_UNLIKELY, _MATERIAL = 0.01, 0.02
_THROUGH_ZERO = "through zero"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Slope(Result):
    """A straight line of `y` against `x`.

    Attributes
    ----------
    estimate, low, high : float
        The slope and its 95% bounds, which are None if there is no spread to go by. A line through
        zero includes any fixed cost, so its estimate is an upper bound, and `low` is 0.
    intercept : float
        The line's value where `x` is 0.
    robust : float or None
        Theil and Sen's slope, which outlying runs do not move. A line through zero has none.
    method : {"one line per repetition", "least squares, HC3", "through zero"}
    se, df : float, int
        The slope's standard error, and its degrees of freedom.
    by_repetition : pandas.Series
        Each repetition's own slope. It is empty with the other methods.
    """

    x: str
    y: str
    estimate: float
    low: float | None
    high: float | None
    intercept: float
    robust: float | None
    method: str
    se: float
    df: int
    by_repetition: pd.Series

    @property
    def model(self) -> Any:
        """The same line in statsmodels. With one per repetition, its term `x` is their mean."""
        names = formula_names(self.runs)
        formula = f"{names[self.y]} ~ {names[self.x]}"
        if len(self.by_repetition):
            formula += " * C(repetition, Sum)"
        if self.method == _THROUGH_ZERO:
            formula += " - 1"
        return least_squares(formula, self.runs)

    @property
    def sentence(self) -> str:
        slope = wording.interval(self.estimate, self.low, self.high, wording.unit(self.y))
        if self.method == _THROUGH_ZERO:
            slope = f"at most {slope}"
        step = "connection" if self.x == "connections" else f"unit of {self.x}"
        runs = wording.count(self.n_runs, f"{self.origin} run")
        return f"Each further {step} adds {slope} to {wording.name(self.y)}, from {runs}."

    def to_row(self) -> dict[str, Any]:
        row = super().to_row()
        return row | {"verdict": UPPER_BOUND} if self.method == _THROUGH_ZERO else row

    def _draw(self, ax: "Axes", **look: Any) -> None:
        tried = self.runs[self.x]
        start = 0 if self.method == _THROUGH_ZERO else tried.min()
        at = np.linspace(start, tried.max(), 200)
        line = pd.Series(self.intercept + self.estimate * at, at)
        plot_fit(ax, self.runs, self.x, self.y, line, **look)


def fit_slope(runs: pd.DataFrame, x: str, y: str) -> Slope:
    """Estimate how much `y` grows for each unit of `x`.

    Each repetition gets its own least-squares line, and the answer is the t interval of their
    slopes. One line through all runs would be too sure of itself, so it is used, with HC3 errors,
    only where there are no repetitions. Memory above its baseline at a single count of connections
    gets a line through zero, which is only an upper bound. Curvature and outlying runs are
    reported, and no run is dropped for them; Theil and Sen's slope shows how much they matter.

    For memory or descriptors against `connections`, a run counts with the connections that it
    really held, as `connections_held` and over TCP the server's descriptors show them.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Its runs may differ in no factor but `x`. Rows that share `x` and a
        `repetition` are samples of one run, and count as their mean.
    x : str
        A column of numbers, such as `connections`.
    y : str
        The metric.

    Returns
    -------
    Slope
        The slope is `.estimate`, with the 95% bounds `.low` and `.high`. A bound that cannot be
        computed is None, and `.warnings` says why.

    Examples
    --------
    >>> runs = pd.DataFrame({"connections": [100, 500] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs["memory_delta_kib"] = [3000, 11800, 3100, 12300, 2900, 12500]
    >>> line = fit_slope(runs, "connections", "memory_delta_kib")
    >>> print(f"{line.estimate:.1f} KiB ({line.low:.1f} to {line.high:.1f})")
    23.0 KiB (20.5 to 25.5)
    """
    sample = take_sample(runs, y, [x], numeric=[x], merge_samples=True)
    if x == LOAD and (y in FOOTPRINT or y.startswith("memory_")):
        count_held(sample, y)
    lines = _line_per_repetition(sample, x, y)
    if lines:
        line, method = regression.mean_line(list(lines.values())), "one line per repetition"
    elif sample.rows[x].nunique() > 1:
        line, method = _one_line(sample, x, y), "least squares, HC3"
    else:
        line, method = _through_zero(sample, x, y), _THROUGH_ZERO
    low, high = t_bounds(line.slope, line.se, line.df)

    if method == _THROUGH_ZERO and low is not None:
        low = min(low, 0.0)

    robust = None
    if method != _THROUGH_ZERO:
        robust = regression.theil_sen_slope(*_points(sample, x, y))
        _check_outliers(sample, x, y)
        _check_curvature(sample, x, y)
        _check_robust_slope(sample, line, robust)
    slopes = {repetition: each.slope for repetition, each in lines.items()}
    return Slope(
        x=x,
        y=y,
        estimate=line.slope,
        low=low,
        high=high,
        intercept=line.intercept,
        robust=robust,
        method=method,
        se=line.se,
        df=line.df,
        by_repetition=pd.Series(slopes, dtype=float, name="slope"),
        **sample.shared_fields(),
    )


def _points(sample: Sample, x: str, y: str) -> tuple[np.ndarray, np.ndarray]:
    return sample.rows[x].to_numpy(), sample.rows[y].to_numpy()


def _line_per_repetition(sample: Sample, x: str, y: str) -> dict[Hashable, Line]:
    """Return each repetition's line, or none unless two or more of them hold most of the runs."""
    rows = sample.rows
    if REPETITION not in rows:
        return {}
    xs, ys = _points(sample, x, y)
    lines, on_a_line = {}, np.zeros(len(rows), bool)
    for repetition, places in rows.groupby(REPETITION, observed=True).indices.items():
        if np.ptp(xs[places]) > 0:
            lines[repetition] = regression.least_squares_line(xs[places], ys[places])
            on_a_line[places] = True
    if len(lines) < 2 or on_a_line.mean() <= 0.5:
        return {}
    if not on_a_line.all():
        sample.rows = rows[on_a_line]
        lost = name_runs(rows[~on_a_line])
        sample.warn("left out", f"Left out: {lost}, in no repetition with two values of {x}.")
    return lines


def _one_line(sample: Sample, x: str, y: str) -> Line:
    runs_per_value = sample.rows[x].value_counts()
    if len(runs_per_value) == 2 and runs_per_value.min() == 1:
        sample.warn(
            "no interval",
            f"No interval: one run alone fixes an end of the line. Add a third value of {x}, "
            "or repeat the runs.",
        )
        return regression.least_squares_line(*_points(sample, x, y))
    if runs_per_value.max() == 1:
        sample.warn(
            "design",
            "Nothing was repeated, so the interval covers only the scatter about this one "
            "line. Three or more repetitions would show how far the slope itself varies.",
        )
    return regression.hc3_line(*_points(sample, x, y))


def _through_zero(sample: Sample, x: str, y: str) -> Line:
    """Return the line at one value of `x`. Only memory above a baseline is known to start at 0."""
    at = float(sample.rows[x].iloc[0])
    if (x, y) != ("connections", "memory_delta_kib") or at <= 0:
        raise DataError(f"a slope needs two or more values of {x}, but every run has {at:g}")
    text = (
        f"With {at:,.0f} connections as the only count, the cost of each includes any fixed cost, "
        "and is an upper bound. Measure three or more counts."
    )
    sample.warn(UPPER_BOUND, text)
    return regression.line_through_zero(*_points(sample, x, y))


def _doubts_of_outliers(sample: Sample) -> list[Doubt]:
    return [doubt for doubt in sample.warnings if doubt.kind == "outlying runs"]


def _check_outliers(sample: Sample, x: str, y: str) -> None:
    """Warn of runs far from the line, unless some already stand out from their own repeats."""
    if _doubts_of_outliers(sample):
        return
    xs, ys = _points(sample, x, y)
    distances = regression.outlying_residuals(xs, ys, _UNLIKELY)
    is_far = distances > _MATERIAL * np.ptp(ys)
    if not is_far.any():
        return
    far = sample.rows[is_far]
    distance = f"{wording.number(distances.max())} {wording.unit(y)}".strip()
    sample.warn(
        "outlying runs",
        f"Outlying, up to {distance} off the line, and kept in the fit: {name_runs(far)}. "
        "Check the raw files.",
        far.index,
    )


def _check_curvature(sample: Sample, x: str, y: str) -> None:
    curvature = regression.curvature_of(*_points(sample, x, y))
    if curvature and curvature.bow >= _MATERIAL and curvature.p_value < _UNLIKELY:
        bends = "steepens" if curvature.steepens else "flattens"
        sample.warn(
            "shape",
            f"The line is curved: it {bends} with {x}, bowing by {curvature.bow:.0%} of its rise "
            f"({wording.p_value(curvature.p_value)}). "
            "Read the slope as an average over this range only.",
        )


def _check_robust_slope(sample: Sample, line: Line, robust: float) -> None:
    """Warn if the robust slope differs, and either leaves the interval or has outliers to blame."""
    if abs(robust - line.slope) <= _MATERIAL * abs(line.slope):
        return
    text = (
        f"The robust (Theil-Sen) slope is {wording.number(robust)}, against "
        f"the fitted {wording.number(line.slope)}; look at the residuals."
    )
    low, high = t_bounds(line.slope, line.se, line.df)
    outliers = _doubts_of_outliers(sample)
    if low is not None and high is not None and not low <= robust <= high:
        sample.warn("outlying runs", text)
    elif outliers:
        sample.warn("outlying runs", text, [run for doubt in outliers for run in doubt.runs])


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SlopeRatio(Result):
    """One slope as a multiple of another, with its 95% bounds."""

    estimate: float | None
    low: float | None
    high: float | None

    @property
    def sentence(self) -> str:
        if self.estimate is None:
            return "The slopes have no ratio."
        return f"The ratio of the slopes is {wording.interval(self.estimate, self.low, self.high)}."


def slope_ratio(top: Slope, bottom: Slope) -> SlopeRatio:
    """Return `top / bottom` with Fieller's bounds, paired where both have the same repetitions."""
    if top.origin != bottom.origin:
        raise DataError(f"one slope is {top.origin} and the other {bottom.origin}")
    df, covariance = min(top.df, bottom.df), _covariance(top, bottom)
    bounds = fieller(top.estimate, bottom.estimate, top.se**2, bottom.se**2, df, covariance)
    lack = ""
    if bottom.estimate == 0:
        lack = "No ratio: the second slope is zero."
    elif _THROUGH_ZERO in (top.method, bottom.method):
        lack = "The ratio has no bounds, since one count of connections gives only an upper bound."
    elif not math.isfinite(top.se + bottom.se):
        lack = "The ratio has no interval, because a slope has none."
    elif bounds is None:
        lack = "The ratio has no bounds: the second slope may be zero. Add repetitions."
    low, high = bounds if bounds and not lack else (None, None)
    return SlopeRatio(
        estimate=top.estimate / bottom.estimate if bottom.estimate else None,
        low=low,
        high=high,
        origin=top.origin,
        runs=pd.concat([top.runs, bottom.runs]),
        n_runs=top.n_runs + bottom.n_runs,
        doubts=(Doubt(lack, "no interval"),) if lack else (),
    )


def _covariance(one: Slope, other: Slope) -> float:
    """Return the covariance of two slopes, which is 0 unless they have the same repetitions."""
    slopes = one.by_repetition
    if len(slopes) < 2 or not slopes.index.equals(other.by_repetition.index):
        return 0.0
    return float(slopes.cov(other.by_repetition)) / len(slopes)
