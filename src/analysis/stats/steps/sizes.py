"""How large a step or a drift is, where a step may lie, and what could have gone unseen."""

from typing import NamedTuple

import numpy as np
import scipy

from analysis.stats.intervals import ALPHA
from analysis.stats.steps.model import Fit, Series, Shape, drift_spans, shares

_POWER = 0.9  # with a known correlation; having to estimate it leaves about 0.8
_FOUND_FROM = 4.0  # standard errors, about, at which the search reports a change in a lone series
_PLACES_HOLD = (
    0.98  # of the evidence, so that the range also holds for steps that were barely found
)
_NEGLIGIBLE = 1e-6


class Size(NamedTuple):
    """A change on the series' scale, with its 95% bounds."""

    estimate: float
    low: float
    high: float


def step_places(series: Series, shape: Shape, step: int) -> list[int]:
    """Return the points at which a step may lie, from the likeliest on."""
    scan = Fit(series, shape.without(step)).scan(shape.room_around(step, len(series)))
    probabilities = shares(scan.evidence_by_place)
    likeliest_first = np.argsort(-probabilities, kind="stable")
    needed = np.searchsorted(probabilities[likeliest_first].cumsum(), _PLACES_HOLD) + 1
    return list(scan.places[likeliest_first[:needed]].tolist())


def step_size(series: Series, shape: Shape, step: int, tests: int = 1) -> Size:
    """Return the size of a step, over all its places and correlations.

    A drift too slow to be found would pass for part of the step, so the bounds also hold beside
    each drift that could run through it.
    """
    others = shape.without(step)

    def size_beside(drift: tuple[int, int] | None) -> Size:
        fit = Fit(series, others._replace(drift=drift))
        scan = fit.scan(shape.room_around(step, len(series)))
        return _mixture(scan.sizes, scan.errors, scan.evidence, scan.df)

    size = _as_found(size_beside(shape.drift), tests)
    through = [(start, end) for start, end in drift_spans(len(series)) if start < step <= end]
    possible = [size, *map(size_beside, through)]
    low, high = min(each.low for each in possible), max(each.high for each in possible)
    return _on_its_side(Size(size.estimate, low, high))


def drift_size(series: Series, shape: Shape, tests: int = 1) -> Size:
    """Return how far the drift takes the series in all."""
    fit = Fit(series, shape)
    size = _mixture(fit.coefficients[:, -1], fit.errors[:, -1], fit.evidence, fit.df)
    return _on_its_side(_as_found(size, tests))


def unseen_step(series: Series, shape: Shape, tests: int = 1) -> float:
    """Return the step that would be found about four times in five, amid the longest level."""
    edges = np.array([0, *shape.steps, len(series)])
    longest = np.diff(edges).argmax()
    fit = Fit(series, shape)
    scan = fit.scan(np.array([edges[longest : longest + 2].sum() // 2]))
    error = shares(fit.evidence) @ scan.errors[:, 0]
    normal = _threshold(tests) + scipy.special.ndtri(_POWER)
    # Where the noise is estimated from few points, the same evidence takes more standard errors.
    return float(error * np.sqrt(scan.df * np.expm1(normal**2 / len(series))))


def fitted_levels(series: Series, shape: Shape) -> np.ndarray:
    """Return the level at each point."""
    fit = Fit(series, shape)
    return np.asarray(shape.columns(len(series)) @ (shares(fit.evidence) @ fit.coefficients))


def _mixture(sizes: np.ndarray, errors: np.ndarray, evidence: np.ndarray, df: int) -> Size:
    """Return the median and the bounds of t distributions that are mixed by their evidence."""
    weights = shares(evidence)
    counts = weights > _NEGLIGIBLE * weights.max()
    sizes, errors, weights = sizes[counts], errors[counts], weights[counts]
    reach = -scipy.special.stdtrit(df, ALPHA / 10) * errors.max()

    def quantile(share: float) -> float:
        def surplus(size: float) -> float:
            return float(weights @ scipy.special.stdtr(df, (size - sizes) / errors) - share)

        ends = sizes.min() - reach, sizes.max() + reach
        return float(scipy.optimize.brentq(surplus, *ends, xtol=1e-4 * errors.min()))

    return Size(quantile(0.5), quantile(ALPHA / 2), quantile(1 - ALPHA / 2))


def _threshold(tests: int) -> float:
    return float(np.sqrt(_FOUND_FROM**2 + 2 * np.log(tests)))


def _as_found(size: Size, tests: int) -> Size:
    """Return the size with its bound towards zero conditional on the search having found it.

    A change that is barely found was probably helped by the noise. The bound is the mean under
    which a normal variable that passed the search's threshold would rarely be this large.
    """
    if size.estimate < 0:
        mirrored = _as_found(Size(-size.estimate, -size.high, -size.low), tests)
        return Size(size.estimate, -mirrored.high, -mirrored.low)
    error = (size.estimate - size.low) / -scipy.special.ndtri(ALPHA / 2)
    seen = size.estimate / error

    def surplus(mean: float) -> float:
        passes = scipy.special.ndtr(mean - _threshold(tests))
        return float(scipy.special.ndtr(mean - seen) / passes - ALPHA / 2)

    if surplus(0) >= 0:
        return size._replace(low=0.0)
    return size._replace(low=error * float(scipy.optimize.brentq(surplus, 0, seen)))


def _on_its_side(size: Size) -> Size:
    """Return the size with no bound beyond zero, since the search has settled its sign."""
    if size.estimate < 0:
        return size._replace(high=min(size.high, 0.0))
    return size._replace(low=max(size.low, 0.0))
