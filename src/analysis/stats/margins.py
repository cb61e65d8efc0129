"""Bounds that hold for many means together: at one look, or at every look."""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analysis.stats.interval import ALPHA
from analysis.stats.planning import MOST_REPETITIONS

# The precision of the mixture over effects, which are in standard deviations of a pair. Any value
# is valid. For effects of a half to three, this one needs within 10% of the fewest pairs.
MIXTURE = 0.25


def critical(df: ArrayLike, tests: int, sequential: bool) -> np.ndarray:
    """The standard errors to each side of a mean, so that `tests` means are all covered.

    NaN where there is no finite bound. With `sequential`, the bounds of the mean of `df + 1` values
    hold at all counts at once: they are where the Gaussian-mixture t martingale reaches 1 / alpha
    (Wang and Ramdas, "Anytime-valid t-tests and confidence sequences for Gaussian means with
    unknown variance", after Lai 1976).
    """
    alpha, df = ALPHA / tests, np.where(np.greater(df, 0), df, np.nan)
    if not sequential:
        return np.asarray(-scipy.special.stdtrit(df, alpha / 2))
    n = df + 1
    share = (1 - (alpha**2 * MIXTURE / (n + MIXTURE)) ** (1 / n)) * (n + MIXTURE) / n
    return np.asarray(np.sqrt(df * share / np.where(share < 1, 1 - share, np.nan)))


def further(gap: float, variance: float, n: float, df: float, tests: int, sequential: bool) -> int:
    """How many more values would bring the margin below `gap`, if the spread stays as it is.

    With no spread to go by, those that give a first bound. It stops at `MOST_REPETITIONS`.
    """
    more = np.arange(1, MOST_REPETITIONS + 1)
    then_df = (n + more - 1) * (df / (n - 1) if n > 1 else 1)
    errors = critical(then_df, tests, sequential)
    if np.isnan(variance) or np.isnan(gap):
        enough = np.isfinite(errors) & (n + more >= 3)
    else:
        enough = errors * np.sqrt(variance / (n + more)) <= abs(gap)
    return int(more[enough.argmax() if enough.any() else -1])
