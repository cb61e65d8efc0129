"""How a metric's variance divides between groups and within them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.sample import take_sample
from analysis.design.cells import cell_numbers
from analysis.errors import DataError
from analysis.estimators.formulas import formula_names, least_squares
from analysis.estimators.result import Result
from analysis.stats.intraclass import MeanSquares


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VarianceComponents(Result):
    """The variance of `y` between the values of `group`, and within them.

    Attributes
    ----------
    between, within : float
        The two variances, in the square of the metric's unit.
    estimate, low, high : float or None
        The share of `between` in their sum (the intraclass correlation), with its 95% bounds.
    """

    y: str
    group: str
    between: float
    within: float
    estimate: float | None
    low: float | None
    high: float | None

    @property
    def model(self) -> Any:
        """The one-way model whose mean squares give the variances, as statsmodels fits it."""
        names = formula_names(self.runs)
        return least_squares(f"{names[self.y]} ~ C({names[self.group]})", self.runs)

    @property
    def sentence(self) -> str:
        runs = wording.count(self.n_runs, f"{self.origin} run")
        text = (
            f"The variance of {wording.name(self.y)} is {wording.number(self.between)} between "
            f"values of {self.group} and {wording.number(self.within)} within them, from {runs}."
        )
        if self.estimate is None:
            return text
        return f"{text} The first is {wording.interval(self.estimate, self.low, self.high)} of all."


def variance_components(runs: pd.DataFrame, y: str, group: str) -> VarianceComponents:
    """Divide the variance of `y` into what lies between groups and what lies within them.

    These are the moment (ANOVA) estimates of a one-way random-effects model, and are never
    negative. The share's bounds come from the F distribution of the ratio of the mean squares. They
    are exact for normal noise and equal groups, and approximate for unequal ones.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Its runs may differ in no factor but `group`. Unless that is `repetition`,
        rows that share a group and a repetition are samples of one run, and count as their mean.
    y : str
        The metric.
    group : str
        The column that names each run's group, such as a day or a machine.

    Returns
    -------
    VarianceComponents
        The variances are `.between` and `.within`. The first one's share is `.estimate`, with the
        95% bounds `.low` and `.high`.

    Examples
    --------
    >>> runs = pd.DataFrame({"day": list("aaabbbccc")})
    >>> runs["requests_per_s"] = [99, 100, 101, 103, 104, 105, 107, 108, 109]
    >>> parts = variance_components(runs, "requests_per_s", "day")
    >>> print(f"{parts.between:.1f} between, {parts.within:.1f} within: {parts.estimate:.0%}")
    15.7 between, 1.0 within: 94%
    """
    sample = take_sample(runs, y, [group], merge_samples=True)
    n_runs, n_groups = len(sample.rows), sample.rows[group].nunique()
    if not 1 < n_groups < n_runs:
        raise DataError(
            f"variance components need two or more values of {group}, one of them with two or "
            f"more runs; there are {n_runs} runs in {n_groups}"
        )
    squares = MeanSquares.of(sample.rows[y].to_numpy(), cell_numbers(sample.rows, [group]))
    if squares.between < squares.within:
        sample.warn(
            "range",
            f"The values of {group} differ less than chance would make them, so the variance "
            "between them is given as 0; the interval says how large it may still be.",
        )
    if not squares.within:
        sample.warn("no interval", f"No interval: {y} does not vary within a value of {group}.")
    share = squares.share_between()
    return VarianceComponents(
        y=y,
        group=group,
        between=squares.variance_between,
        within=squares.within,
        estimate=share.estimate,
        low=share.low,
        high=share.high,
        **sample.shared_fields(),
    )
