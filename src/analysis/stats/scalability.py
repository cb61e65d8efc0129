"""The Universal Scalability Law: its fit to rates, its highest point, and their errors."""

import math
from typing import NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

N_PARAMETERS = 3
_JACKKNIFE_GROUPS, _LEAST_RUNS = 20, 5
_NO_CONTENTION, _NO_COHERENCY = 1e-6, 1e-12  # with less of both, the curve is a straight line
_ANY_LOAD = 1e12


class Top(NamedTuple):
    """The load at which a curve is highest, and its rate there."""

    load: float
    rate: float


class Curve(NamedTuple):
    """The rate at load N, `gamma N / (1 + alpha (N - 1) + beta N (N - 1))`."""

    alpha: float
    beta: float
    gamma: float

    def rate_at(self, load: ArrayLike) -> np.ndarray:
        """Return the rate at each load."""
        n = np.asarray(load, dtype=float)
        return np.asarray(self.gamma * n / (1 + self.alpha * (n - 1) + self.beta * n * (n - 1)))

    def top(self, lightest: float, heaviest: float) -> Top:
        """Return the curve's highest point between two loads."""
        if self.alpha >= 1:
            peak = 0.0
        elif self.beta:
            peak = math.sqrt((1 - self.alpha) / self.beta)
        else:
            peak = math.inf
        load = float(np.clip(peak, lightest, heaviest))
        return Top(load, float(self.rate_at(load)))

    @property
    def limit(self) -> float | None:
        """The highest rate at any load, or None if the curve does not bend."""
        if self.alpha <= _NO_CONTENTION and self.beta <= _NO_COHERENCY:
            return None
        return self.top(1, _ANY_LOAD).rate


class Errors(NamedTuple):
    """The standard errors of a curve's `top` and of its `fall` from there to the heaviest load."""

    top: float = math.nan
    fall: float = math.nan
    df: int = 0


def fit_curve(load: np.ndarray, rate: np.ndarray) -> Curve:
    """Return the least-squares curve, with no parameter below zero.

    The law's linear form, `N / rate = a + b (N - 1) + c N (N - 1)`, gives the start.
    """
    highest = rate.max()
    share = rate / highest
    terms = np.column_stack([np.ones_like(load), load - 1, load * (load - 1)])
    units = terms.max(axis=0) / load.max()
    scaled = terms / units

    def misses(coefficients: np.ndarray) -> np.ndarray:
        return np.asarray(load / (scaled @ coefficients) - share)

    weights = share**2 / load  # with these, a miss in the linear form is about one in the rate
    start, _ = scipy.optimize.nnls(scaled * weights[:, None], share)
    fit = scipy.optimize.least_squares(
        misses,
        np.maximum(start, 1e-9),
        bounds=([1e-12, 0, 0], np.inf),
        method="dogbox",
        x_scale="jac",
        ftol=1e-14,
        xtol=1e-14,
    )
    a, b, c = fit.x / units
    return Curve(alpha=float(b / a), beta=float(c / a), gamma=float(highest / a))


def jackknife(load: np.ndarray, rate: np.ndarray, blocks: np.ndarray | None) -> Errors:
    """Return the errors found by leaving out each block, or with no `blocks` each run.

    Many are left out in 20 groups. The errors are NaN where the rest could not be fitted.
    """
    units = np.argsort(np.argsort(load)) if blocks is None else blocks
    groups = units % _JACKKNIFE_GROUPS
    rests = [groups != group for group in np.unique(groups)]
    can_be_fitted = (len(set(load[rest])) >= N_PARAMETERS and rate[rest].any() for rest in rests)
    if len(load) < _LEAST_RUNS or not all(can_be_fitted):
        return Errors()

    curves = [fit_curve(load[rest], rate[rest]) for rest in rests]
    tops = np.array([curve.top(load.min(), load.max()).rate for curve in curves])
    falls = tops - [curve.rate_at(load.max()) for curve in curves]
    inflation = math.sqrt(len(rests) - 1)
    df = len(rests) - 1
    if blocks is None:
        df = min(df, len(load) - N_PARAMETERS)
    return Errors(float(tops.std() * inflation), float(falls.std() * inflation), df)
