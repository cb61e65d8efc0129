"""Where a rate stops growing with load, by the Universal Scalability Law."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from analysis import wording
from analysis.errors import DataError
from analysis.stats.cost import lack_of_fit
from analysis.stats.interval import ALPHA, t_bounds
from analysis.stats.marks import plot_fit
from analysis.stats.result import Result
from analysis.stats.sample import Sample, take_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FLAT = 0.1  # doubling the highest load would change the rate by less than this share
_JACKKNIFE_GROUPS = 20


def _usl(load: np.ndarray, alpha: float, beta: float, gamma: float) -> np.ndarray:
    return np.asarray(gamma * load / (1 + alpha * (load - 1) + beta * load * (load - 1)))


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Saturation(Result):
    """The curve `gamma N / (1 + alpha (N - 1) + beta N (N - 1))`.

    `estimate`, `low` and `high` are its highest rate inside the measured range, reached at load
    `at`. The verdict says whether that is a `peak`, a `ceiling`, or only as far as a curve got
    that is still `rising`. `limit` is the curve's highest rate at any load, an extrapolation.
    """

    x: str
    y: str
    estimate: float
    low: float | None
    high: float | None
    verdict: Literal["peak", "ceiling", "rising"]
    at: float
    limit: float | None
    alpha: float
    beta: float
    gamma: float
    lack_of_fit_p: float | None

    def predict(self, load: ArrayLike) -> np.ndarray:
        """The fitted rate at each load."""
        return _usl(np.asarray(load, dtype=float), self.alpha, self.beta, self.gamma)

    def _draw(self, ax: "Axes", **look: Any) -> None:
        load = np.geomspace(self.runs[self.x].min(), self.runs[self.x].max())
        plot_fit(ax, self.runs, self.x, self.y, pd.Series(self.predict(load), load), **look)
        ax.set_xscale("log")

    @property
    def sentence(self) -> str:
        runs = wording.count(self.n_runs, f"{self.origin} run")
        return f"The {wording.name(self.y)} {self.brief}, from {runs}."

    @property
    def brief(self) -> str:
        """What the rate does."""
        rate = wording.interval(self.estimate, self.low, self.high, wording.unit(self.y))
        load = float(f"{self.at:.2g}" if self.verdict == "peak" else self.at)
        at = wording.condition({self.x: load})
        return {
            "peak": f"peaks at {rate} near {at}",
            "ceiling": f"levels off at {rate}",
            "rising": f"is still rising at {rate} with {at}",
        }[self.verdict]


def fit_saturation(runs: pd.DataFrame, x: str, y: str) -> Saturation:
    """Fit the rate `y` against the load `x` by least squares, with no parameter below zero."""
    sample = take_sample(runs, y, [x], numeric=[x], positive=[x])
    load, rate = sample.rows[x], sample.rows[y]
    if load.nunique() < 3:
        raise DataError(
            f"a saturation curve needs three or more values of {x}, not {load.nunique()}"
        )
    if load.min() < 1 or rate.min() < 0 or not rate.any():
        raise DataError(f"{x} must count from 1 and {y} must be a rate above 0 somewhere")
    alpha, beta, gamma = fitted = _fit(load.to_numpy(), rate.to_numpy())
    at, estimate = _highest(fitted, load.min(), load.max())
    last, doubled = _usl(load.max() * np.array([1, 2]), *fitted)
    verdict: Literal["peak", "ceiling", "rising"] = "ceiling"
    (top_se, fall_se), df = _jackknife(sample, x, y)
    least_fall = t_bounds(estimate - last, fall_se, df)[0]
    if last < (1 - _FLAT) * estimate and (least_fall is None or least_fall > 0):
        verdict = "peak"
    elif doubled > (1 + _FLAT) * last:
        verdict = "rising"
        sample.warn(
            "range",
            f"The rate still rises at {x} {wording.level(load.max())}, so the ceiling lies higher "
            "than this; measure heavier loads.",
        )
    low, high = t_bounds(estimate, top_se, df)
    low = low and max(low, 0.0)  # no rate is negative
    means = rate.groupby(load).transform("mean")
    misses = _usl(load.to_numpy(), *fitted) - means
    p = lack_of_fit(misses, rate - means, load.nunique(), parameters=3)
    if p is not None and p < ALPHA:
        sample.warn(
            "shape",
            f"The curve misses the means by up to {misses.abs().max() / estimate:.0%} of its top "
            f"({wording.p_value(p)}), which its interval does not cover; the highest mean is "
            f"{wording.number(means.max())}.",
        )
    return Saturation(
        x=x, y=y, estimate=estimate, low=low, high=high, verdict=verdict, at=at,
        limit=_highest(fitted, 1, 1e12)[1] if alpha > 1e-6 or beta > 1e-12 else None,
        alpha=alpha, beta=beta, gamma=gamma, lack_of_fit_p=p, **sample.shared_fields(),
    )  # fmt: skip


def _fit(load: np.ndarray, rate: np.ndarray) -> tuple[float, float, float]:
    """Start from the law's linear form, `N / rate = a + b (N - 1) + c N (N - 1)`, then refine."""
    scale = rate.max()
    share = rate / scale
    design = np.column_stack([np.ones_like(load), load - 1, load * (load - 1)])
    units = design.max(axis=0) / load.max()
    design = design / units
    start = scipy.optimize.nnls(design * (share**2 / load)[:, None], share)[0]
    floor = [1e-12, 0, 0]
    fit = scipy.optimize.least_squares(
        lambda terms: load / (design @ terms) - share,
        np.maximum(start, 1e-9),
        bounds=(floor, np.inf),
        method="dogbox",
        x_scale="jac",
        ftol=1e-14,
        xtol=1e-14,
    )
    a, b, c = fit.x / units
    return float(b / a), float(c / a), float(scale / a)


def _highest(fitted: tuple[float, float, float], start: float, end: float) -> tuple[float, float]:
    """The load at which the curve is highest between two loads, and its rate there."""
    alpha, beta, _ = fitted
    peak = 0.0 if alpha >= 1 else math.sqrt((1 - alpha) / beta) if beta else math.inf
    at = float(np.clip(peak, start, end))
    return at, float(_usl(np.array(at), *fitted))


def _jackknife(sample: Sample, x: str, y: str) -> tuple[list[float], int]:
    """The errors of the top and of the fall from it, leaving out each repetition (or run)."""
    rows = sample.rows
    load, rate = rows[x].to_numpy(), rows[y].to_numpy()
    blocked = "repetition" in rows and rows["repetition"].nunique() > 1
    labels = pd.factorize(rows["repetition"])[0] if blocked else np.argsort(np.argsort(load))
    labels = labels % _JACKKNIFE_GROUPS
    rests = [labels != label for label in np.unique(labels)]
    if len(rows) < 5 or any(len(set(load[r])) < 3 or not rate[r].any() for r in rests):
        sample.warn(
            "no interval",
            f"No interval: there are too few runs. Repeat each value of {x} three or more times.",
        )
        return [math.nan, math.nan], 0
    fits = [_fit(load[rest], rate[rest]) for rest in rests]
    tops = np.array([_highest(fit, load.min(), load.max())[1] for fit in fits])
    falls = tops - [_usl(load.max(), *fit) for fit in fits]
    df = len(rests) - 1 if blocked else min(len(rests) - 1, len(rows) - 3)
    return [float(np.std(each) * math.sqrt(len(rests) - 1)) for each in (tops, falls)], df
