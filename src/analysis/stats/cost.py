"""The cost model behind a crossover, and how far the way of interpolating moves a crossing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import scipy

from analysis import wording
from analysis.errors import DataError
from analysis.stats.interval import ALPHA, Interval, mean_and_error, t_bounds
from analysis.stats.marks import plot_fit
from analysis.stats.result import Result, least_squares
from analysis.stats.sample import take_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE, _TIME = "file_size_kb", "time per request (ms)"


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Cost(Result):
    """`ms = fixed + per_mb * size`, fitted so that every size's relative error weighs the same."""

    fixed: Interval
    per_mb: Interval
    lack_of_fit_p: float | None

    @property
    def model(self) -> Any:
        """The weighted fit over all runs, as statsmodels gives it."""
        return least_squares("ms ~ mb", self.runs, self.runs["weight"])

    @property
    def sentence(self) -> str:
        return f"A request takes {self.fixed:ms} plus {self.per_mb:ms} per MB."

    def to_rows(self) -> list[dict[str, Any]]:
        terms = {"ms per request": self.fixed, "ms per MB": self.per_mb}
        fit = {"p_lack_of_fit": self.lack_of_fit_p}
        return [{"term": term} | found._asdict() | fit for term, found in terms.items()]

    def _draw(self, ax: "Axes", **look: Any) -> None:
        kb = np.geomspace(self.runs[_SIZE].min(), self.runs[_SIZE].max())
        curve = pd.Series(np.polyval([self.per_mb[0] or 0, self.fixed[0] or 0], kb / 1e3), kb)
        plot_fit(ax, self.runs.rename(columns={"ms": _TIME}), _SIZE, _TIME, curve, **look)
        ax.set(xscale="log", yscale="log")


def fit_cost(runs: pd.DataFrame, y: str) -> Cost:
    """A fixed cost and one per byte, from a request rate or a time against `file_size_kb`."""
    is_rate = y in ("requests_per_s", "connections_per_s")
    if not (is_rate or wording.unit(y) == "s"):
        raise DataError("the cost model applies to a request rate or a time against file size")
    sample = take_sample(runs, y, [_SIZE], numeric=[_SIZE], positive=[_SIZE, y])
    ms, mb = 1e3 * sample.rows[y] ** (-1 if is_rate else 1), sample.rows[_SIZE] / 1e3
    if mb.nunique() < 2:
        raise DataError("the cost model needs two or more file sizes")
    means = ms.groupby(mb).transform("mean")
    sample.rows = rows = sample.rows.assign(ms=ms, mb=mb, weight=means**-2.0)

    def line(part: pd.DataFrame) -> np.ndarray:
        return np.polyfit(part["mb"], part["ms"], 1, w=np.sqrt(part["weight"]))[::-1]

    terms, blocks = line(rows), rows.groupby("repetition") if "repetition" in rows else ()
    each = [line(block) for _, block in blocks if block["mb"].nunique() == mb.nunique()]
    if len(each) > 1:
        errors = [mean_and_error(term)[1:] for term in np.transpose(each)]
    else:
        fit = least_squares("ms ~ mb", rows, rows["weight"])
        errors = [(se, fit.df_resid) for se in (fit.bse if fit.df_resid else [np.nan] * 2)]
    fixed, per_mb = (Interval.of(t, *t_bounds(t, *e)) for t, e in zip(terms, errors, strict=True))
    misses = (terms[0] + terms[1] * mb) / means - 1
    p = lack_of_fit(misses, ms / means - 1, mb.nunique(), parameters=2)
    if p is not None and p < ALPHA:
        miss = f"{misses.abs().max():.0%} ({wording.p_value(p)})"
        sample.warn("shape", f"The cost model misses the means by up to {miss}.")
    return Cost(fixed=fixed, per_mb=per_mb, lack_of_fit_p=p, **sample.shared_fields())


def lack_of_fit(misses: pd.Series, scatter: pd.Series, cells: int, parameters: int) -> float | None:
    """The F test of a model's distance from the cell means against the scatter about them."""
    df_model, df_scatter = cells - parameters, len(scatter) - cells
    if df_model < 1 or df_scatter < 1 or not scatter.any():
        return None
    f = ((misses**2).sum() / df_model) / ((scatter**2).sum() / df_scatter)
    return float(scipy.stats.f.sf(f, df_model, df_scatter))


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
