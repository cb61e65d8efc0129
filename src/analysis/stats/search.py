"""Where a noisy monotone curve passes zero, and the level at which to measure it next.

This is Bayesian adaptive threshold estimation, as in QUEST (Watson and Pelli 1983), with the slope
unknown too (QUEST+, Watson 2017). A posterior does not depend on how the levels or the end
were chosen. How often its interval holds the truth is measured by benchmarks/search.py.

Over log levels, the curve is `z = (level - crossing) / blur` times the noise's deviation. It need
be straight only near the crossing: further off, a value may miss the line by `_BEND` times `z`.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

_BEND = 0.4
_MODE='var'
_TAIL = 0.015  # left out on each side. Less than 2.5%, as a search ends when it looks precise.
_DOUBT = 0.005  # the most probability that a verdict on the range may leave to its opposite
_FEWEST = 8  # values before any verdict
_AIMS = (0.1, 0.9)  # the quantiles of the crossing at which to measure, in turn
_CELLS = 8  # of the grid of crossings, to each wanted width
_BLURS = 14
_KINKS=(1,1/3,3)
_INFO=()
_STRAIGHT=2
_WORTH = 1
_RUNGS = 3  # levels that may be tried, to each wanted width


class Finding(NamedTuple):
    """What the values so far show. A number that would lie outside the range is None."""

    verdict: Literal["found", "none", "inconclusive"]
    estimate: float | None
    low: float | None
    high: float | None
    side: int  # the curve's sign below the crossing; with "none", in all of the range
    next_level: float | None  # None once the crossing is narrow enough, or is not in the range


def locate(
    levels: Sequence[float], values: Sequence[float], span: tuple[float, float], width: float
) -> Finding:
    """Find the level in `span` at which `values` pass zero, until high / low is 1 + `width`.

    An infinite value tells only its side, as a run does that met or missed a target. If both ends
    of `span` are integers, so is every level asked for.
    """
    start, end = np.log(span)
    wanted = min(math.log1p(width), (end - start) / 2)
    if len(values) < 3:
        opening = (start, end, (start + end) / 2)[len(values)]
        return Finding("inconclusive", None, None, None, 0, _rung(opening, span, wanted))

    inside = np.linspace(start, end, math.ceil(_CELLS * (end - start) / wanted) + 1)
    step = inside[1] - start
    beyond = np.geomspace(step, 10 * (end - start), 16)
    edges = np.concatenate([start - beyond[::-1], inside, end + beyond])
    crossings = (edges[1:] + edges[:-1]) / 2
    blurs = np.geomspace(step, 3 * (end - start), _BLURS)
    blurs = np.concatenate([-blurs, blurs])
    kinks = np.repeat(_KINKS, len(blurs))
    blurs = np.tile(blurs, len(_KINKS))
    logs = _log_likelihood(np.log(levels), np.asarray(values, float), crossings, blurs, kinks)
    outside = np.abs(crossings - crossings.clip(start, end))
    prior = np.diff(edges) / (1 + 2 * outside / (end - start)) ** 2  # half of it is in the range
    posterior = np.exp(logs - logs.max()) * prior[:, None] * np.where(kinks == 1, _STRAIGHT, 1)
    posterior /= posterior.sum()

    mass = posterior.sum(axis=1)
    shares = (_TAIL, 0.5, 1 - _TAIL, _AIMS[len(values) % len(_AIMS)])
    low, middle, high, aim = np.interp(shares, np.append(0, mass.cumsum()), edges)
    if _INFO:
        tries = np.interp(_INFO, np.append(0, mass.cumsum()), edges).clip(start, end)
        d = (tries - crossings[:, None, None]).astype('f4')
        z = d * np.where(d > 0, (kinks**0.5 / blurs)[:, None].astype('f4'), (kinks**-0.5 / blurs)[:, None].astype('f4'))
        up = np.einsum('cb,cbt->ct', posterior, 1 / (1 + np.exp(-1.7 * z / np.sqrt(1 + (_BEND * z) ** 2))))
        if _MODE == 'var':
            c = crossings.clip(start - 1, end + 1)
            p = up.sum(0)
            aim = tries[(((c - mass @ c) @ up) ** 2 / (p * (1 - p))).argmax()]
        else:
            H = lambda p: -p * np.log(p) - (1 - p) * np.log(1 - p)
            aim = tries[(H(up.sum(0)) - mass @ H((up + 1e-300) / (mass[:, None] + 2e-300))).argmax()]
    side = int(np.sign((posterior * np.sign((start - crossings)[:, None] / blurs)).sum()))
    enough, within = len(values) >= _FEWEST, mass[outside == 0].sum()
    if enough and within < _DOUBT:
        return Finding("none", None, None, None, side, None)
    estimate, lower, upper = (
        math.exp(at) if enough and start <= at <= end else None for at in (middle, low, high)
    )
    verdict = "found" if enough and within > 1 - _DOUBT else "inconclusive"
    done = enough and high - low <= wanted
    return Finding(verdict, estimate, lower, upper, side, None if done else _rung(aim, span, wanted))


def _log_likelihood(
    at: np.ndarray, values: np.ndarray, crossings: np.ndarray, blurs: np.ndarray, kinks: np.ndarray
) -> np.ndarray:
    """By crossing and blur. The noise's deviation is integrated out, by Laplace's method."""
    tried, which = np.unique(at, return_inverse=True)
    d = (tried - crossings[:, None, None]).astype('f4')
    z = d * np.where(d > 0, (kinks**0.5 / blurs)[:, None].astype('f4'), (kinks**-0.5 / blurs)[:, None].astype('f4'))
    weight = 1 / (1 + (_BEND * z) ** 2)
    total = np.zeros(z.shape[:2])

    def sums(terms: np.ndarray) -> np.ndarray:
        return np.bincount(which, terms).astype('f4')

    if np.isinf(values).any():
        odds = 1.7 * z * np.sqrt(weight)  # so scaled, the logistic is close to the normal
        total -= np.log(1 + np.exp(-odds)) @ sums(np.isinf(values))
        total -= odds @ sums(values == -np.inf)
        total *= _WORTH
    if n := np.isfinite(values).sum():
        y = np.where(np.isfinite(values), values, 0)
        counts = sums(np.isfinite(values))
        yy, yz = weight @ sums(y * y) + 1e-12, (weight * z) @ sums(y)
        precision = (yz + np.sqrt(yz**2 + 4 * n * yy)) / (2 * yy)  # 1 / deviation, at its mode
        total += (np.log(weight) - weight * z * z) @ counts / 2 + n * np.log(precision)
        total += yz * precision - yy * precision**2 / 2 - np.log(yy * precision**2 + n) / 2
    return total


def _rung(aim: float, span: tuple[float, float], wanted: float) -> float:
    """The nearest of a ladder of round levels, so that runs repeat levels as a grid's do."""
    start, end = np.log(span)
    step = (end - start) / math.ceil(_RUNGS * (end - start) / wanted)
    aim = start + step * round((aim - start) / step)
    if not start + step / 2 < aim < end - step / 2:
        return span[int(aim > (start + end) / 2)]
    level = float(f"{math.exp(aim):.{math.ceil(1 - math.log10(step))}g}")
    whole = all(isinstance(each, int) for each in span) or level.is_integer()
    return round(level) if whole else level
