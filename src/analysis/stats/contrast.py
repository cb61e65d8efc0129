"""The contrast: the one comparison of two sets of runs. Its callers only choose a confidence."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from analysis.design.pairs import Side, shared_repetitions
from analysis.stats.intervals import (
    USUAL,
    Confidence,
    Interval,
    Mean,
    fieller,
    interval_difference,
    interval_ratio,
    percentile_of,
    variance_of,
    welch_df,
)

# Runs without a partner stand out beyond a t test at 1%, or at this many errors where that test
# has too few pairs to tell.
_STANDING_OUT, _MOST_ERRORS = Confidence(tests=5), 5
# Runs that take this many values spread over the steps of their rounding, which then cancels out.
DITHERING_VALUES = 3


@dataclass(frozen=True, eq=False)
class Contrast:
    """The second side against the first.

    Attributes
    ----------
    first, second : numpy.ndarray
        The values that count, one for each run.
    pairs : tuple
        The repetition of each pair of values. It is empty if the sides are not paired.
    lone : int
        How many runs were left out for want of a partner.
    gap : Mean
        The second mean less the first.
    log_ratio : Mean or None
        The same for the logs, if all values are above 0.
    """

    first: np.ndarray
    second: np.ndarray
    pairs: tuple[Hashable, ...]
    lone: int
    gap: Mean
    log_ratio: Mean | None

    @property
    def paired(self) -> bool:
        """Whether the values are in pairs."""
        return len(self.pairs) > 0

    @property
    def tested(self) -> Mean:
        """What shows whether the sides differ: the log ratio, or else the plain gap."""
        return self.gap if self.log_ratio is None else self.log_ratio

    def difference(self, confidence: Confidence = USUAL) -> Interval:
        """Return the second mean less the first, with the paired or Welch's t interval."""
        return self.gap.interval(confidence)

    def ratio(self, confidence: Confidence = USUAL) -> Interval:
        """Return the second side over the first.

        It is the ratio of the geometric means, with the t interval of its log. Where a value is 0
        or less, it is that of the plain means, with Fieller's bounds. There is none unless the
        first mean is above 0.
        """
        if self.log_ratio is not None:
            return self.log_ratio.interval(confidence).exp()
        bottom, top = float(self.first.mean()), float(self.second.mean())
        if bottom <= 0:
            return Interval(None)
        of_bottom = variance_of(self.first) / len(self.first)
        of_top = variance_of(self.second) / len(self.second)
        covariance = (of_bottom + of_top - self.gap.se**2) / 2
        bounds = fieller(top, bottom, of_top, of_bottom, self.gap.df, covariance, confidence)
        if bounds is None or self.gap.slack:
            return Interval(top / bottom)
        low, high = bounds
        if self.second.min() >= 0:
            low = max(low, 0)
        return Interval(top / bottom, low, high)

    def excess(self, times: float) -> Mean:
        """Return the second mean less `times` the first."""
        gap = _gap(times * self.first, self.second, self.paired)
        return gap._replace(slack=self.gap.slack * (1 + abs(times)) / 2)

    def with_noise(self, variance: float, df: float) -> "Contrast":
        """Return the contrast whose log ratio has a variance that other contrasts helped find."""
        assert self.log_ratio is not None
        return replace(self, log_ratio=self.log_ratio._replace(variance=variance, df=df))

    def percentiles(self, share: float) -> tuple[Interval, Interval]:
        """Return the difference and the ratio of a percentile over the runs, in place of means."""
        first, second = percentile_of(self.first, share), percentile_of(self.second, share)
        correlation = self._correlation_beyond(share)
        difference = interval_difference(first, second, correlation)
        if (first.floats() > 0).all() and (second.floats() > 0).all():
            return difference, interval_ratio(first, second, correlation)
        bottom, top = first.floats()[0], second.floats()[0]
        return difference, Interval.of(top / bottom if bottom > 0 else None)

    def _correlation_beyond(self, share: float) -> float:
        """Return how far the same pairs lie beyond the percentile on both sides."""
        if not self.paired:
            return 0
        beyond = [side > np.quantile(side, share) for side in (self.first, self.second)]
        if not all(side.any() for side in beyond):
            return 0
        in_tail = len(self.pairs) * min(share, 1 - share)
        trust = in_tail / (in_tail + 2)  # a few pairs agree by chance
        return float(np.corrcoef(beyond)[0, 1] * trust)


def contrast(first: Side, second: Side, error: float = 0) -> Contrast:
    """Return the contrast of two sides, each of which has at least one value.

    The sides are paired by repetition where most repetitions hold both, and a run without a partner
    is left out. If such runs stand out from the rest of their side, leaving them out would hide
    something; then, and where the sides do not pair up, all runs are compared as Welch does.

    `error` is how far rounding may have moved each value. The intervals widen to hold it, on each
    side whose runs take too few values for their own spread to show it.
    """
    pairs = shared_repetitions(first, second)
    if pairs and (_lone_runs_stand_out(first, pairs) or _lone_runs_stand_out(second, pairs)):
        pairs = []
    old = np.array([first[repetition] for repetition in pairs or first])
    new = np.array([second[repetition] for repetition in pairs or second])
    lone = len(first) + len(second) - len(old) - len(new)

    old_error, new_error = _hidden_error(old, error), _hidden_error(new, error)
    gap = _gap(old, new, bool(pairs))._replace(slack=old_error + new_error)
    log_ratio = None
    if old.min() > old_error and new.min() > new_error:
        slack = _log_error(old, old_error) + _log_error(new, new_error)
        log_ratio = _gap(np.log(old), np.log(new), bool(pairs))._replace(slack=slack)
    return Contrast(old, new, tuple(pairs), lone, gap, log_ratio)


def _hidden_error(values: np.ndarray, error: float) -> float:
    return error if error and len(np.unique(values)) < DITHERING_VALUES else 0


def _log_error(values: np.ndarray, error: float) -> float:
    """Return how far the mean log can be off, if each value can be off by `error`."""
    return float(-np.log1p(-error / values).mean()) if error else 0


def _lone_runs_stand_out(side: Side, pairs: Sequence[Hashable]) -> bool:
    """Return whether the runs without a partner differ from the paired ones beyond chance."""
    if len(side) == len(pairs):
        return False
    taken = set(pairs)
    lone = [value for repetition, value in side.items() if repetition not in taken]
    usual = Mean.of([side[repetition] for repetition in pairs])
    se = math.sqrt(usual.variance * (1 / len(lone) + 1 / usual.n))
    return bool(abs(np.mean(lone) - usual.mean) > errors_to_stand_out(usual.df) * se)


def errors_to_stand_out(df: ArrayLike) -> np.ndarray:
    """Return how many standard errors from the paired runs those without a partner may lie."""
    return np.asarray(np.minimum(_STANDING_OUT.errors(df), _MOST_ERRORS))


def _gap(old: np.ndarray, new: np.ndarray, paired: bool) -> Mean:
    """Return the mean of `new` less that of `old`."""
    if paired:
        return Mean.of(new - old)
    mean = float(new.mean() - old.mean())
    counts = np.array([len(old), len(new)])
    n = float(2 / (1 / counts).sum())
    if counts.min() == 1:  # the side with repeats lends its spread to the other
        longer = max(old, new, key=len)
        return Mean(mean, 2 * variance_of(longer), n, len(longer) - 1)
    variances = np.array([variance_of(old), variance_of(new)]) / counts
    return Mean(mean, float(variances.sum()) * n, n, welch_df(variances, counts - 1))
