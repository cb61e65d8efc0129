"""The contrast of every two of many sides, taken for all pairs at once.

200 sides make 19,900 pairs, which are too many to take one by one. The rule is that of `contrast`,
and tests/stats/test_pairwise.py holds the two to the same values.
"""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from analysis.design.pairs import Side, pair_up
from analysis.stats.contrast import contrast, errors_to_stand_out
from analysis.stats.intervals import USUAL, t_p_value

_FEW_SIDES = 6  # up to which one pair after another is quicker
_LEAST_FILLED = 0.1  # an emptier table of sides by repetitions would waste time and memory


class _Means(NamedTuple):
    """The mean, the sample variance and the count of each row's values. NaN is no value."""

    mean: np.ndarray
    variance: np.ndarray
    n: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray) -> "_Means":
        known = ~np.isnan(rows)
        n = known.sum(axis=1)
        mean = np.where(known, rows, 0).sum(axis=1) / n
        squares = (np.where(known, rows - mean[:, None], 0) ** 2).sum(axis=1)
        return cls(mean, squares / (n - 1), n)

    def at(self, rows: int | slice) -> "_Means":
        return _Means(self.mean[rows], self.variance[rows], self.n[rows])


class _Gaps(NamedTuple):
    """Differences of means, with their standard errors and degrees of freedom."""

    mean: np.ndarray
    se: np.ndarray
    df: np.ndarray


def all_ratios(sides: Sequence[Side], error: float = 0) -> np.ndarray:
    """Return a row of ratio, low, high and p-value for each side over each earlier one.

    All values must be above 0. The rows are in the order of `itertools.combinations`, and `error`
    is as for `contrast`.
    """
    table = None if error or len(sides) <= _FEW_SIDES else _side_by_side(sides)
    if table is None:
        pairs = (contrast(*two, error) for two in itertools.combinations(sides, 2))
        rows = [[*pair.ratio().floats(), pair.tested.p_value] for pair in pairs]
        return np.reshape(rows, (-1, 4))
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        gaps = _log_ratios(*table)
        margin = USUAL.margin(gaps.se, gaps.df)
        ratios = np.exp([gaps.mean, gaps.mean - margin, gaps.mean + margin])
    return np.column_stack([*ratios, t_p_value(np.abs(gaps.mean), gaps.se, gaps.df)])


def _side_by_side(sides: Sequence[Side]) -> tuple[np.ndarray, np.ndarray] | None:
    """Return a row of values for each side, and which columns are repetitions that sides share.

    The other columns hold the runs that can pair with none. A table that would be mostly empty is
    not made.
    """
    counts = Counter(itertools.chain.from_iterable(sides))
    shared = [repetition for repetition, count in counts.items() if count > 1]
    unshared = [[value for key, value in side.items() if counts[key] == 1] for side in sides]
    width = len(shared) + max(map(len, unshared))
    if counts.total() < _LEAST_FILLED * len(sides) * width:
        return None
    values = np.full((len(sides), width), np.nan)
    for row, side, own in zip(values, sides, unshared, strict=True):
        filled = [side.get(repetition, np.nan) for repetition in shared] + own
        row[: len(filled)] = filled
    return values, np.arange(width) < len(shared)


def _log_ratios(values: np.ndarray, can_pair: np.ndarray) -> _Gaps:
    """Return the mean log of each row less that of each earlier one, paired where it can be."""
    logs = np.log(values)
    whole = _Means.of(logs)
    found = []
    for first in range(len(values) - 1):
        later = slice(first + 1, None)
        in_pair = can_pair & ~np.isnan(values[first]) & ~np.isnan(values[later])
        is_paired = pair_up(in_pair.sum(axis=1), whole.n[first], whole.n[later])
        is_paired &= ~_lone_runs_stand_out(values[first], in_pair)
        is_paired &= ~_lone_runs_stand_out(values[later], in_pair)
        paired = _paired(np.where(in_pair, logs[later] - logs[first], np.nan))
        found.append(np.where(is_paired, paired, _welch(whole.at(first), whole.at(later))))
    return _Gaps(*np.hstack(found))


def _lone_runs_stand_out(values: np.ndarray, in_pair: np.ndarray) -> np.ndarray:
    """Return, for each row, whether the runs without a partner differ from the paired ones."""
    is_lone = ~in_pair & ~np.isnan(values)
    if not (is_lone.any() and in_pair.any()):
        return np.zeros(len(in_pair), bool)
    usual = _Means.of(np.where(in_pair, values, np.nan))
    lone = _Means.of(np.where(is_lone, values, np.nan))
    se = np.sqrt(usual.variance * (1 / lone.n + 1 / usual.n))
    counts, places = np.unique(usual.n, return_inverse=True)  # a t quantile is slow to find
    return np.asarray(np.abs(lone.mean - usual.mean) > errors_to_stand_out(counts - 1)[places] * se)


def _paired(differences: np.ndarray) -> _Gaps:
    gaps = _Means.of(differences)
    return _Gaps(gaps.mean, np.sqrt(gaps.variance / gaps.n), gaps.n - 1)


def _welch(old: _Means, new: _Means) -> _Gaps:
    """Return `new` less `old`. A side with a single run borrows the other one's spread."""
    of_old = np.where(old.n > 1, old.variance, new.variance) / old.n
    of_new = np.where(new.n > 1, new.variance, old.variance) / new.n
    variance = of_old + of_new
    df = variance**2 / (of_old**2 / (old.n - 1) + of_new**2 / (new.n - 1))
    has_both_spreads = (old.n > 1) & (new.n > 1) & (variance > 0)
    df = np.where(has_both_spreads, df, old.n + new.n - 2)
    return _Gaps(new.mean - old.mean, np.sqrt(variance), df)
