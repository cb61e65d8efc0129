"""How many repetitions are enough, and which sizes to measure next.

A pilot knows its own noise only roughly, so each answer allows for that: it is met in about four
studies of five, not merely on average.
"""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from analysis.stats.crossover import Crossover
from analysis.stats.factors import cell_numbers
from analysis.stats.interval import ALPHA

MOST_REPETITIONS = 1000
ASSURANCE = 0.8
_DRAWS, _GRID = 400, 200


class Noise(NamedTuple):
    """The relative standard deviation of one repetition's value, and its degrees of freedom."""

    sd: float
    df: float


def noise_of(runs: pd.DataFrame, cell: Sequence[str], y: str) -> Noise | None:
    """The pooled noise of repeated conditions, on the log scale. None if nothing is repeated."""
    runs = runs[runs[y] > 0]
    logs, cells = np.log(runs[y]), cell_numbers(runs, cell)
    df = len(runs) - len(set(cells))
    if df < 1:
        return None
    off = logs - logs.groupby(cells).transform("mean")
    return Noise(math.sqrt((off**2).sum() / df), df)


def noise_behind(estimate: float, low: float, high: float, repetitions: int) -> Noise:
    """The noise that gives this interval at this many repetitions."""
    df = repetitions - 1
    se = (high - low) / 2 / abs(estimate) / scipy.stats.t.isf(ALPHA / 2, df)
    return Noise(float(se * math.sqrt(repetitions)), df)


def _fewest(enough: Callable[[int], bool], least: int = 3) -> int | None:
    counts = range(least, MOST_REPETITIONS + 1)
    at = bisect.bisect_left(counts, True, key=enough)
    return counts[at] if at < len(counts) else None


def assured_width(noise: Noise, n: int) -> float:
    """The relative half-width within which the interval of `n` repetitions will probably stay."""
    spread = noise.sd * math.sqrt(scipy.stats.f.ppf(ASSURANCE, n - 1, noise.df))
    return float(scipy.stats.t.isf(ALPHA / 2, n - 1) * spread / math.sqrt(n))


def repetitions_for_width(noise: Noise, width: float) -> int | None:
    """Repetitions for an interval no wider than ± `width` of its estimate."""
    return _fewest(lambda n: assured_width(noise, n) <= width)


def repetitions_to_detect(noise: Noise, change: float) -> int | None:
    """Repetitions of two conditions for a paired test to find that they differ by `change`."""
    # The pilot's noise, at evenly spaced quantiles of what it may really be.
    spreads = noise.sd * np.sqrt(
        noise.df / scipy.stats.chi2.ppf((np.arange(50) + 0.5) / 50, noise.df)
    )

    def enough(n: int) -> bool:
        shifts = math.log1p(change) * math.sqrt(n / 2) / np.maximum(spreads, 1e-12)
        power = scipy.stats.nct.sf(
            scipy.stats.t.isf(ALPHA / 2, n - 1), n - 1, np.minimum(shifts, 30)
        )
        return bool(power.mean() >= ASSURANCE)

    return _fewest(enough)


def repetitions_to_settle(
    loss: np.ndarray, variance: np.ndarray, n: np.ndarray, df: np.ndarray, limit: np.ndarray
) -> int | None:
    """Repetitions at which a comparison of these cells would reach a verdict."""
    rng = np.random.default_rng(0)
    truth = _true_losses(rng, loss, np.sqrt(variance / n).clip(min=1e-9))
    luck = rng.normal(size=truth.shape)

    def enough(repetitions: int) -> bool:
        se = np.sqrt(variance / repetitions)
        then_df = df * (repetitions - 1) / np.maximum(n - 1, 1)
        margin, seen = scipy.stats.t.isf(ALPHA / 2 / len(loss), then_df) * se, truth + luck * se
        settled = (seen - margin > limit).any(axis=1) | (seen + margin <= limit).all(axis=1)
        return bool(settled.mean() >= ASSURANCE)

    return _fewest(enough, least=math.ceil(n.min()) + 1)


def _true_losses(rng: np.random.Generator, loss: np.ndarray, se: np.ndarray) -> np.ndarray:
    """Draws of what each cell's loss may really be.

    The worst of many cells looks worse than it is. So the spread of true losses is estimated from
    all cells together, by EM on a grid, starting from even odds that a cell has not changed at all.
    """
    grid = np.append(0, np.linspace((loss - 3 * se).min(), (loss + 3 * se).max(), _GRID))
    prior = start = np.append(0.5, np.full(_GRID, 0.5 / _GRID))
    fit = scipy.special.softmax(-0.5 * ((loss[:, None] - grid) / se[:, None]) ** 2, axis=1)
    for _ in range(50):
        belief = fit * prior / (fit @ prior)[:, None]
        prior = (belief.sum(axis=0) + start) / (len(loss) + 1)
    return np.column_stack([rng.choice(grid, _DRAWS, p=odds) for odds in belief])


def next_sizes(found: Crossover) -> list[float]:
    """Where further runs tell most about a crossover. Empty if none is in sight.

    A crossover's interval rests only on the sizes at and inside its ends, so those are repeated.
    Without one, the undecided sizes are, and the range grows where the curves draw together.
    """
    tried = found.table.index.to_numpy(float)
    sizes: list[float] = []
    for crossing in found.crossings:
        low, high = (
            crossing.low or crossing.estimate / 1.5,
            crossing.high or crossing.estimate * 1.5,
        )
        sizes += [_rounded(low, math.floor), *tried[(tried >= low) & (tried <= high)]]
        sizes.append(_rounded(high, math.ceil))
    if not found.crossings:
        sizes += list(tried[found.table["lead"].isna().to_numpy()])
        gaps = np.abs(np.log(found.table["ratio"].to_numpy()))
        if gaps.argmin() == 0:
            sizes += [_rounded(tried[0] / step, round) for step in (2, 4)]
        elif gaps.argmin() == len(gaps) - 1:
            sizes += [_rounded(tried[-1] * step, round) for step in (2, 4)]
    return sorted(set(map(float, sizes)))


def _rounded(size: float, direction: Callable[[float], int]) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(size)) - 1)
    return float(f"{direction(size / step) * step:.2g}")
