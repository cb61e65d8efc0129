"""Straight lines through runs, and the tests of whether a fitted curve suits them."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy

from analysis.stats.intervals import Mean, t_beyond

_THEIL_SEN_RUNS = 1000  # it compares all pairs
_LEAST_FOR_A_PARABOLA, _LEAST_FOR_OUTLIERS = 5, 6


class Line(NamedTuple):
    """A straight line. Its slope has the standard error `se`, on `df` degrees of freedom."""

    slope: float
    intercept: float
    se: float
    df: int


class Curvature(NamedTuple):
    """A parabola's `bow`, which is its distance from its chord as a share of the values' range."""

    bow: float
    steepens: bool
    p_value: float


def least_squares_line(x: np.ndarray, y: np.ndarray) -> Line:
    """Return the least-squares line, with no error."""
    centred = x - x.mean()
    slope = float(centred @ (y - y.mean()) / (centred @ centred))
    return Line(slope, float(y.mean() - slope * x.mean()), math.nan, len(x) - 2)


def hc3_line(x: np.ndarray, y: np.ndarray) -> Line:
    """Return the least-squares line, with the HC3 error that allows for unequal spreads."""
    se = _polynomial(x, y, degree=1).HC3_se[1] / np.ptp(x)
    return least_squares_line(x, y)._replace(se=float(se))


def mean_line(lines: Sequence[Line]) -> Line:
    """Return the mean of independent lines, whose error comes from how their slopes differ."""
    slope = Mean.of([line.slope for line in lines])
    intercept = float(np.mean([line.intercept for line in lines]))
    return Line(slope.mean, intercept, slope.se, int(slope.df))


def line_through_zero(x: np.ndarray, y: np.ndarray) -> Line:
    """Return the line from the origin to runs that were all taken at one `x`."""
    slope = Mean.of(y / x)
    return Line(slope.mean, 0.0, slope.se, int(slope.df))


def theil_sen_slope(x: np.ndarray, y: np.ndarray) -> float:
    """Return the median slope between two points, from a fixed draw of them if they are many."""
    if len(x) > _THEIL_SEN_RUNS:
        drawn = np.random.RandomState(0).choice(len(x), _THEIL_SEN_RUNS, replace=False)
        x, y = x[drawn], y[drawn]
    with np.errstate(invalid="ignore"):  # its own interval, unused here, fails on ties
        return float(scipy.stats.theilslopes(y, x).slope)


def curvature_of(x: np.ndarray, y: np.ndarray) -> Curvature | None:
    """Return how a fitted parabola bends, or None if the points cannot show that."""
    if len(np.unique(x)) < 3 or len(x) < _LEAST_FOR_A_PARABOLA or not np.ptp(y):
        return None
    fit = _polynomial(x, y, degree=2)
    _, linear, quadratic = fit.params
    bow = abs(quadratic) / 4 / np.ptp(y)
    return Curvature(float(bow), bool(quadratic * linear > 0), float(fit.pvalues[2]))


def outlying_residuals(x: np.ndarray, y: np.ndarray, chance: float) -> np.ndarray:
    """Return each outlier's distance from the line, and 0 for every other point.

    The externally studentised residuals are tested together, at `chance` (Bonferroni).
    """
    n = len(x)
    if n < _LEAST_FOR_OUTLIERS or not np.ptp(y):
        return np.zeros(n)
    fit = _polynomial(x, y, degree=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        internal = fit.get_influence().resid_studentized_internal
        external = np.abs(internal) * np.sqrt((n - 3) / np.maximum(n - 2 - internal**2, 0))
    is_outlying = external > t_beyond(chance / 2 / n, n - 3)
    return np.where(is_outlying, np.abs(fit.resid), 0)


def _polynomial(x: np.ndarray, y: np.ndarray, degree: int) -> Any:
    """Return statsmodels' fit on the powers of `x`, which is centred and given a range of 1."""
    from statsmodels.regression.linear_model import OLS

    powers = np.vander((x - x.mean()) / np.ptp(x), degree + 1, increasing=True)
    return OLS(y, powers, hasconst=True).fit()


def lack_of_fit(
    misses: np.ndarray, scatter: np.ndarray, cells: int, parameters: int
) -> float | None:
    """Return the F test of a model's distance from the cell means, against the scatter about them.

    Both have a value for each run. There is no test without spare cells and repeated runs.
    """
    df_model, df_scatter = cells - parameters, len(scatter) - cells
    if df_model < 1 or df_scatter < 1 or not scatter.any():
        return None
    f = (misses @ misses / df_model) / (scatter @ scatter / df_scatter)
    return float(scipy.stats.f.sf(f, df_model, df_scatter))
