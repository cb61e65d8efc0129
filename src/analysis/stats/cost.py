"""The cost model behind a crossover, and how far the way of interpolating moves a crossing."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.regression.linear_model import WLS

from analysis.stats.result import mean_and_error, t_bounds


@dataclass(frozen=True)
class Cost:
    """`seconds = fixed + per_kb * size`. Each term is an estimate with its two bounds."""

    fixed_s: tuple[float, float | None, float | None]
    per_kb_s: tuple[float, float | None, float | None]
    lack_of_fit_p: float | None
    worst_miss: float  # the model's largest relative distance from a size's mean

    def predict(self, size_kb: np.ndarray) -> np.ndarray:
        """Seconds per request at each size."""
        return np.asarray(self.fixed_s[0] + self.per_kb_s[0] * size_kb)

    def meets(self, other: "Cost") -> float | None:
        """The size at which both cost the same, if there is one."""
        gap = self.per_kb_s[0] - other.per_kb_s[0]
        size = (other.fixed_s[0] - self.fixed_s[0]) / gap if gap else 0
        return size if size > 0 else None


def fit_cost(size_kb: pd.Series, seconds: pd.Series, repetition: pd.Series | None) -> Cost:
    """Fit the model so that every size's relative error weighs the same."""
    means = seconds.groupby(size_kb).transform("mean")
    design = np.column_stack([np.ones(len(size_kb)), size_kb])
    values, weights = seconds.to_numpy(), means.to_numpy() ** -2.0
    fit = WLS(values, design, weights).fit()
    blocks = [] if repetition is None else list(seconds.groupby(repetition).indices.values())
    blocks = [at for at in blocks if size_kb.iloc[at].nunique() == size_kb.nunique()]
    if len(blocks) > 1:
        each = np.array([WLS(values[at], design[at], weights[at]).fit().params for at in blocks])
        errors = [mean_and_error(term)[1:] for term in each.T]
    else:
        errors = [(se, fit.df_resid) for se in (fit.bse if fit.df_resid else [np.nan] * 2)]
    fixed, per_kb = (
        (float(term), *t_bounds(float(term), *error))
        for term, error in zip(fit.params, errors, strict=True)
    )
    misses = fit.fittedvalues / means - 1
    p = lack_of_fit(misses, seconds / means - 1, size_kb.nunique(), parameters=2)
    return Cost(fixed, per_kb, p, float(misses.abs().max()))


def lack_of_fit(misses: pd.Series, scatter: pd.Series, cells: int, parameters: int) -> float | None:
    """The F test of a model's distance from the cell means against the scatter about them."""
    df_model, df_scatter = cells - parameters, len(scatter) - cells
    if df_model < 1 or df_scatter < 1 or not scatter.any():
        return None
    f = ((misses**2).sum() / df_model) / ((scatter**2).sum() / df_scatter)
    return float(stats.f.sf(f, df_model, df_scatter))


_Scale = Callable[[np.ndarray], np.ndarray]
_AXES: dict[str, tuple[_Scale, _Scale, _Scale]] = {
    "on log axes": (np.log, np.exp, np.log),
    "by the cost model": (np.asarray, np.asarray, np.reciprocal),
    "on a log axis of size": (np.log, np.exp, np.asarray),
    "on linear axes": (np.asarray, np.asarray, np.asarray),
}


def interpolations(rates: pd.DataFrame) -> dict[str, float]:
    """Where two curves (columns), known at two sizes (rows), meet on each kind of axes."""
    sizes, values = rates.index.to_numpy(float), rates.to_numpy(float)
    found = {}
    for axes, (to_axis, from_axis, scale) in _AXES.items():
        start, end = to_axis(sizes)
        before, after = scale(values[:, 1]) - scale(values[:, 0])
        found[axes] = float(from_axis(start + (end - start) * before / (before - after)))
    return found
