"""How many repetitions are enough, and which sizes to measure next.

A pilot knows its own noise only roughly, so each answer allows for that: it is met in about four
studies of five, not merely on average. A goal that takes over 1,000 repetitions gets None.
"""

import bisect
import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.design.cells import cell_numbers
from analysis.estimators.crossover import Crossover
from analysis.estimators.leads import Crossing
from analysis.stats import power
from analysis.stats.intervals import USUAL, Confidence

MOST_REPETITIONS = 1000
ASSURANCE = 0.8
_LEAST_REPETITIONS = 3
_DRAWS = 400
_LEAST_SE = 1e-9
_UNBOUNDED_REACH = 1.5  # the factor that stands in for a crossing's missing bound
_EXTENSIONS = (2, 4)  # the factors by which a sweep grows beyond its end


class Noise(NamedTuple):
    """The relative standard deviation of one repetition's value, and its degrees of freedom."""

    sd: float
    df: float


def noise_of(runs: pd.DataFrame, cell: Sequence[str], y: str) -> Noise | None:
    """Return the pooled noise of repeated conditions on the log scale, or None if none is."""
    positive = runs[runs[y] > 0]
    logs, cells = np.log(positive[y]), cell_numbers(positive, cell)
    df = len(positive) - len(set(cells))
    if df < 1:
        return None
    residuals = logs - logs.groupby(cells).transform("mean")
    return Noise(math.sqrt((residuals**2).sum() / df), df)


def noise_behind(estimate: float, low: float, high: float, repetitions: int) -> Noise:
    """Return the noise that gives this interval at this many repetitions."""
    df = repetitions - 1
    relative_margin = (high - low) / 2 / abs(estimate)
    se = relative_margin / USUAL.errors(df)
    return Noise(float(se * math.sqrt(repetitions)), df)


def assured_width(noise: Noise, n: int) -> float:
    """Return the relative margin within which the interval of `n` repetitions will likely stay."""
    return power.likely_margin(noise.sd, noise.df, n, ASSURANCE)


def repetitions_for_width(noise: Noise, width: float) -> int | None:
    """Return the repetitions for an interval no wider than ± `width` of its estimate."""
    return _fewest(lambda n: assured_width(noise, n) <= width)


def repetitions_to_detect(noise: Noise, change: float) -> int | None:
    """Return the repetitions for a paired test to find that two conditions differ by `change`."""
    sds = power.possible_sds(noise.sd, noise.df)
    return _fewest(lambda n: power.paired_power(math.log1p(change), sds, n) >= ASSURANCE)


def repetitions_to_settle(
    loss: np.ndarray, variance: np.ndarray, n: np.ndarray, df: np.ndarray, limit: np.ndarray
) -> int | None:
    """Return the repetitions at which a comparison of these cells would reach a verdict.

    Each cell has its `loss` so far, from `n` repetitions that have this `variance` on `df` degrees
    of freedom, and the `limit` from which a loss is a regression.
    """
    rng = np.random.default_rng(0)
    truth = power.draw_true_losses(rng, loss, np.sqrt(variance / n).clip(min=_LEAST_SE), _DRAWS)
    luck = rng.normal(size=truth.shape)
    confidence = Confidence(tests=len(loss))

    def is_enough(repetitions: int) -> bool:
        se = np.sqrt(variance / repetitions)
        margin = confidence.margin(se, df * (repetitions - 1) / np.maximum(n - 1, 1))
        seen = truth + luck * se
        regression = (seen - margin > limit).any(axis=1)
        no_regression = (seen + margin <= limit).all(axis=1)
        return bool((regression | no_regression).mean() >= ASSURANCE)

    return _fewest(is_enough, least=math.ceil(n.min()) + 1)


def _fewest(is_enough: Callable[[int], bool], least: int = _LEAST_REPETITIONS) -> int | None:
    counts = range(least, MOST_REPETITIONS + 1)
    first_enough = bisect.bisect_left(counts, True, key=is_enough)
    return counts[first_enough] if first_enough < len(counts) else None


def next_sizes(found: Crossover) -> list[float]:
    """Return the sizes at which further runs tell most about a crossover, if one is in sight.

    A crossover's interval rests only on the sizes at and inside its ends, so those are repeated.
    Without one, the undecided sizes are, and the range grows where the curves draw together.
    """
    tried = found.table.index.to_numpy(float)
    if found.crossings:
        sizes = [size for crossing in found.crossings for size in _sizes_around(crossing, tried)]
    else:
        undecided = tried[found.table["lead"].isna().to_numpy()]
        sizes = [*undecided, *_sizes_beyond(tried, found.table["ratio"].to_numpy())]
    return sorted({float(size) for size in sizes})


def _sizes_around(crossing: Crossing, tried: np.ndarray) -> list[float]:
    low = crossing.low or crossing.estimate / _UNBOUNDED_REACH
    high = crossing.high or crossing.estimate * _UNBOUNDED_REACH
    inside = tried[(low <= tried) & (tried <= high)]
    return [_to_two_digits(low, math.floor), *inside, _to_two_digits(high, math.ceil)]


def _sizes_beyond(tried: np.ndarray, ratios: np.ndarray) -> list[float]:
    """Return sizes past that end of the sweep at which the curves are closest, if it is an end."""
    closest = tried[np.abs(np.log(ratios)).argmin()]
    if closest == tried[0]:
        return [_to_two_digits(closest / factor, round) for factor in _EXTENSIONS]
    if closest == tried[-1]:
        return [_to_two_digits(closest * factor, round) for factor in _EXTENSIONS]
    return []


def _to_two_digits(size: float, rounding: Callable[[float], int]) -> float:
    step = 10.0 ** (math.floor(math.log10(size)) - 1)
    return float(f"{rounding(size / step) * step:.2g}")
