"""Medians with intervals, and which places in an order of medians or means are really distinct."""

import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from analysis.stats.interval import ALPHA, Interval
from analysis.stats.ratios import adjusted
from analysis.stats.shared_variance import moderated

LEAST_FOR_INTERVAL = 6  # even the whole range of five values holds the median only 94% of times


class Ranking(NamedTuple):
    """`places` has a row per contender, and `pairs` one per two of them, the better one first.

    A contender's place lies from `best` to `worst`. `can_tell` is false if some pair has too few
    values to be told apart, however far apart they lie.
    """

    places: pd.DataFrame
    pairs: pd.DataFrame
    can_tell: bool


def median_interval(values: ArrayLike) -> Interval:
    """The median, and the order statistics that hold it 95% of times or more, if any do."""
    array = np.asarray(values, dtype=float)
    low, high = scipy.stats.quantile_test(array).confidence_interval(1 - ALPHA)
    return Interval.of(np.median(array), low, high)


def rank(samples: Mapping[str, ArrayLike], lower_is_better: bool = True) -> Ranking:
    """Order by median. Two places are distinct if Mann and Whitney's test says so, after Holm."""
    values = {name: np.asarray(sample, dtype=float) for name, sample in samples.items()}
    places = (
        pd.DataFrame(
            [(*median_interval(sample), len(sample)) for sample in values.values()],
            index=list(values),
            columns=["estimate", "low", "high", "n"],
            dtype=float,
        )
        .astype({"n": int})
        .sort_values("estimate", ascending=lower_is_better, kind="stable")
    )
    rows, least_p = [], 0.0
    for first, second in itertools.combinations(places.index, 2):
        a, b = values[first], values[second]
        test = scipy.stats.mannwhitneyu(a, b)
        agrees = (test.statistic < len(a) * len(b) / 2) == lower_is_better  # with the medians
        ratio = places.loc[second, "estimate"] / places.loc[first, "estimate"]
        rows.append((first, second, ratio, np.nan_to_num(test.pvalue, nan=1), agrees))
        least_p = max(least_p, 2 / math.comb(len(a) + len(b), len(a)))
    pairs = pd.DataFrame(rows, columns=["ahead", "behind", "ratio", "p_value", "distinct"])
    pairs["p_holm"] = adjusted(pairs["p_value"], "holm")
    pairs["distinct"] &= pairs["p_holm"] < ALPHA
    shown = pairs[pairs["distinct"]]
    places["best"] = [1 + int((shown["behind"] == name).sum()) for name in places.index]
    places["worst"] = [len(places) - int((shown["ahead"] == name).sum()) for name in places.index]
    return Ranking(places, pairs, least_p * len(pairs) < ALPHA)


def mean_places(values: pd.DataFrame, paired: bool) -> pd.DataFrame:
    """The `best` and `worst` place that each column may have, where a higher mean is ahead.

    Two are distinct if a t test says so, after Holm. The variances are shared as far as they
    look alike, since three runs each could otherwise part no two of many.
    """
    n, means, k = values.count().to_numpy(), values.mean().to_numpy(), values.shape[1]
    a, b = np.triu_indices(k, 1)
    if paired and n.min() == len(values) > 1:
        gaps = values.to_numpy()[:, a] - values.to_numpy()[:, b]
        variance, df = _shared(gaps.var(axis=0, ddof=1) / n[a], n[a] - 1.0)
        df = np.minimum(df, (k - 1) * (n[a] - 1))  # the pairs share their runs
    else:
        own, dfs = _shared(values.var().to_numpy(), n - 1.0)
        own = np.where(n > 1, np.maximum(own, 1e-24) / n, np.nan)
        variance, df = own[a] + own[b], np.minimum(dfs[a], dfs[b])  # they do not add up, if shared
    t = (means[a] - means[b]) / np.sqrt(np.maximum(variance, 1e-24))
    shown = adjusted(pd.Series(2 * scipy.stats.t.sf(np.abs(t), df)), "holm").to_numpy() < ALPHA
    ahead, behind = (
        np.bincount(np.where(t > 0, *two)[shown], minlength=k) for two in ((a, b), (b, a))
    )
    return pd.DataFrame({"best": 1 + behind, "worst": k - ahead}, index=values.columns)


def _shared(variance: np.ndarray, df: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """No variance is lowered, or a noisy contender would pass for a distinct one."""
    shared, df = moderated(variance, df)
    return np.fmax(shared, variance), df
