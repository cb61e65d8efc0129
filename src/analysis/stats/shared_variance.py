"""Letting many cells lend each other what they know of the noise (Smyth's empirical Bayes)."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy

from analysis.stats.contrast import Contrast

_FEWEST_LENDERS = 5
_DOUBT = 0.2  # the chance that the cells differ in noise by more than is allowed for
_WILD = 25  # times the median variance; one wild cell counts for no more in the pool
_MOST_STEPS, _CLOSE = 50, 1e-10


class _Prior(NamedTuple):
    """The typical variance, and how many degrees of freedom the cells' likeness is worth."""

    variance: float
    df: float


def with_shared_noise(contrasts: Sequence[Contrast]) -> list[Contrast]:
    """Return contrasts of positive values, once their log ratios have shared their variances."""
    if not contrasts:
        return []
    own_variance = np.array([each.tested.variance for each in contrasts])
    own_df = np.array([each.tested.df for each in contrasts], dtype=float)
    variance, df = warily_moderated(own_variance, own_df)
    ratios = [
        dict(zip(each.pairs, np.log(each.second / each.first), strict=True))
        for each in contrasts
        if each.paired
    ]
    if ratios and (df > own_df).any():
        table = pd.DataFrame(ratios).T
        usual_repetitions = table.notna().mean(axis=1) > 0.5
        df = np.minimum(df, np.maximum(independent_df(table[usual_repetitions]), own_df))
    return list(map(Contrast.with_noise, contrasts, variance, df))


def moderated(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the variances shrunk towards one another as far as they look alike, and their df.

    Cells of equal noise end up pooled, and cells of very different noise keep their own.
    """
    known = (df > 0) & (variance > 0)
    if known.sum() < 3:
        return variance, df
    return _shrunk(variance, df, known, _prior(variance[known], df[known]))


def warily_moderated(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return what `moderated` does, for bounds that must all hold at once.

    A few runs cannot show that cells are equally noisy, and the cell that then misses is a noisy
    one whose runs happened to agree. So their likeness is taken at its lower confidence
    bound, and what they lend is no less than the pooled variance.
    """
    known = (df > 0) & (variance > 0)
    if known.sum() < _FEWEST_LENDERS:
        return variance, df
    others = known.sum() - 1
    widening = others / scipy.special.chdtri(others, 1 - _DOUBT)
    prior = _prior(variance[known], df[known], widening)
    tamed = variance[known].clip(max=_WILD * np.median(variance[known]))
    pooled = float(np.average(tamed, weights=df[known]))
    return _shrunk(variance, df, known, _Prior(max(prior.variance, pooled), prior.df))


def _prior(variance: np.ndarray, df: np.ndarray, widening: float = 1) -> _Prior:
    """Return the prior that explains how much more the log variances spread than by chance."""
    half_df, total_df = df / 2, float(df.sum())
    logs = np.log(variance) - scipy.special.digamma(half_df) + np.log(half_df)
    excess = widening * logs.var(ddof=1) - _trigamma(half_df).mean()
    if excess <= _trigamma(total_df / 2):
        return _Prior(float(np.average(variance, weights=df)), total_df)
    half = inverse_trigamma(excess)
    return _Prior(math.exp(logs.mean() + scipy.special.digamma(half) - math.log(half)), 2 * half)


def _trigamma(at: np.ndarray | float) -> np.ndarray:
    return np.asarray(scipy.special.polygamma(1, at))


def inverse_trigamma(value: float) -> float:
    """Return where the trigamma function has this value above 0.

    Its reciprocal is nearly a straight line, so Newton's method on that needs few steps (Smyth).
    """
    at = 0.5 + 1 / value
    for _ in range(_MOST_STEPS):
        found = float(_trigamma(at))
        step = found * (1 - found / value) / float(scipy.special.polygamma(2, at))
        at += step
        if abs(step) < _CLOSE * at:
            break
    return at


def _shrunk(
    variance: np.ndarray, df: np.ndarray, known: np.ndarray, prior: _Prior
) -> tuple[np.ndarray, np.ndarray]:
    shrunk = (prior.df * prior.variance + df * np.nan_to_num(variance)) / (prior.df + df)
    most_df = max(df[known].sum(), df.max())
    return shrunk, np.minimum(prior.df + df, most_df)


def independent_df(differences: pd.DataFrame) -> float:
    """Return how many degrees of freedom a table of repetitions by cells is worth (Satterthwaite).

    Drift that moves all cells of a repetition together is seen only once per repetition, however
    many cells there are.
    """
    values = differences.dropna(axis=1).to_numpy()
    blocks, cells = values.shape
    if min(blocks, cells) < 2:
        return math.inf
    centred = values - values.mean(axis=0)
    together = centred.mean(axis=1, keepdims=True)
    shared = (together**2).sum() / (blocks - 1)
    own = ((centred - together) ** 2).sum() / (blocks - 1) / cells
    if shared + own == 0:
        return math.inf
    return float((shared + own) ** 2 * (blocks - 1) / (shared**2 + own**2 / (cells - 1)))
