"""p-values that allow for how many tests were made."""

import numpy as np
import pandas as pd
import scipy


def holm(p_values: pd.Series) -> pd.Series:
    """Return Holm's p-values, which bound the chance of any false finding. NaN stays NaN.

    It is written out because statsmodels runs the garbage collector on each call.
    """
    ranked = p_values.dropna().sort_values()
    tests_left = np.arange(len(ranked), 0, -1)
    return (ranked * tests_left).cummax().clip(upper=1).reindex(p_values.index)


def false_discovery(p_values: pd.Series) -> pd.Series:
    """Return Benjamini and Hochberg's p-values, which bound the share of false findings."""
    known = p_values.dropna()
    if known.empty:
        return p_values
    adjusted = scipy.stats.false_discovery_control(known)
    return pd.Series(adjusted, known.index).reindex(p_values.index)
