"""Where a noisy monotone curve passes zero, and the level at which to measure it next.

This is Bayesian adaptive threshold estimation: QUEST (Watson and Pelli 1983), with the slope and
the shape unknown too, as in QUEST+ (Watson 2017). A posterior does not depend on how the levels or
the end were chosen. How often its interval holds the truth is measured by benchmarks/search.py.

In units of the noise, a straight curve is `z = (log level - log crossing) / blur`. It may also
bend at the crossing or level off, and a value may miss it by `_MISFIT` times its height.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

_MISFIT = 0.4
_KINK = 3  # one side's slope over the other's, where the curve bends
_PLATEAU = 3  # its height where it levels off
_LOGIT_PER_PROBIT = 1.7  # at this scale the logistic distribution is near the normal
_TAIL = 0.02  # left out on each side. Less than 2.5%, as a search ends when it looks precise.
_TAIL_OF_SIDES = 0.004  # less still: a slow spell cancels in a pair, but sways several lone runs
_DOUBT = 0.005  # the most probability that a verdict on the range may leave to its opposite
_FEWEST = 8  # values before any verdict
_AIMS = (0.5, 0.04, 0.96)  # the quantiles of the crossing at which to measure, in turn
_RUNGS = 3  # levels that may be tried, to each wanted width

# The grid over which the posterior is summed. Reaches are multiples of the range, in logarithms.
_CELLS = 8  # of crossings within the range, to each wanted width
_CELLS_BEYOND = 16  # on each side of the range, ever wider
_REACH_BEYOND = 10
_BLURS = 14
_REACH_OF_BLURS = 3


class Finding(NamedTuple):
    """What the values so far show. A number that would lie outside the range is None."""

    verdict: Literal["found", "none", "inconclusive"]
    estimate: float | None
    low: float | None
    high: float | None
    side: int  # the curve's sign below the crossing; with "none", in all of the range
    next_level: float | None  # None once the crossing is narrow enough, or is not in the range


@dataclass(frozen=True)
class _Range:
    """The levels that may be tried. `start`, `end` and `precision` are in logarithms."""

    lowest: float
    highest: float
    start: float
    end: float
    precision: float  # the width of an interval that ends the search

    @classmethod
    def of(cls, span: tuple[float, float], width: float) -> "_Range":
        lowest, highest = span
        start, end = np.log(span)
        return cls(lowest, highest, start, end, min(math.log1p(width), (end - start) / 2))

    @property
    def length(self) -> float:
        return self.end - self.start

    def level_at(self, log_level: float) -> float | None:
        """Return the level, or None if it lies outside the range."""
        if not self.start <= log_level <= self.end:
            return None
        return min(max(math.exp(log_level), self.lowest), self.highest)  # against rounding error

    def rung_near(self, aim: float) -> float:
        """Return the nearest of a ladder of round levels, so that runs repeat levels."""
        last_rung = math.ceil(_RUNGS * self.length / self.precision)
        step = self.length / last_rung
        rung = round((aim - self.start) / step)
        if rung <= 0:
            return self.lowest
        if rung >= last_rung:
            return self.highest
        digits = math.ceil(1 - math.log10(step))  # enough to tell the rungs apart
        level = float(f"{math.exp(self.start + step * rung):.{digits}g}")
        ends_are_whole = isinstance(self.lowest, int) and isinstance(self.highest, int)
        return round(level) if ends_are_whole or level.is_integer() else level


class _Posterior(NamedTuple):
    edges: np.ndarray  # of the cells in which the crossing may lie, in logarithms
    mass: np.ndarray  # of each cell
    within: float  # the probability that the crossing is in the range
    side: int  # the likelier sign of the curve at the start of the range

    def quantile(self, share: float) -> float:
        cumulative = np.append(0, self.mass.cumsum())
        return float(np.interp(share, cumulative, self.edges))


def locate(
    levels: Sequence[float], values: Sequence[float], span: tuple[float, float], width: float
) -> Finding:
    """Return the level at which a curve passes zero, and the level to measure next.

    Parameters
    ----------
    levels : sequence of float
        The positive levels that have been measured, in order. They may repeat.
    values : sequence of float
        The curve's noisy value at each. An infinite one tells only its side, as a run does that
        met or missed a target.
    span : (float, float)
        The lowest and the highest level to try. If both are integers, so is every level asked for.
    width : float
        The search ends once high / low is at most 1 + `width`.

    Returns
    -------
    Finding
        The posterior's median and its 95% interval, none of which lies outside `span`.

    Notes
    -----
    The method is QUEST (Watson and Pelli 1983), extended as in QUEST+ (Watson 2017).

    Examples
    --------
    >>> levels = [10, 1000, 100, 80, 125, 100, 90, 110]
    >>> values = [-2.3, 2.2, 0.02, -0.2, 0.24, -0.03, -0.1, 0.08]
    >>> found = locate(levels, values, span=(10, 1000), width=0.25)
    >>> found.verdict, round(found.estimate), found.next_level
    ('found', 100, None)
    """
    searched = _Range.of(span, width)
    openings = (searched.start, searched.end, (searched.start + searched.end) / 2)
    if len(values) < len(openings):
        next_opening = searched.rung_near(openings[len(values)])
        return Finding("inconclusive", None, None, None, side=0, next_level=next_opening)

    posterior = _posterior(levels, values, searched)
    side = posterior.side
    aim = searched.rung_near(posterior.quantile(_AIMS[len(values) % len(_AIMS)]))
    if len(values) < _FEWEST:
        return Finding("inconclusive", None, None, None, side, next_level=aim)
    if posterior.within < _DOUBT:
        return Finding("none", None, None, None, side, next_level=None)

    tail = _TAIL if np.isfinite(values).any() else _TAIL_OF_SIDES
    log_low, log_high = posterior.quantile(tail), posterior.quantile(1 - tail)
    low, high = searched.level_at(log_low), searched.level_at(log_high)
    next_level = None if log_high - log_low <= searched.precision else aim
    if low is None or high is None or posterior.within <= 1 - _DOUBT:
        return Finding("inconclusive", None, low, high, side, next_level)
    estimate = searched.level_at(posterior.quantile(0.5))
    return Finding("found", estimate, low, high, side, next_level)


def _posterior(levels: Sequence[float], values: Sequence[float], searched: _Range) -> _Posterior:
    """Return the posterior of the crossing, summed over the curve's shape, blur and direction."""
    start, end, length = searched.start, searched.end, searched.length
    inside = np.linspace(start, end, math.ceil(_CELLS * length / searched.precision) + 1)
    cell = inside[1] - start
    beyond = np.geomspace(cell, _REACH_BEYOND * length, _CELLS_BEYOND)
    edges = np.concatenate([start - beyond[::-1], inside, end + beyond])
    crossings = (edges[1:] + edges[:-1]) / 2
    distance_outside = np.abs(crossings - crossings.clip(start, end))
    prior = np.diff(edges) / (1 + 2 * distance_outside / length) ** 2  # half of it is in the range

    blurs = np.geomspace(cell, _REACH_OF_BLURS * length, _BLURS)
    tried, which = np.unique(np.log(levels), return_inverse=True)
    straight = (tried - crossings[:, None, None]) / blurs[:, None]  # by crossing, blur and level
    curves = _shapes(straight.astype("float32"))
    log_likelihood = _log_likelihood(curves, which, np.asarray(values, float))
    joint = np.exp(log_likelihood - log_likelihood.max()).sum(axis=2) * prior
    rising, falling = joint / joint.sum()

    mass = rising + falling
    sign_if_rising = np.sign(start - crossings)
    side = 1 if (rising - falling) @ sign_if_rising > 0 else -1
    return _Posterior(edges, mass, within=mass[distance_outside == 0].sum(), side=side)


