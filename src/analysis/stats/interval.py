"""An estimate with its 95% interval, and the t interval that most of them rest on."""

import math
from typing import Any, NamedTuple

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analysis import wording

ALPHA = 0.05


class Interval(NamedTuple):
    """The one shape of an interval: these fields here, on a result, and as a table's columns."""

    estimate: float | None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, *values: Any) -> "Interval":
        """From numbers among which NaN stands for None."""
        return cls(*(None if v is None or math.isnan(v) else float(v) for v in values))

    def __format__(self, unit: str) -> str:
        return wording.interval(*self, unit)


def t_bounds(estimate: float, se: float, df: float) -> tuple[float | None, float | None]:
    """The 95% interval around `estimate`, or two Nones where there is no spread to go by."""
    if df <= 0 or not math.isfinite(se):
        return None, None
    margin = float(scipy.stats.t.isf(ALPHA / 2, df)) * se
    return estimate - margin, estimate + margin


def mean_and_error(values: ArrayLike) -> tuple[float, float, int]:
    """The mean of independent values, its standard error and its degrees of freedom."""
    array = np.asarray(values, dtype=float)
    se = array.std(ddof=1) / math.sqrt(array.size) if array.size > 1 else math.nan
    return float(array.mean()), float(se), array.size - 1


def mean_of(values: ArrayLike) -> Interval:
    """The mean of independent values, with the t interval."""
    mean, se, df = mean_and_error(values)
    return Interval(mean, *t_bounds(mean, se, df))


def t_interval(values: ArrayLike) -> tuple[float, float]:
    """The 95% bounds of a mean, for seaborn's `errorbar`. Its own bootstrap needs more runs."""
    mean, low, high = np.array(mean_of(values), dtype=float)
    return (low, high) if low < mean < high else (math.nan, math.nan)
