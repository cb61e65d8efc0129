"""Runs that stand out from the others of their cell.

Throughout, `cells` numbers each value's cell, from 0 and without gaps.
"""

import math

import numpy as np
import pandas as pd
import scipy

from analysis.stats.intervals import t_beyond

LEAST_DF = 5  # with fewer, the noise is too little known to test a run against it
_PASSES = 5  # one outlier can hide a lesser one
_MOST_CELLS = 500  # for Siegel's slope, which compares all pairs
_LEAST_RANGE = 3  # over a smaller factor, the cells' levels do not show how the spread grows


def on_even_scale(values: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """Return values on the Box-Cox scale, from log to plain, on which cells spread most alike."""
    if values.min() <= 0:
        return values
    by_cell = pd.Series(values).groupby(cells)
    medians, spreads = by_cell.median().to_numpy(), by_cell.std().to_numpy()
    scattering = np.flatnonzero(spreads > 0)[:_MOST_CELLS]
    medians, spreads = medians[scattering], spreads[scattering]
    power = 0.0
    if len(medians) >= 3 and medians.max() > _LEAST_RANGE * medians.min():
        growth = siegel_slope(np.log(medians), np.log(spreads))
        power = float(np.clip(1 - growth, 0, 1))
    return np.asarray(scipy.special.boxcox(values / values.max(), power))


def siegel_slope(x: np.ndarray, y: np.ndarray) -> float:
    """Return the median of each point's median slope to the others, as `siegelslopes` does."""
    rises, steps = y - y[:, None], x - x[:, None]
    slopes = rises / np.where(steps == 0, np.nan, steps)
    return float(np.median([np.median(row[~np.isnan(row)]) for row in slopes]))


def outlying(
    values: np.ndarray, cells: np.ndarray, eligible: np.ndarray, chance: float
) -> np.ndarray:
    """Return which `eligible` values lie further from the rest of their cell than by `chance`.

    Each has a t test against the others, by the spread of all cells or of its own if that is wider.
    """
    kept = np.ones(len(values), bool)
    for _ in range(_PASSES):
        df = _residual_df(cells, kept) - 1
        if df < LEAST_DF or not eligible.any():
            break
        residuals, cell_size = _residuals(values, cells, kept)
        own_square = residuals**2 * cell_size / np.maximum(cell_size - 1, 1)
        squares_of_cell = np.bincount(cells, residuals**2)[cells]
        pooled_variance = (residuals @ residuals - own_square) / df
        cell_variance = (squares_of_cell - own_square) / np.maximum(cell_size - 2, 1)
        limit = t_beyond(chance / 2, df) ** 2 * np.maximum(pooled_variance, cell_variance)
        far = (own_square > limit) & eligible & kept & (cell_size > 1)
        if not far.any():
            break
        kept &= ~far
    return ~kept


def standardised(values: np.ndarray, cells: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return each kept value's distance from its cell's mean, in pooled standard deviations."""
    residuals, _ = _residuals(values, cells, kept)
    spread = math.sqrt(residuals @ residuals / max(_residual_df(cells, kept), 1))
    is_rounding_error = spread <= 1e-12 * np.abs(values).max()
    return np.zeros(len(values)) if is_rounding_error else residuals / spread


def _residual_df(cells: np.ndarray, kept: np.ndarray) -> int:
    return int(kept.sum()) - len(np.unique(cells[kept]))


def _residuals(
    values: np.ndarray, cells: np.ndarray, kept: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each kept value less the mean of its cell's kept values, and how many those are."""
    cell_size = np.bincount(cells, kept)[cells]
    means = np.bincount(cells, np.where(kept, values, 0))[cells] / np.maximum(cell_size, 1)
    return np.where(kept, values - means, 0), cell_size
