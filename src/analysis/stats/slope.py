"""How much `y` grows per unit of `x`, and the ratio of two such slopes."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.errors import Caveat, DataError
from analysis.stats.flags import name_runs
from analysis.stats.interval import mean_and_error, t_bounds
from analysis.stats.marks import plot_fit
from analysis.stats.ratios import fieller
from analysis.stats.result import Result, formula_names, least_squares
from analysis.stats.sample import Sample, take_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# A departure from the line is worth a warning if it is this unlikely by chance, and at least this
# share of the line's rise.
_UNLIKELY, _MATERIAL = 0.01, 0.02
_THEIL_SEN_RUNS = 1000  # it compares all pairs


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Slope(Result):
    """A straight line. `robust` is the Theil-Sen slope, which outlying runs do not move."""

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
        x, y = (formula_names(self.runs)[name] for name in (self.x, self.y))
        terms = f"{x} * C(repetition, Sum)" if len(self.by_repetition) else x
        return least_squares(f"{y} ~ {terms}" + " - 1" * (self.robust is None), self.runs)

    def _draw(self, ax: "Axes", **look: Any) -> None:
        tried = self.runs[self.x]
        at = np.linspace(0 if self.robust is None else tried.min(), tried.max(), 200)
        line = pd.Series(self.intercept + self.estimate * at, at)
        plot_fit(ax, self.runs, self.x, self.y, line, **look)

    @property
    def sentence(self) -> str:
        slope = wording.interval(self.estimate, self.low, self.high, wording.unit(self.y))
        step = "connection" if self.x == "connections" else f"unit of {self.x}"
        runs = wording.count(self.n_runs, f"{self.origin} run")
        return f"Each further {step} adds {slope} to {wording.name(self.y)}, from {runs}."


def fit_slope(runs: pd.DataFrame, x: str, y: str) -> Slope:
    """Fit `y = intercept + slope * x`, one line per repetition where there are several."""
    sample = take_sample(runs, y, [x], numeric=[x])
    if sample.rows[x].nunique() == 1:
        return _through_origin(sample, x, y)
    lines = _line_per_repetition(sample, x, y)
    rows = sample.rows
    if len(lines):
        estimate, se, df = mean_and_error(lines["slope"])
        intercept, method = float(lines["intercept"].mean()), "one line per repetition"
    else:
        estimate, intercept, se, df = _least_squares(sample, x, y)
        method = "least squares, HC3"
    low, high = t_bounds(estimate, se, df)
    thinned = rows.sample(min(len(rows), _THEIL_SEN_RUNS), random_state=0)
    with np.errstate(invalid="ignore"):  # its own interval, unused here, fails on ties
        robust = float(scipy.stats.theilslopes(thinned[y], thinned[x]).slope)
    if not any(text.kind == "outlying runs" for text in sample.warnings):
        _check_outliers(sample, x, y)
    _check_curvature(sample, x, y)
    outlying = [text for text in sample.warnings if text.kind == "outlying runs"]
    outside = low is not None and high is not None and not low <= robust <= high
    if (outside or outlying) and abs(robust - estimate) > _MATERIAL * abs(estimate):
        sample.warn(
            "outlying runs",
            f"The robust (Theil-Sen) slope is {wording.number(robust)}, against "
            f"the fitted {wording.number(estimate)}; look at the residuals.",
            [] if outside else [run for text in outlying for run in text.runs],
        )
    return Slope(
        x=x, y=y, estimate=estimate, low=low, high=high, intercept=intercept, robust=robust,
        method=method, se=se, df=df, by_repetition=lines["slope"], **sample.shared_fields(),
    )  # fmt: skip


def _through_origin(sample: Sample, x: str, y: str) -> Slope:
    """One level of `x` fixes a line only for memory above a baseline, which starts at zero."""
    rows = sample.rows
    at = float(rows[x].iloc[0])
    if (x, y) != ("connections", "memory_delta_kib") or at <= 0:
        raise DataError(f"a slope needs two or more values of {x}, but every run has {at:g}")
    estimate, se, df = mean_and_error(rows[y] / at)
    low, high = t_bounds(estimate, se, df)
    sample.warn(
        "design",
        f"Only {wording.level(at)} connections were tried, so the line is drawn through zero and "
        f"includes any fixed cost{'' if df else '; one value gives no interval'}. "
        "Measure three or more counts, three or more times.",
    )
    return Slope(
        x=x, y=y, estimate=estimate, low=low, high=high, intercept=0.0, robust=None, se=se, df=df,
        method="through zero", by_repetition=pd.Series(dtype=float), **sample.shared_fields(),
    )  # fmt: skip


def _line_per_repetition(sample: Sample, x: str, y: str) -> pd.DataFrame:
    """Each repetition's line, or none if fewer than two repetitions hold most of the runs."""
    rows = sample.rows
    lines = {}
    if "repetition" in rows:
        whole = rows.groupby("repetition", observed=True)[x].transform("nunique") > 1
        if whole.mean() > 0.5 and rows.loc[whole, "repetition"].nunique() > 1:
            for repetition, block in rows[whole].groupby("repetition", observed=True):
                lines[repetition] = scipy.stats.linregress(block[x], block[y])[:2]
            if not whole.all():
                sample.rows = rows[whole]
                lost = f"{name_runs(rows[~whole])}, in no repetition with two values of {x}"
                sample.warn("left out", f"Left out: {lost}.")
    return pd.DataFrame.from_dict(lines, orient="index", columns=["slope", "intercept"])


