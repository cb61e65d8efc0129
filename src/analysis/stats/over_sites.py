"""One figure for many sites, each of which counts once."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from analysis.stats.result import mean_and_error, t_bounds

_BOUNDED = ("estimate", "low", "high")


def mean_of(values: Iterable[float]) -> dict[str, Any]:
    """The mean of independent values as `estimate`, with the t interval as `low` and `high`."""
    mean, se, df = mean_and_error(list(values))
    return dict(zip(_BOUNDED, (mean, *t_bounds(mean, se, df)), strict=True))


def over_sites(table: pd.DataFrame, column: str = "gain") -> dict[str, Any]:
    """The mean of a table with a row per site. With a single site, the interval is its own."""
    if len(table) == 1 and table["low"].notna().all():
        return dict(zip(_BOUNDED, table[[column, "low", "high"]].iloc[0], strict=True))
    return mean_of(table[column])
