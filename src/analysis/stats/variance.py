"""How a metric's variance divides between groups and within them."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
import scipy

from analysis import wording
from analysis.errors import DataError
from analysis.stats.interval import ALPHA
from analysis.stats.result import Result, formula_names, least_squares
from analysis.stats.sample import take_sample


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class VarianceComponents(Result):
    """Two variances. `estimate`, `low` and `high` are the share of `between` in their sum."""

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
        text = (
            f"The variance of {wording.name(self.y)} is {wording.number(self.between)} between "
            f"values of {self.group} and {wording.number(self.within)} within them, from "
            f"{wording.count(self.n_runs, f'{self.origin} run')}."
        )
        if self.estimate is None:
            return text
        return f"{text} The first is {wording.interval(self.estimate, self.low, self.high)} of all."


def variance_components(runs: pd.DataFrame, y: str, group: str) -> VarianceComponents:
    """The moment estimates of a one-way random-effects model, for equal or unequal groups."""
    sample = take_sample(runs, y, [group])
    values = sample.rows[y] - sample.rows[y].iloc[0]
    groups = values.groupby(sample.rows[group], observed=True)
    sizes, means = groups.size(), groups.transform("mean")
    df_between, df_within = len(sizes) - 1, len(values) - len(sizes)
    if min(df_between, df_within) < 1:
        raise DataError(
            f"variance components need two or more values of {group}, one of them with two or "
            f"more runs; there are {len(values)} runs in {len(sizes)}"
        )
    mean_square = float(((means - values.mean()) ** 2).sum() / df_between)
    within = float(((values - means) ** 2).sum() / df_within)
    size = float((len(values) - (sizes**2).sum() / len(values)) / df_between)
    between = max((mean_square - within) / size, 0.0)
    if mean_square < within:
        sample.warn(
            "range",
            f"The values of {group} differ less than chance would make them, so the variance "
            "between them is given as 0; the interval says how large it may still be.",
        )
    low = high = None
    if within:
        limits = (
            mean_square
            / within
            / scipy.stats.f.isf([ALPHA / 2, 1 - ALPHA / 2], df_between, df_within)
        )
        low, high = (max(float((f - 1) / (f - 1 + size)), 0.0) for f in limits)
    else:
        sample.warn("no interval", f"No interval: {y} does not vary within a value of {group}.")
    return VarianceComponents(
        y=y, group=group, between=between, within=within, low=low, high=high,
        estimate=between / (between + within) if between + within else None,
        **sample.shared_fields(),
    )  # fmt: skip
