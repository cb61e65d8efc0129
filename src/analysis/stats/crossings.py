"""Where two curves meet: their ratio at each size, its band between sizes, and where that is 1."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from analysis.stats.contrast import Contrast
from analysis.stats.intervals import ALPHA, Interval

_NEIGHBOURS = np.array([1.0, 2.0, 1.0])
# Between two sizes the band averages two errors. They are taken to be partly alike, as they are
# when one protocol has a bad repetition; too few repetitions are run to estimate how alike.
_CORRELATION = 0.3
_STEPS = 64  # of the band, from one size to the next
_DIGITS = 12  # a log ratio that is 0 to this many places is rounding error


class SignChange(NamedTuple):
    """A size at which the log ratio passes 0, and the sign that it has `before` that."""

    size: Interval
    before: int


class Ratios(NamedTuple):
    """The second curve's ratio to the first at rising sizes. Where untested, the rest are NaN."""

    sizes: np.ndarray
    ratio: np.ndarray
    low: np.ndarray
    high: np.ndarray
    p_value: np.ndarray

    @classmethod
    def of(cls, sizes: np.ndarray, contrasts: Sequence[Contrast]) -> "Ratios":
        """Return the contrasts' ratios, once each has pooled its variance with its neighbours'."""
        pooled = _with_neighbours_noise(contrasts)
        ratio, low, high = np.transpose([each.ratio().floats() for each in pooled])
        return cls(sizes, ratio, low, high, np.array([each.tested.p_value for each in pooled]))

    @property
    def testable(self) -> bool:
        """Whether any size has a test."""
        return not np.isnan(self.p_value).all()

    @property
    def signs(self) -> np.ndarray:
        """At each size, 1 if the second curve's mean is the higher, -1 if the first's, or 0."""
        return np.asarray(np.sign(np.log(self.ratio).round(_DIGITS)).astype(int))

    @property
    def shown_signs(self) -> np.ndarray:
        """The signs that hold at 5% divided by the number of sizes, and 0 for the others."""
        return np.where(self.p_value < ALPHA / len(self.sizes), self.signs, 0)

    @property
    def one_leads_throughout(self) -> bool:
        """Whether one curve is shown to be higher somewhere, and the other's mean never is."""
        return any(sign in self.shown_signs and -sign not in self.signs for sign in (1, -1))

    def sign_changes(self) -> list[SignChange]:
        """Return a change wherever a shown sign is followed by the opposite one.

        Where nothing can be tested, the means' own signs serve.
        """
        signs = self.shown_signs if self.testable else self.signs
        changes = []
        for start, end in itertools.pairwise(np.flatnonzero(signs)):
            if signs[start] != signs[end]:
                changes.append(self._change_between(slice(start, end + 1), int(signs[start])))
        return changes

    def _change_between(self, stretch: slice, before: int) -> SignChange:
        """Return where the band holds a ratio of 1. Of several passes, the middle one is given."""
        log_ratio = np.log(self.ratio[stretch])
        log_sizes = _on_fine_grid(np.log(self.sizes[stretch]))
        middle = _on_fine_grid(log_ratio)
        margin = _margin_on_fine_grid(np.log(self.high[stretch]) - log_ratio)
        passes = zero_passes(log_sizes, middle)
        estimate = passes[len(passes) // 2]
        if np.isnan(margin).any():
            return SignChange(Interval(estimate), before)
        near_edge, far_edge = middle - before * margin, middle + before * margin
        low, high = zero_passes(log_sizes, near_edge)[0], zero_passes(log_sizes, far_edge)[-1]
        return SignChange(Interval(estimate, low, high), before)


def _with_neighbours_noise(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Return the contrasts with pooled variances, and Satterthwaite's degrees of freedom."""

    def summed(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        return np.asarray(scipy.ndimage.convolve1d(values, weights, mode="constant"))

    own_variance = np.nan_to_num([each.tested.variance for each in contrasts])
    own_df = np.array([each.tested.df for each in contrasts], dtype=float)
    weight = summed(own_df, _NEIGHBOURS)
    with np.errstate(invalid="ignore"):
        variances = summed(own_variance * own_df, _NEIGHBOURS) / weight
        dfs = weight**2 / summed(own_df, _NEIGHBOURS**2)
    noises = zip(contrasts, variances, dfs, strict=True)
    return [each.with_noise(variance, df) for each, variance, df in noises]


def _fine_grid(n_sizes: int) -> np.ndarray:
    """Return places from the first size, which is 0, to the last."""
    return np.linspace(0, n_sizes - 1, _STEPS * (n_sizes - 1) + 1)


def _on_fine_grid(values: np.ndarray) -> np.ndarray:
    """Return straight lines between the values at the sizes tried."""
    return np.asarray(np.interp(_fine_grid(len(values)), np.arange(len(values)), values))


def _margin_on_fine_grid(margins: np.ndarray) -> np.ndarray:
    """Return the margin of those lines, each point of which is a weighted mean of two values."""
    grid = _fine_grid(len(margins))
    left = np.minimum(grid.astype(int), len(margins) - 2)
    of_left = (1 + left - grid) * margins[left]
    of_right = (grid - left) * margins[left + 1]
    return np.asarray(np.sqrt(of_left**2 + of_right**2 + 2 * _CORRELATION * of_left * of_right))


def zero_passes(log_sizes: np.ndarray, curve: np.ndarray) -> list[float]:
    """Return the sizes at which a curve over log sizes changes its sign."""
    is_above = curve > 0
    left = np.flatnonzero(is_above[:-1] != is_above[1:])
    right = left + 1
    share = curve[left] / (curve[left] - curve[right])
    passes = log_sizes[left] + share * (log_sizes[right] - log_sizes[left])
    return [float(size) for size in np.exp(passes)]


def meeting_point(ends: np.ndarray, lines: np.ndarray) -> float:
    """Return where two straight lines meet. `lines` has a column for each, and a row per end."""
    start, end = ends
    gap_at_start, gap_at_end = lines[:, 1] - lines[:, 0]
    return float(start + (end - start) * gap_at_start / (gap_at_start - gap_at_end))
