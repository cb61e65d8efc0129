"""Letting many cells lend each other what they know of the noise."""

import math

import numpy as np
import pandas as pd
import scipy

_FEWEST_LENDERS = 5
_DOUBT = 0.2  # the chance that the cells differ in noise by more than is allowed for
_WILD = 25  # times the median variance; one wild cell counts for no more in the pool


def moderated(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink variances towards one another as far as they look alike (Smyth's empirical Bayes).

    Cells of equal noise end up pooled, and cells of very different noise keep their own.
    """
    known = (df > 0) & (variance > 0)
    if known.sum() < 3:
        return variance, df
    return _shrunk(variance, df, known, *_prior(variance[known], df[known]))


def warily_moderated(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """As `moderated`, for bounds that must all hold at once.

    A few runs cannot show that cells are equally noisy, and the cell that then misses is a noisy
    one whose runs happened to agree. So their likeness is taken at its lower confidence
    bound, and what they lend is no less than the pooled variance.
    """
    known = (df > 0) & (variance > 0)
    if known.sum() < _FEWEST_LENDERS:
        return variance, df
    others = known.sum() - 1
    widen = others / scipy.special.chdtri(others, 1 - _DOUBT)
    prior, prior_df = _prior(variance[known], df[known], widen)
    tamed = variance[known].clip(max=_WILD * np.median(variance[known]))
    pooled = float(np.average(tamed, weights=df[known]))
    return _shrunk(variance, df, known, max(prior, pooled), prior_df)


def _prior(variance: np.ndarray, df: np.ndarray, widen: float = 1) -> tuple[float, float]:
    """The typical variance, and how many degrees of freedom the cells' likeness is worth."""
    half, total = df / 2, float(df.sum())
    logs = np.log(variance) - scipy.special.digamma(half) + np.log(half)
    excess = widen * logs.var(ddof=1) - scipy.special.polygamma(1, half).mean()
    if excess <= scipy.special.polygamma(1, total / 2):
        return float(np.average(variance, weights=df)), total
    root = scipy.optimize.brentq(
        lambda at: scipy.special.polygamma(1, at) - excess, 1e-6, total / 2
    )
    return math.exp(logs.mean() + scipy.special.digamma(root) - math.log(root)), 2 * root


def _shrunk(
    variance: np.ndarray, df: np.ndarray, known: np.ndarray, prior: float, prior_df: float
) -> tuple[np.ndarray, np.ndarray]:
    shrunk = (prior_df * prior + df * np.nan_to_num(variance)) / (prior_df + df)
    return shrunk, np.minimum(prior_df + df, max(df[known].sum(), df.max()))


def independent_df(differences: pd.DataFrame) -> float:
    """How many degrees of freedom a table of repetitions by cells is worth (Satterthwaite).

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
    if not shared + own:
        return math.inf
    return float((shared + own) ** 2 * (blocks - 1) / (shared**2 + own**2 / (cells - 1)))
