"""What further repetitions are likely to show, given what a pilot leaves unknown."""

import math

import numpy as np
import scipy

from analysis.stats.intervals import USUAL

_QUANTILES = 50
_LEAST_SD = 1e-12
_MOST_SHIFT = 30  # standard errors; the power is 1 long before, and SciPy's tail fails far beyond
_GRID, _EM_STEPS = 200, 50
_REACH = 3  # the standard errors by which the grid passes the outermost losses


def likely_margin(sd: float, df: float, n: int, assurance: float) -> float:
    """Return the margin that the mean of `n` new values stays within, with chance `assurance`.

    `sd` is a pilot's, on `df` degrees of freedom. The new variance over the pilot's is F.
    """
    new_sd = sd * math.sqrt(scipy.stats.f.ppf(assurance, n - 1, df))
    return float(USUAL.margin(new_sd / math.sqrt(n), n - 1))


def possible_sds(sd: float, df: float) -> np.ndarray:
    """Return evenly spaced quantiles of what a pilot's standard deviation may really be."""
    shares = (np.arange(_QUANTILES) + 0.5) / _QUANTILES
    return np.asarray(sd * np.sqrt(df / scipy.stats.chi2.ppf(shares, df)))


def paired_power(gap: float, sds: np.ndarray, n: int) -> float:
    """Return the power of a t test of `n` pairs for a true `gap`, averaged over a run's `sds`."""
    shifts = gap * math.sqrt(n / 2) / np.maximum(sds, _LEAST_SD)
    power = scipy.stats.nct.sf(USUAL.errors(n - 1), n - 1, np.minimum(shifts, _MOST_SHIFT))
    return float(power.mean())


def draw_true_losses(
    rng: np.random.Generator, loss: np.ndarray, se: np.ndarray, draws: int
) -> np.ndarray:
    """Return a column of draws for each cell, of what its loss may really be.

    The worst of many cells looks worse than it is. So the spread of true losses is estimated from
    all cells together, by EM on a grid, starting from even odds that a cell has not changed at all.
    """
    changes = np.linspace((loss - _REACH * se).min(), (loss + _REACH * se).max(), _GRID)
    grid = np.append(0, changes)
    even_odds = np.append(0.5, np.full(_GRID, 0.5 / _GRID))
    errors_off = (loss[:, None] - grid) / se[:, None]
    likelihood = scipy.special.softmax(-0.5 * errors_off**2, axis=1)
    prior = even_odds
    for _ in range(_EM_STEPS):
        posterior = likelihood * prior / (likelihood @ prior)[:, None]
        prior = (posterior.sum(axis=0) + even_odds) / (len(loss) + 1)
    return np.column_stack([rng.choice(grid, draws, p=chances) for chances in posterior])
