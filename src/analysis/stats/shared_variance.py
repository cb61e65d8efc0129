"""Letting many cells lend each other what they know of the noise."""

import math

import numpy as np
import pandas as pd
import scipy


def moderated(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Shrink variances towards one another as far as they look alike (Smyth's empirical Bayes).

    Cells of equal noise end up pooled, and cells of very different noise keep their own.
    """
    known = (df > 0) & (variance > 0)
    if known.sum() < 3:
        return variance, df
    half = df[known] / 2
    logs = np.log(variance[known]) - scipy.special.digamma(half) + np.log(half)
    excess = logs.var(ddof=1) - scipy.special.polygamma(1, half).mean()
    total = float(df[known].sum())
    if excess <= scipy.special.polygamma(1, total / 2):
        prior_df, prior = total, float(np.average(variance[known], weights=df[known]))
    else:
        root = scipy.optimize.brentq(
            lambda at: scipy.special.polygamma(1, at) - excess, 1e-6, total / 2
        )
        prior_df, prior = (
            2 * root,
            math.exp(logs.mean() + scipy.special.digamma(root) - math.log(root)),
        )
    shrunk = (prior_df * prior + df * np.nan_to_num(variance)) / (prior_df + df)
    return shrunk, np.minimum(prior_df + df, max(total, df.max()))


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
