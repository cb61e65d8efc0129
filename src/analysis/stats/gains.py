"""How much one stack gains on another, site by site."""

import math
from typing import Any

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from analysis.stats.interval import ALPHA, Interval, mean_of, t_bounds
from analysis.stats.ratios import adjusted, fieller, welch_df


def welch(candidate: ArrayLike, reference: ArrayLike) -> tuple[Interval, float]:
    """The difference of two means with Welch's interval, and its p-value or else NaN.

    For two groups, Welch's test is the one-way ANOVA that allows unequal spreads.
    """
    a, b = np.asarray(candidate, dtype=float), np.asarray(reference, dtype=float)
    estimate = float(a.mean() - b.mean())
    if min(len(a), len(b)) < 2:
        return Interval(estimate), math.nan
    var_a, var_b, df = _welch(a, b)
    se = math.sqrt(var_a + var_b)
    p_value = float(2 * scipy.stats.t.sf(abs(estimate) / se, df))
    return Interval(estimate, *t_bounds(estimate, se, df)), p_value


def _welch(a: np.ndarray, b: np.ndarray) -> tuple[float, float, float]:
    """The variance of each mean, and the degrees of freedom of their difference."""
    # Identical repeats: a difference is then certain, and rounding error is not.
    parts = np.maximum([a.var(ddof=1) / len(a), b.var(ddof=1) / len(b)], 1e-24)
    return parts[0], parts[1], welch_df(parts, np.array([len(a), len(b)]) - 1)


def _gain_bounds(a: np.ndarray, b: np.ndarray) -> tuple[float, float]:
    """They leave out 0 just when Welch's test shows a difference."""
    bounds = fieller(a.mean(), b.mean(), *_welch(a, b)) if min(len(a), len(b)) > 1 else None
    return (bounds[0] - 1, bounds[1] - 1) if bounds else (math.nan, math.nan)


def site_gains(runs: pd.DataFrame, y: str, by: str, candidate: Any, reference: Any) -> pd.DataFrame:
    """A row per `site` that has both, with the gain: the candidate's mean ÷ the reference's - 1.

    `p_fdr` controls the false discovery rate over the sites. `verdict` is `lower`, `higher`,
    `not shown`, or `not tested` for lack of repeats.
    """
    rows = []
    for site, loads in runs.dropna(subset=[y]).groupby("site"):
        new, old = (loads.loc[loads[by] == level, y] for level in (candidate, reference))
        if len(new) and old.mean() > 0:
            bounds = _gain_bounds(new.to_numpy(float), old.to_numpy(float))
            rows.append((site, new.mean() / old.mean() - 1, *bounds, welch(new, old)[1]))
    table = pd.DataFrame(rows, columns=["site", "estimate", "low", "high", "p_value"])
    table["p_fdr"] = adjusted(table["p_value"], "fdr_bh")
    table["verdict"] = [
        "not tested" if pd.isna(p) else "not shown" if p >= ALPHA else ("higher", "lower")[gain < 0]
        for gain, p in zip(table["estimate"].tolist(), table["p_fdr"], strict=True)
    ]
    return table


def over_sites(table: pd.DataFrame) -> Interval:
    """The mean of a table with a row per site. With a single site, the interval is its own."""
    if len(table) == 1:
        return Interval.of(*table[list(Interval._fields)].iloc[0])
    return mean_of(table["estimate"])
