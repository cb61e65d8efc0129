"""The cost model behind a crossover, and how far the way of interpolating moves a crossing."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.sample import Sample, take_sample
from analysis.design.columns import REPETITION
from analysis.errors import DataError
from analysis.estimators.formulas import least_squares
from analysis.estimators.result import Result
from analysis.plot.marks import plot_fit
from analysis.stats.crossings import meeting_point
from analysis.stats.intervals import ALPHA, Interval
from analysis.stats.linear_costs import cost_intervals
from analysis.stats.regression import lack_of_fit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_SIZE, _TIME = "file_size_kb", "time per request (ms)"
_MS_PER_S, _KB_PER_MB = 1e3, 1e3


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Cost(Result):
    """The time for a request, as `fixed + per_mb * size`.

    Attributes
    ----------
    fixed, per_mb : Interval
        The milliseconds for each request and for each MB, as `estimate`, `low` and `high`.
    lack_of_fit_p : float or None
        The F test of the line against the mean time at each size.
    runs : pandas.DataFrame
        The runs, with their time as `ms`, their size as `mb`, and their `weight` in the fit.
    """

    fixed: Interval
    per_mb: Interval
    lack_of_fit_p: float | None

    @property
    def model(self) -> Any:
        """The weighted fit over all runs, as statsmodels gives it."""
        return least_squares("ms ~ mb", self.runs, self.runs["weight"])

    @property
    def sentence(self) -> str:
        fixed, per_mb = wording.interval(*self.fixed, "ms"), wording.interval(*self.per_mb, "ms")
        return f"A request takes {fixed} plus {per_mb} per MB."

    def to_rows(self) -> list[dict[str, Any]]:
        costs = {"ms per request": self.fixed, "ms per MB": self.per_mb}
        return [
            {"term": term, **cost._asdict(), "p_lack_of_fit": self.lack_of_fit_p}
            for term, cost in costs.items()
        ]

    def _draw(self, ax: "Axes", **look: Any) -> None:
        kb = np.geomspace(self.runs[_SIZE].min(), self.runs[_SIZE].max())
        curve = pd.Series(_time_at(kb / _KB_PER_MB, self.fixed, self.per_mb), kb)
        plot_fit(ax, self.runs.rename(columns={"ms": _TIME}), _SIZE, _TIME, curve, **look)
        ax.set(xscale="log", yscale="log")


def fit_cost(runs: pd.DataFrame, y: str) -> Cost:
    """Divide the time for a request into a fixed cost and a cost per MB.

    The line is fitted by weighted least squares, so that every size's relative error weighs the
    same. The t intervals come from how the repetitions' own lines differ, or with fewer than two
    complete repetitions from the scatter about the one line. The model explains a crossover but
    does not place it, since its crossing is far off for curves of another shape.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Its runs may differ in no factor but `file_size_kb`. Rows that share a size
        and a `repetition` are samples of one run, and count as their mean.
    y : str
        `requests_per_s`, `connections_per_s`, or a metric in seconds.

    Returns
    -------
    Cost
        `.fixed` and `.per_mb` are in milliseconds, each with its 95% bounds.

    Examples
    --------
    >>> runs = pd.DataFrame({"file_size_kb": [100, 1000, 3000], "requests_per_s": [500, 200, 86]})
    >>> cost = fit_cost(runs, "requests_per_s")
    >>> print(f"{cost.fixed.estimate:.1f} ms, and {cost.per_mb.estimate:.1f} ms per MB")
    1.7 ms, and 3.3 ms per MB
    """
    is_rate = y in ("requests_per_s", "connections_per_s")
    if not is_rate and wording.unit(y) != "s":
        raise DataError("the cost model applies to a request rate or a time against file size")
    sample = take_sample(runs, y, [_SIZE], numeric=[_SIZE], positive=[_SIZE, y], merge_samples=True)
    seconds = 1 / sample.rows[y] if is_rate else sample.rows[y]
    ms, mb = _MS_PER_S * seconds, sample.rows[_SIZE] / _KB_PER_MB
    if mb.nunique() < 2:
        raise DataError("the cost model needs two or more file sizes")
    means = ms.groupby(mb).transform("mean").to_numpy()
    sample.rows = sample.rows.assign(ms=ms, mb=mb, weight=means**-2.0)

    terms = np.column_stack([np.ones(len(mb)), mb])
    fixed, per_mb = cost_intervals(terms, ms.to_numpy(), means, _complete_blocks(sample.rows))
    lack_of_fit_p = _check_fit(sample, _time_at(mb.to_numpy(), fixed, per_mb), means)
    return Cost(
        fixed=fixed,
        per_mb=per_mb,
        lack_of_fit_p=lack_of_fit_p,
        labels=("term",),
        **sample.shared_fields(),
    )


def _time_at(mb: np.ndarray, fixed: Interval, per_mb: Interval) -> np.ndarray:
    assert fixed.estimate is not None and per_mb.estimate is not None
    return np.asarray(fixed.estimate + per_mb.estimate * mb)


def _complete_blocks(rows: pd.DataFrame) -> list[np.ndarray]:
    """Return the positions of the runs of each repetition that has every size."""
    if REPETITION not in rows:
        return []
    sizes, n_sizes = rows[_SIZE].to_numpy(), rows[_SIZE].nunique()
    blocks = rows.groupby(REPETITION, observed=True).indices.values()
    return [block for block in blocks if len(set(sizes[block])) == n_sizes]


def _check_fit(sample: Sample, fitted: np.ndarray, means: np.ndarray) -> float | None:
    """Return the test for lack of fit, and warn if the line fails it."""
    misses = fitted / means - 1
    scatter = sample.rows["ms"].to_numpy() / means - 1
    p_value = lack_of_fit(misses, scatter, sample.rows[_SIZE].nunique(), parameters=2)
    if p_value is not None and p_value < ALPHA:
        miss = f"{np.abs(misses).max():.0%} ({wording.p_value(p_value)})"
        sample.warn("shape", f"The cost model misses the means by up to {miss}.")
    return p_value


def interpolations(rates: pd.DataFrame) -> dict[str, float]:
    """Return where two curves meet between two sizes, for each way of joining their points.

    Each answer is where two straight lines meet on one kind of axes. The cost model's are those of
    size and time per request. How far the answers differ is the error of interpolating, which no
    interval of `find_crossover` covers.

    Parameters
    ----------
    rates : pandas.DataFrame
        Two rows, whose index is the size, and a column of rates for each of the two curves.

    Returns
    -------
    dict
        The size at which they meet, by a phrase that names the axes.

    Examples
    --------
    >>> rates = pd.DataFrame({"h2": [643, 485], "h3": [1403, 254]}, index=[100, 1000])
    >>> for axes, size in interpolations(rates).items():
    ...     print(round(size), axes)
    352 on log axes
    379 by the cost model
    585 on a log axis of size
    790 on linear axes
    """
    sizes, values = rates.index.to_numpy(float), rates.to_numpy(float)
    return {
        "on log axes": float(np.exp(meeting_point(np.log(sizes), np.log(values)))),
        "by the cost model": meeting_point(sizes, 1 / values),
        "on a log axis of size": float(np.exp(meeting_point(np.log(sizes), values))),
        "on linear axes": meeting_point(sizes, values),
    }
