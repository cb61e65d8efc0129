"""The load at which a series that rises with the load passes a level, whatever its shape."""

import math

import numpy as np
import scipy

from analysis.stats.intervals import Interval

_NEIGHBOURS = 12  # the windows whose noise counts as that at the crossing
_MARGIN = 1.5  # standard deviations of one window
_SLOW_SPELL, _QUICK_SPELL = 3, 1.5  # standard deviations of the speed
_SD_PER_MEDIAN_MISS = 1.48


def first_crossing(load: np.ndarray, excess: np.ndarray, requests: np.ndarray) -> Interval:
    """Return where `excess` passes 0, by isotonic regression, between loads that were tried.

    `low` is the heaviest load at which the fit is clearly below 0, and `high` the lightest at which
    it is clearly above. Each is None if there is no such load, and the estimate is None if the fit
    never passes 0. The margin is set by the noise of single windows, with no credit for averaging
    them, since neighbours in time may share all their noise.
    """
    loads, level = np.unique(load, return_inverse=True)
    weights = np.bincount(level, requests)
    means = np.bincount(level, requests * excess) / weights
    fitted = scipy.optimize.isotonic_regression(means, weights=weights).x
    first_above = int(fitted.searchsorted(0, side="right"))
    around = slice(max(first_above - 1, 0), first_above + 1)
    estimate = float(np.interp(0, fitted[around], loads[around]))

    margin = _MARGIN * _noise_near(estimate, load, excess)
    below, above = loads[fitted < -margin], loads[fitted > margin]
    return Interval.of(
        estimate if first_above < len(loads) else None,
        below[-1] if len(below) else None,
        above[0] if len(above) else None,
    )


def allowing_for(crossing: Interval, wander: float) -> Interval:
    """Return the bounds widened for a server whose speed wanders by this share, as a deviation.

    A crossing moves with the speed of its moment. A slow spell that this run happened to miss would
    have passed the level earlier, so the lower bound moves more.
    """
    estimate, low, high = crossing
    if estimate is None:
        return crossing
    if low:
        low = estimate * math.exp(-math.hypot(math.log(estimate / low), _SLOW_SPELL * wander))
    if high:
        high = estimate * math.exp(math.hypot(math.log(high / estimate), _QUICK_SPELL * wander))
    return Interval(estimate, low, high)


def _noise_near(place: float, load: np.ndarray, values: np.ndarray) -> float:
    """Return a window's standard deviation, from how far each misses its neighbours' line.

    The misses are the pseudo-residuals of Gasser, Sroka and Jennen-Steinmetz.
    """
    if len(load) < 3:
        return np.inf
    order = np.argsort(load, kind="stable")
    x, y = load[order], values[order]
    span = x[2:] - x[:-2]
    left = np.divide(x[2:] - x[1:-1], span, out=np.full(len(span), 0.5), where=span > 0)
    line = left * y[:-2] + (1 - left) * y[2:]
    misses = np.abs(y[1:-1] - line) / np.sqrt(1 + left**2 + (1 - left) ** 2)
    nearest = np.argsort(np.abs(x[1:-1] - place), kind="stable")[:_NEIGHBOURS]
    return _SD_PER_MEDIAN_MISS * float(max(np.median(misses[nearest]), np.median(misses)))


def pools(requests: np.ndarray, enough: float, starts: np.ndarray) -> np.ndarray:
    """Return a number for each window, so that neighbours with one number have `enough` requests.

    A pool ends early before a window that `starts` a new level of load.
    """
    numbers = np.zeros(len(requests), int)
    number, gathered = 0, 0.0
    for place, count in enumerate(requests):
        if place and (gathered >= enough or starts[place]):
            number, gathered = number + 1, 0.0
        numbers[place] = number
        gathered += count
    return numbers
