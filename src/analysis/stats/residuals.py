"""Tests of residuals: are they normal, equally spread, independent, and free of a trend?"""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from analysis.stats.intervals import Mean

_SHAPIRO_RUNS = 5000  # SciPy's p-value holds up to here
_LEAST_RUNS_PER_CELL = 3


class Tested(NamedTuple):
    """A statistic, and how often chance alone gives one as extreme."""

    statistic: float
    p_value: float


class Spreads(NamedTuple):
    """The least and the greatest standard deviation of a cell, and the test that all are equal."""

    least: float
    greatest: float
    p_value: float


def normality(residuals: np.ndarray) -> Tested:
    """Return Shapiro and Wilk's W, with its test."""
    test = scipy.stats.shapiro(residuals[:_SHAPIRO_RUNS] / residuals.std())
    return Tested(float(test.statistic), float(test.pvalue))


def spreads_of(residuals: np.ndarray, cells: np.ndarray) -> Spreads | None:
    """Return the cells' spreads with Brown and Forsythe's test, or None with too few runs."""
    members = pd.Series(residuals).groupby(cells).indices.values()
    groups = [residuals[places] for places in members if len(places) >= _LEAST_RUNS_PER_CELL]
    spreads = [float(group.std(ddof=1)) for group in groups]
    if len(groups) < 2 or not any(spreads):
        return None
    test = scipy.stats.levene(*groups, center="median")
    return Spreads(min(spreads), max(spreads), float(test.pvalue))


def lag_correlation(residuals: np.ndarray) -> Tested:
    """Return the correlation of each residual with the next, with its one-sided test.

    Only likeness counts, since fitting a cell's mean makes its runs look unlike one another.
    """
    correlation = 0.0
    if residuals.any():
        correlation = float(residuals[1:] @ residuals[:-1] / (residuals @ residuals))
    return Tested(correlation, float(scipy.special.ndtr(-correlation * math.sqrt(len(residuals)))))


def trend(x: np.ndarray, residuals: np.ndarray, df: int) -> Tested:
    """Return the slope of the residuals on `x`, with its t test. Both are centred within cells."""
    slope = float(x @ residuals / (x @ x))
    rest = residuals - slope * x
    variance = float(rest @ rest) / df
    return Tested(slope, Mean(slope, variance, n=float(x @ x), df=df).p_value)
