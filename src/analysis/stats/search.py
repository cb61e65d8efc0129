"""Where a noisy monotone curve passes zero, and the level at which to measure it next.

This is Bayesian adaptive threshold estimation: QUEST (Watson and Pelli 1983), with the slope and
the shape unknown too, as in QUEST+ (Watson 2017). A posterior does not depend on how the levels or
the end were chosen. How often its interval holds the truth is measured by benchmarks/search.py.

In units of the noise, a straight curve is `z = (log level - log crossing) / blur`. It may also
bend at the crossing or level off, and a value may miss it by `_MISFIT` times its height.
"""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

_MISFIT = 0.4
_KINK = 3  # one side's slope over the other's, where the curve bends
_PLATEAU = 3  # its height where it levels off
_TAIL = 0.02  # left out on each side. Less than 2.5%, as a search ends when it looks precise.
_DOUBT = 0.005  # the most probability that a verdict on the range may leave to its opposite
_FEWEST = 8  # values before any verdict
_AIMS = (0.5, 0.04, 0.96)  # the quantiles of the crossing at which to measure, in turn
_CELLS = 8  # of the grid of crossings, to each wanted width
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
    outside = np.abs(crossings - crossings.clip(start, end))
    prior = np.diff(edges) / (1 + 2 * outside / (end - start)) ** 2  # half of it is in the range
    blurs = np.geomspace(step, 3 * (end - start), 14)
    tried, which = np.unique(np.log(levels), return_inverse=True)
    rising = _shapes(((tried - crossings[:, None, None]) / blurs[:, None]).astype("float32"))
    logs = _log_likelihood(rising, which, np.asarray(values, float))
    posterior = np.exp(logs - logs.max()).sum(axis=2) * prior  # rising or falling, by crossing
    posterior /= posterior.sum()

    mass = posterior.sum(axis=0)
    shares = (_TAIL, 0.5, 1 - _TAIL, _AIMS[len(values) % len(_AIMS)])
    low, middle, high, aim = np.interp(shares, np.append(0, mass.cumsum()), edges)
    side = 1 if (posterior[0] - posterior[1]) @ np.sign(start - crossings) > 0 else -1
    enough, within = len(values) >= _FEWEST, mass[outside == 0].sum()
    if enough and within < _DOUBT:
        return Finding("none", None, None, None, side, None)
    estimate, lower, upper = (
        math.exp(at) if enough and start <= at <= end else None for at in (middle, low, high)
    )
    verdict = "found" if enough and within > 1 - _DOUBT else "inconclusive"
    done = enough and high - low <= wanted
    return Finding(
        verdict, estimate, lower, upper, side, None if done else _rung(aim, span, wanted)
    )


def _shapes(z: np.ndarray) -> np.ndarray:
    """The heights of every rising curve, by crossing, by shape and blur, and by level."""
    bend = np.float32(_KINK) ** (np.sign(z[:, :1]) / 2)
    return np.concatenate([z, z * bend, z / bend, _PLATEAU * np.tanh(z / _PLATEAU)], axis=1)


def _log_likelihood(z: np.ndarray, which: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of the curves `z`, and of their mirror images. `which` has each value's level."""
    weight = 1 / (1 + (_MISFIT * z) ** 2)
    total, mirror = np.zeros((2, *z.shape[:2])), np.array([1, -1])[:, None, None]

    def summed(terms: np.ndarray, per_value: np.ndarray) -> np.ndarray:
        per_level = np.bincount(which, per_value).astype("float32")
        return (terms.reshape(-1, len(per_level)) @ per_level).reshape(z.shape[:2]).astype(float)

    if (sides := np.sign(values) * np.isinf(values)).any():
        half = 0.85 * z * np.sqrt(weight)  # of the log odds: so scaled, they are near the normal's
        total += mirror * summed(half, sides) - summed(np.log(2 * np.cosh(half)), abs(sides))
    if n := (known := np.isfinite(values)).sum():
        # The noise's deviation is integrated out by Laplace's method, under Jeffreys' prior.
        y = np.where(known, values, 0)
        yy, yz = summed(weight, y * y) + 1e-12, mirror * summed(weight * z, y)
        precision = (yz + np.sqrt(yz**2 + 4 * n * yy)) / (2 * yy)  # 1 / deviation, at its mode
        total += summed(np.log(weight) - weight * z * z, known) / 2 + n * np.log(precision)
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
