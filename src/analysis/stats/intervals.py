"""Estimates with intervals: the one t margin, and the ways in which intervals are combined."""

import functools
import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

ALPHA = 0.05

# The precision of a confidence sequence's mixture over effects, which are in standard deviations
# of a pair. Any value is valid. For effects of a half to three, this one needs within 10% of the
# fewest pairs.
MIXTURE = 0.25
_LEAST_ERROR = 1e-12  # with identical repeats a difference is certain, and rounding error is not


class Interval(NamedTuple):
    """The one shape of an interval: these fields here, on a result, and as a table's columns."""

    estimate: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, *values: Any) -> "Interval":
        """Return the interval of numbers among which NaN stands for None."""
        return cls(*(_or_none(value) for value in values))

    def floats(self) -> np.ndarray:
        """Return the three numbers, with NaN for None."""
        return np.array(self, dtype=float)

    def exp(self) -> "Interval":
        """Return an interval of logs on the plain scale."""
        with np.errstate(over="ignore"):
            return Interval.of(*np.exp(self.floats()))

    def log(self) -> "Interval":
        """Return an interval of positive numbers on the log scale."""
        return Interval.of(*np.log(self.floats()))


def _or_none(value: Any) -> float | None:
    return None if value is None or math.isnan(value) else float(value)


class Confidence(NamedTuple):
    """95% confidence, for `tests` intervals together (Bonferroni).

    With `sequential`, the intervals hold at every look, however often runs are added.
    """

    tests: int = 1
    sequential: bool = False

    def errors(self, df: ArrayLike) -> np.ndarray:
        """Return how many standard errors a margin has, or NaN where there is no finite bound.

        A sequence's bounds on the mean of `df + 1` values are where the Gaussian-mixture t
        martingale reaches 1 / alpha (Wang and Ramdas, "Anytime-valid t-tests and confidence
        sequences for Gaussian means with unknown variance", after Lai 1976).
        """
        alpha = ALPHA / self.tests
        df = np.where(np.greater(df, 0), df, np.nan)
        if not self.sequential:
            return np.asarray(-scipy.special.stdtrit(df, alpha / 2))
        n = df + 1
        share = (1 - (alpha**2 * MIXTURE / (n + MIXTURE)) ** (1 / n)) * (n + MIXTURE) / n
        rest = np.where(share < 1, 1 - share, np.nan)
        return np.asarray(np.sqrt(df * share / rest))

    def margin(self, se: ArrayLike, df: ArrayLike) -> np.ndarray:
        """Return half the width of the t interval of an estimate with this standard error."""
        return np.asarray(self.errors(df) * np.asarray(se, dtype=float))


USUAL = Confidence()


class Mean(NamedTuple):
    """A mean of `n` values that have this `variance`, which is known to `df` degrees of freedom.

    `slack` is how far it may be off for other reasons than noise, such as rounding.
    """

    mean: float
    variance: float
    n: float
    df: float
    slack: float = 0

    @classmethod
    def of(cls, values: ArrayLike) -> "Mean":
        """Return the mean of independent values."""
        array = np.asarray(values, dtype=float)
        return cls(float(array.mean()), variance_of(array), array.size, array.size - 1)

    @property
    def se(self) -> float:
        """The standard error."""
        return math.sqrt(self.variance / self.n)

    @property
    def p_value(self) -> float:
        """The t test of a mean of 0, or NaN where there is no spread to go by."""
        return float(t_p_value(max(abs(self.mean) - self.slack, 0), self.se, self.df))

    def margin(self, confidence: Confidence = USUAL) -> float:
        """Return half the width of the interval, or NaN where there is none."""
        return float(confidence.margin(self.se, self.df)) + self.slack

    def interval(self, confidence: Confidence = USUAL) -> Interval:
        """Return the mean with its t interval."""
        margin = self.margin(confidence)
        return Interval.of(self.mean, self.mean - margin, self.mean + margin)


def t_beyond(chance: float, df: float) -> float:
    """Return the t that is exceeded with this chance. `scipy.stats` takes a second to import."""
    return float(-scipy.special.stdtrit(df, chance))


def t_p_value(distance: ArrayLike, se: ArrayLike, df: ArrayLike) -> np.ndarray:
    """Return the two-sided t test of an estimate at this distance from 0, or NaN with no df."""
    t = np.divide(distance, np.maximum(se, _LEAST_ERROR))
    return np.where(np.greater(df, 0), 2 * scipy.special.stdtr(df, -t), np.nan)


