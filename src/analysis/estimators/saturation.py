"""Where a rate stops growing with load, by the Universal Scalability Law."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis import wording
from analysis.checks.flags import client_limited
from analysis.checks.sample import Sample, take_sample
from analysis.design.columns import REPETITION
from analysis.doubts import Doubt, Effect
from analysis.errors import DataError
from analysis.estimators.result import Result
from analysis.plot.marks import plot_fit
from analysis.stats.intervals import ALPHA, t_bounds
from analysis.stats.regression import lack_of_fit
from analysis.stats.scalability import N_PARAMETERS, Curve, Errors, Top, fit_curve, jackknife

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Shape = Literal["peak", "ceiling", "rising"]

_FLAT = 0.1  # a curve that falls or would rise by less than this share has levelled off


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Saturation(Result):
    """The rate `y` at load N, as `gamma N / (1 + alpha (N - 1) + beta N (N - 1))`.

    Attributes
    ----------
    estimate, low, high : float
        The curve's highest rate inside the measured range, and its 95% bounds, which may be None.
    verdict : {"peak", "ceiling", "rising"}
        Whether the curve then falls, stays level, or has only got so far and still rises.
    at : float
        The load at which that rate is reached.
    limit : float or None
        The curve's highest rate at any load, which is an extrapolation.
    alpha, beta, gamma : float
        The contention, the cost of keeping coherent, and the rate at a load of 1.
    lack_of_fit_p : float or None
        The F test of the curve against the mean rate at each load.
    """

    x: str
    y: str
    estimate: float
    low: float | None
    high: float | None
    verdict: Shape
    at: float
    limit: float | None
    alpha: float
    beta: float
    gamma: float
    lack_of_fit_p: float | None

    def predict(self, load: ArrayLike) -> np.ndarray:
        """Return the fitted rate at each load."""
        return Curve(self.alpha, self.beta, self.gamma).rate_at(load)

    @property
    def sentence(self) -> str:
        runs = wording.count(self.n_runs, f"{self.origin} run")
        return f"The {wording.name(self.y)} {self.brief}, from {runs}."

    @property
    def brief(self) -> str:
        """What the rate does, in a few words."""
        rate = wording.interval(self.estimate, self.low, self.high, wording.unit(self.y))
        if self._is_the_clients:
            return f"reaches at least {rate} before the client is the limit"
        if self.verdict == "peak":
            rough_load = float(f"{self.at:.2g}")
            return f"peaks at {rate} near {wording.condition({self.x: rough_load})}"
        if self.verdict == "rising":
            return f"is still rising at {rate} with {wording.condition({self.x: self.at})}"
        return f"levels off at {rate}"

    @property
    def _is_the_clients(self) -> bool:
        """Whether the client was the limit in most runs at the load with the highest rate."""
        loads = self.runs[self.x]
        best = self.runs[self.y].groupby(loads).mean().idxmax()
        return bool(client_limited(self.runs)[loads == best].mean() > 0.5)

    def _draw(self, ax: "Axes", **look: Any) -> None:
        load = np.geomspace(self.runs[self.x].min(), self.runs[self.x].max())
        plot_fit(ax, self.runs, self.x, self.y, pd.Series(self.predict(load), load), **look)
        ax.set_xscale("log")


def fit_saturation(runs: pd.DataFrame, x: str, y: str) -> Saturation:
    """Estimate the highest rate that a server reaches as its load grows.

    The Universal Scalability Law, `gamma N / (1 + alpha (N - 1) + beta N (N - 1))`, is fitted by
    least squares with no parameter below zero. The answer is its highest rate in the measured
    range, with a t interval from the jackknife over repetitions (or else over runs). It is a `peak`
    if the curve then falls by 10% and beyond chance, `rising` if twice the heaviest load would add
    10%, and otherwise a `ceiling`. The interval does not cover a wrong shape, which gets a warning.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Its runs may differ in no factor but `x`. Rows that share `x` and a
        `repetition` are samples of one run, and count as their mean.
    x : str
        The load, such as `connections`. It counts from 1, and takes three or more values.
    y : str
        The rate, such as `requests_per_s`.

    Returns
    -------
    Saturation
        The highest rate is `.estimate`, with the 95% bounds `.low` and `.high`, and `.verdict` says
        what kind of top it is. `.predict(load)` gives the curve.

    Examples
    --------
    >>> runs = pd.DataFrame({"connections": [1, 4, 16, 64] * 2, "repetition": [1] * 4 + [2] * 4})
    >>> runs["requests_per_s"] = [500, 1060, 1450, 1610, 490, 1040, 1460, 1600]
    >>> curve = fit_saturation(runs, "connections", "requests_per_s")
    >>> print(curve.verdict, round(curve.estimate, -2))
    ceiling 1600.0
    """
    sample = take_sample(runs, y, [x], numeric=[x], positive=[x], merge_samples=True)
    load, rate = sample.rows[x].to_numpy(), sample.rows[y].to_numpy()
    n_loads = len(np.unique(load))
    if n_loads < N_PARAMETERS:
        raise DataError(f"a saturation curve needs three or more values of {x}, not {n_loads}")
    if load.min() < 1 or rate.min() < 0 or not rate.any():
        raise DataError(f"{x} must count from 1 and {y} must be a rate above 0 somewhere")

    curve = fit_curve(load, rate)
    top = curve.top(load.min(), load.max())
    errors = jackknife(load, rate, _blocks_of(sample.rows))
    low, high = t_bounds(top.rate, errors.top, errors.df)
    verdict = _shape(curve, top, errors, load.max())
    _check_design(sample, x, errors, verdict)
    misfit = _misfit(sample.rows, x, y, curve)
    if misfit.is_shown:
        low, high = _allow_for(misfit, sample, top, low, high)
    return Saturation(
        x=x,
        y=y,
        estimate=top.rate,
        low=None if low is None else max(low, 0.0),  # no rate is negative
        high=high,
        verdict=verdict,
        at=top.load,
        limit=curve.limit,
        alpha=curve.alpha,
        beta=curve.beta,
        gamma=curve.gamma,
        lack_of_fit_p=misfit.p_value,
        **sample.shared_fields(),
    )


def _blocks_of(rows: pd.DataFrame) -> np.ndarray | None:
    """Return the number of each run's repetition, or None unless there are two or more."""
    if REPETITION not in rows:
        return None
    numbers, repetitions = pd.factorize(rows[REPETITION])
    return numbers if len(repetitions) > 1 else None


