"""The ratio of a metric between two sets of runs, on the log scale and paired where possible."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy
from numpy.typing import ArrayLike

from analysis.stats.factors import ordered, split
from analysis.stats.interval import ALPHA, Interval, mean_and_error


class LogRatio(NamedTuple):
    """A mean log ratio. Its squared error is `variance / n`; with one run a side, `df` is 0."""

    mean: float
    variance: float
    n: float
    df: float
    unpaired: int  # runs that went unused for want of a partner


def log_ratio(top: pd.DataFrame, bottom: pd.DataFrame, y: str) -> LogRatio:
    """Pair by repetition where most repetitions hold both sides, else compare as Welch does."""
    a, b = (_log_per_repetition(side, y) for side in (top, bottom))
    shared = a.index.intersection(b.index)
    if _has_blocks(top) and _has_blocks(bottom) and len(shared) > max(len(a), len(b), 2) / 2:
        mean, se, df = mean_and_error(a[shared] - b[shared])
        unpaired = sum(int((~side["repetition"].isin(shared)).sum()) for side in (top, bottom))
        return LogRatio(mean, se**2 * len(shared), len(shared), df, unpaired)
    mean, n = float(a.mean() - b.mean()), 2 / (1 / len(a) + 1 / len(b))
    if min(len(a), len(b)) == 1:  # the side with repeats lends its spread to the other
        longer = max(a, b, key=len)
        return LogRatio(mean, 2 * float(longer.var()), n, len(longer) - 1, 0)
    parts, dfs = np.array([a.var() / len(a), b.var() / len(b)]), np.array([len(a), len(b)]) - 1
    return LogRatio(mean, float(parts.sum()) * n, n, welch_df(parts, dfs), 0)


def welch_df(variances: np.ndarray, dfs: np.ndarray) -> float:
    """The degrees of freedom of a sum of variances that have `dfs` each."""
    if not variances.any():
        return float(dfs.sum())
    return float(variances.sum() ** 2 / (variances**2 / dfs).sum())


def _has_blocks(rows: pd.DataFrame) -> bool:
    return "repetition" in rows and bool(rows["repetition"].notna().all())


def _log_per_repetition(rows: pd.DataFrame, y: str) -> pd.Series:
    logs = np.log(rows[y].to_numpy(float))
    if not _has_blocks(rows):
        return pd.Series(logs)
    series = pd.Series(logs, index=rows["repetition"].to_numpy())
    return series if series.index.is_unique else series.groupby(level=0).mean()


def ratio_columns(mean: ArrayLike, se: ArrayLike, df: ArrayLike) -> dict[str, np.ndarray]:
    """Log ratios as `ratio`, `low`, `high` and `p_value`; the last three are NaN without df."""
    mean, se, df = (np.asarray(values, dtype=float) for values in (mean, se, df))
    df = np.where(df > 0, df, np.nan)
    se = np.maximum(se, 1e-12)  # identical repeats: a difference is certain, rounding error is not
    margin = scipy.stats.t.isf(ALPHA / 2, df) * se
    return {
        "ratio": np.exp(mean),
        "low": np.exp(mean - margin),
        "high": np.exp(mean + margin),
        "p_value": 2 * scipy.stats.t.sf(np.abs(mean) / se, df),
    }


def ratio_of(top: pd.DataFrame, bottom: pd.DataFrame, y: str) -> Interval:
    """The ratio of the geometric means, and its bounds."""
    found = log_ratio(top, bottom, y)
    columns = ratio_columns(found.mean, math.sqrt(found.variance / found.n), found.df)
    return Interval.of(columns["ratio"], columns["low"], columns["high"])


def fieller(
    a: float,
    b: float,
    var_a: float,
    var_b: float,
    df: float,
    covariance: float = 0,
    t: float | None = None,
) -> tuple[float, float] | None:
    """Fieller's bounds for `a / b`. There are none if `b` may be zero. `t` replaces Student's."""
    t2 = float(scipy.stats.t.isf(ALPHA / 2, df) if t is None else t) ** 2
    square, half_linear = b * b - t2 * var_b, a * b - t2 * covariance
    if not square > 0:
        return None
    root = math.sqrt(max(half_linear**2 - square * (a * a - t2 * var_a), 0))
    return (half_linear - root) / square, (half_linear + root) / square


def adjusted(p_values: pd.Series, method: str) -> pd.Series:
    """p-values that allow for their number, by `holm` or `fdr_bh`. NaN stays NaN."""
    from statsmodels.stats.multitest import multipletests

    known = p_values.dropna()
    if known.empty:
        return p_values
    # Holm's step-down is written out because statsmodels runs the garbage collector for it.
    if method == "holm":
        ranked = known.sort_values()
        stepped = (ranked * np.arange(len(ranked), 0, -1)).cummax().clip(upper=1)
        return stepped.reindex(p_values.index)
    return pd.Series(multipletests(known, method=method)[1], known.index).reindex(p_values.index)


def pairwise_ratios(rows: pd.DataFrame, y: str, factor: str, within: Sequence[str]) -> pd.DataFrame:
    """Each level of `factor` over each earlier one, at every combination of `within`."""
    labels, ratios = [], []
    for condition, runs in split(rows[rows[y] > 0], within):
        sides = {level: runs[runs[factor] == level] for level in ordered(runs, factor)}
        for bottom, top in itertools.combinations(sides, 2):
            labels.append(condition | {factor: top, "against": bottom})
            ratios.append(log_ratio(sides[top], sides[bottom], y))
    errors = [math.sqrt(ratio.variance / ratio.n) for ratio in ratios]
    columns = ratio_columns([r.mean for r in ratios], errors, [r.df for r in ratios])
    table = pd.DataFrame(labels, columns=[*within, factor, "against"]).assign(**columns)
    return table.assign(
        p_holm=adjusted(table["p_value"], "holm"), p_fdr=adjusted(table["p_value"], "fdr_bh")
    )