def variance_of(values: np.ndarray) -> float:
    """Return the sample variance, or NaN for fewer than two values."""
    if len(values) < 2:
        return math.nan
    deviations = values - values.sum() / len(values)  # several times as quick as `values.var`
    return float(deviations @ deviations) / (len(values) - 1)


def t_bounds(estimate: float, se: float, df: float) -> tuple[float | None, float | None]:
    """Return the 95% bounds of `estimate`, or two Nones where there is no spread to go by."""
    margin = float(USUAL.margin(se, df))
    if not math.isfinite(margin):
        return None, None
    return estimate - margin, estimate + margin


def t_interval(values: ArrayLike) -> tuple[float, float]:
    """Return the 95% bounds of a mean, also for seaborn's `errorbar`.

    This is Student's t interval. seaborn's own bootstrap is too narrow for a few runs.

    Parameters
    ----------
    values : array-like
        One value for each run.

    Returns
    -------
    low, high : float
        Both are NaN if there is only one value, or if all are equal.

    Examples
    --------
    >>> low, high = t_interval([9.0, 10.0, 11.0])
    >>> print(f"{low:.2f} to {high:.2f}")
    7.52 to 12.48
    """
    mean, low, high = Mean.of(values).interval().floats()
    return (low, high) if low < mean < high else (math.nan, math.nan)


def welch_df(variances: np.ndarray, dfs: np.ndarray) -> float:
    """Return the degrees of freedom of a sum of variances that have `dfs` each (Satterthwaite)."""
    if not variances.any():
        return float(dfs.sum())
    return float(variances.sum() ** 2 / (variances**2 / dfs).sum())


def fieller(
    top: float,
    bottom: float,
    top_variance: float,
    bottom_variance: float,
    df: float,
    covariance: float = 0,
    confidence: Confidence = USUAL,
) -> tuple[float, float] | None:
    """Return Fieller's bounds for `top / bottom`, or None if `bottom` may be zero."""
    t_squared = float(confidence.errors(df)) ** 2
    quadratic = bottom**2 - t_squared * bottom_variance
    half_linear = top * bottom - t_squared * covariance
    constant = top**2 - t_squared * top_variance
    if not quadratic > 0:
        return None
    root = math.sqrt(max(half_linear**2 - quadratic * constant, 0))
    return (half_linear - root) / quadratic, (half_linear + root) / quadratic


def interval_difference(first: Interval, second: Interval, correlation: float = 0) -> Interval:
    """Return `second` less `first`, with bounds from their own (Zou and Donner's MOVER)."""
    old, old_low, old_high = first.floats()
    new, new_low, new_high = second.floats()
    if np.isnan([old_low, old_high, new_low, new_high]).any():
        return Interval.of(new - old)

    def joint(one: float, other: float) -> float:
        return math.sqrt(one**2 + other**2 - 2 * correlation * one * other)

    down = joint(new - new_low, old_high - old)
    up = joint(new_high - new, old - old_low)
    return Interval.of(new - old, new - old - down, new - old + up)


def interval_ratio(first: Interval, second: Interval, correlation: float = 0) -> Interval:
    """Return `second` over `first`, which are positive, as the difference of their logs."""
    return interval_difference(first.log(), second.log(), correlation).exp()


def percentile_of(values: ArrayLike, share: float) -> Interval:
    """Return a percentile, and the order statistics that hold it 95% of times, if any do."""
    array = np.asarray(values, dtype=float)
    rising = np.sort(array)
    places = _bounding_places(len(array), share)
    low, high = (None if math.isnan(place) else rising[int(place)] for place in places)
    return Interval.of(np.quantile(array, share), low, high)


@functools.cache
def _bounding_places(n: int, share: float) -> tuple[float, float]:
    """Return which of `n` sorted values bound a percentile, or NaN where there are too few."""
    low, high = scipy.stats.quantile_test(np.arange(n), p=share).confidence_interval(1 - ALPHA)
    return low, high


def median_interval(values: ArrayLike) -> Interval:
    """Return the median with its 95% interval.

    The bounds are order statistics, as in `scipy.stats.quantile_test`, and so assume nothing about
    the shape of the noise.

    Parameters
    ----------
    values : array-like
        One value for each run or load.

    Returns
    -------
    Interval
        `estimate`, `low` and `high`. With fewer than six values the bounds are None.

    Examples
    --------
    >>> median_interval(range(1, 10))
    Interval(estimate=5.0, low=2.0, high=8.0)
    """
    return percentile_of(values, 0.5)