def _shape(curve: Curve, top: Top, errors: Errors, heaviest: float) -> Shape:
    last, doubled = curve.rate_at([heaviest, 2 * heaviest])
    least_fall, _ = t_bounds(top.rate - last, errors.fall, errors.df)
    may_be_level = least_fall is not None and least_fall <= 0
    if last < (1 - _FLAT) * top.rate and not may_be_level:
        return "peak"
    if doubled > (1 + _FLAT) * last:
        return "rising"
    return "ceiling"


def _check_design(sample: Sample, x: str, errors: Errors, verdict: Shape) -> None:
    if not errors.df:
        sample.warn(
            "no interval",
            f"No interval: there are too few runs. Repeat each value of {x} three or more times.",
        )
    if verdict == "rising":
        sample.warn(
            "range",
            f"The rate still rises at {x} {wording.level(sample.rows[x].max())}, so the ceiling "
            "lies higher than this; measure heavier loads.",
        )


class _Misfit(NamedTuple):
    """The test for lack of fit, the curve's widest miss of a mean, and the highest mean."""

    p_value: float | None
    widest: float
    highest_mean: float

    @property
    def is_shown(self) -> bool:
        return self.p_value is not None and self.p_value < ALPHA


def _misfit(rows: pd.DataFrame, x: str, y: str, curve: Curve) -> _Misfit:
    load, rate = rows[x], rows[y]
    means = rate.groupby(load).transform("mean").to_numpy()
    misses = curve.rate_at(load) - means
    p_value = lack_of_fit(misses, rate.to_numpy() - means, load.nunique(), N_PARAMETERS)
    return _Misfit(p_value, float(np.abs(misses).max()), float(means.max()))


def _allow_for(
    misfit: _Misfit, sample: Sample, top: Top, low: float | None, high: float | None
) -> tuple[float | None, float | None]:
    """Return bounds that hold the highest mean. The doubt is shown only if they had to widen."""
    highest, effect = misfit.highest_mean, Effect.POSSIBLE
    if low is not None and high is not None:
        if low <= highest <= high:
            effect = Effect.NONE
        low, high = min(low, highest), max(high, highest)
    text = (
        f"The curve misses the means by up to {misfit.widest / top.rate:.0%} of its top; go by "
        f"the highest mean, {wording.number(highest)}."
    )
    sample.warnings.append(Doubt(text, "shape", effect=effect))
    return low, high