def _powers(x: pd.Series, degree: int) -> np.ndarray:
    return np.vander((x - x.mean()) / np.ptp(x), degree + 1, increasing=True)


def _polynomial(x: pd.Series, y: pd.Series, degree: int) -> Any:
    from statsmodels.regression.linear_model import OLS

    return OLS(y.to_numpy(), _powers(x, degree)).fit()


def _least_squares(sample: Sample, x: str, y: str) -> tuple[float, float, float, int]:
    rows = sample.rows
    line = scipy.stats.linregress(rows[x], rows[y])
    counts = rows[x].value_counts()
    if len(counts) == 2 and counts.min() == 1:
        se = math.nan
        sample.warn(
            "no interval",
            f"No interval: one run alone fixes an end of the line. Add a third value of {x}, "
            "or repeat the runs.",
        )
    else:
        se = float(_polynomial(rows[x], rows[y], 1).HC3_se[1] / np.ptp(rows[x]))
        if counts.max() == 1:
            sample.warn(
                "design",
                "Nothing was repeated, so the interval covers only the scatter about this one "
                "line. Three or more repetitions would show how far the slope itself varies.",
            )
    return float(line.slope), float(line.intercept), se, len(rows) - 2


def _check_curvature(sample: Sample, x: str, y: str) -> None:
    rows = sample.rows
    if rows[x].nunique() < 3 or len(rows) < 5 or not np.ptp(rows[y]):
        return
    fit = _polynomial(rows[x], rows[y], 2)
    bow = abs(fit.params[2]) / 4 / np.ptp(rows[y])  # the parabola's distance from its chord
    if bow < _MATERIAL or not fit.pvalues[2] < _UNLIKELY:
        return
    sample.warn(
        "shape",
        f"The line is curved: it {'steepens' if fit.params[2] * fit.params[1] > 0 else 'flattens'} "
        f"with {x}, bowing by {bow:.0%} of its rise ({wording.p_value(fit.pvalues[2])}). "
        "Read the slope as an average over this range only.",
    )


def _check_outliers(sample: Sample, x: str, y: str) -> None:
    rows, n = sample.rows, len(sample.rows)
    if n < 6 or not np.ptp(rows[y]):
        return
    fit = _polynomial(rows[x], rows[y], 1)
    with np.errstate(divide="ignore", invalid="ignore"):
        inner = fit.get_influence().resid_studentized_internal
        outer = np.abs(inner) * np.sqrt((n - 3) / np.maximum(n - 2 - inner**2, 0))
    far = outer > scipy.stats.t.isf(_UNLIKELY / 2 / n, n - 3)
    far &= np.abs(fit.resid) > _MATERIAL * np.ptp(rows[y])
    if not far.any():
        return
    distance = f"{wording.number(np.abs(fit.resid[far]).max())} {wording.unit(y)}".strip()
    sample.warn(
        "outlying runs",
        f"Outlying, up to {distance} off the line, and kept in the fit: {name_runs(rows[far])}. "
        "Check the raw files.",
        rows.index[far],
    )


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class SlopeRatio(Result):
    """One slope as a multiple of another."""

    estimate: float | None
    low: float | None
    high: float | None

    @property
    def sentence(self) -> str:
        if self.estimate is None:
            return "The slopes have no ratio."
        return f"The ratio of the slopes is {wording.interval(self.estimate, self.low, self.high)}."


def slope_ratio(top: Slope, bottom: Slope) -> SlopeRatio:
    """`top / bottom` with Fieller's interval, paired where both have the same repetitions."""
    if top.origin != bottom.origin:
        raise DataError(f"one slope is {top.origin} and the other {bottom.origin}")
    a, b, var_a, var_b = top.estimate, bottom.estimate, top.se**2, bottom.se**2
    low = high = None
    doubt = ""
    if b == 0:
        doubt = "No ratio: the second slope is zero."
    elif not math.isfinite(var_a + var_b):
        doubt = "The ratio has no interval, because a slope has none."
    else:
        blocks = top.by_repetition
        paired = len(blocks) > 1 and blocks.index.equals(bottom.by_repetition.index)
        covariance = float(blocks.cov(bottom.by_repetition)) / len(blocks) if paired else 0.0
        if bounds := fieller(a, b, var_a, var_b, min(top.df, bottom.df), covariance):
            low, high = bounds
        else:
            doubt = "The ratio has no bounds: the second slope may be zero. Add repetitions."
    return SlopeRatio(
        estimate=a / b if b else None, low=low, high=high, origin=top.origin,
        runs=pd.concat([top.runs, bottom.runs]), n_runs=top.n_runs + bottom.n_runs,
        warnings=(Caveat(doubt, "no interval"),) if doubt else (),
    )  # fmt: skip