def _shapes(z: np.ndarray) -> np.ndarray:
    """Return the heights of every rising curve, by crossing, by shape and blur, and by level."""
    bend = np.float32(_KINK) ** (np.sign(z[:, :1]) / 2)
    levelling_off = _PLATEAU * np.tanh(z / _PLATEAU)
    return np.concatenate([z, z * bend, z / bend, levelling_off], axis=1)


# Along the first axis of a likelihood: the rising curves, and their falling mirror images.
_DIRECTIONS = np.array([1, -1])[:, None, None]


def _log_likelihood(z: np.ndarray, which: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Return the log likelihood by direction, crossing and shape. `which` indexes the levels."""
    weight = 1 / (1 + (_MISFIT * z) ** 2)  # the inverse of a value's variance about the curve
    total = np.zeros((len(_DIRECTIONS), *z.shape[:2]))
    if np.isinf(values).any():
        total += _log_likelihood_of_sides(z, weight, which, values)
    if np.isfinite(values).any():
        total += _log_likelihood_of_numbers(z, weight, which, values)
    return total


def _log_likelihood_of_sides(
    z: np.ndarray, weight: np.ndarray, which: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return that of the infinite values, whose signs follow a logistic curve."""
    is_side = np.isinf(values)
    signs = np.where(is_side, np.sign(values), 0)
    half_log_odds = _LOGIT_PER_PROBIT / 2 * z * np.sqrt(weight)
    log_normaliser = np.log(1 + np.exp(2 * half_log_odds)) - half_log_odds
    agreement = _DIRECTIONS * _sum_over_values(half_log_odds, which, signs)
    return np.asarray(agreement - _sum_over_values(log_normaliser, which, is_side))


def _log_likelihood_of_numbers(
    z: np.ndarray, weight: np.ndarray, which: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """Return that of the finite values, which are normal about the curve.

    The noise's deviation is integrated out by Laplace's method, under Jeffreys' prior.
    """
    is_number = np.isfinite(values)
    n = is_number.sum()
    y = np.where(is_number, values, 0)
    sum_yy = _sum_over_values(weight, which, y * y) + 1e-12  # which may not be zero
    sum_yz = _DIRECTIONS * _sum_over_values(weight * z, which, y)
    scale = (sum_yz + np.sqrt(sum_yz**2 + 4 * n * sum_yy)) / (2 * sum_yy)  # 1 / deviation, at best
    of_curve = _sum_over_values(np.log(weight) - weight * z * z, which, is_number) / 2
    at_mode = n * np.log(scale) + sum_yz * scale - sum_yy * scale**2 / 2
    curvature = sum_yy * scale**2 + n
    return np.asarray(of_curve + at_mode - np.log(curvature) / 2)


def _sum_over_values(terms: np.ndarray, which: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Return for each curve the sum, over the values, of a factor times its level's term."""
    per_level = np.bincount(which, factors).astype("float32")
    sums = terms.reshape(-1, len(per_level)) @ per_level
    return np.asarray(sums, float).reshape(terms.shape[:2])
