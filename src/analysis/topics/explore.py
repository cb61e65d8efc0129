"""A free choice of metric and axes."""

import pandas as pd

from analysis.groups import choose_metric, grouped, sweeping
from analysis.stats.factors import GROUP, design_factors, has
from analysis.stats.sample import require_columns


def view_of(
    runs: pd.DataFrame, y: str = "", x: str = "", by: str = ""
) -> tuple[pd.DataFrame, str, str, str]:
    """The grouped runs of a view, and its `y`, `x` and `by`, each chosen where it is empty."""
    require_columns(runs, [name for name in (x, by) if name])
    y = choose_metric(runs, y)
    runs = runs.dropna(subset=[y]) if has(runs, y) else runs[:0]
    factors = sorted(design_factors(runs, y), key=lambda factor: -runs[factor].nunique())
    x = x or next((factor for factor in factors if factor != by), by)
    by = by or ("protocol" if has(runs, "protocol") else x)
    if not x:
        return grouped(runs[:0], y, ["protocol"]), y, "protocol", "protocol"
    runs = runs.dropna(subset=[x, by])
    varied = sweeping(runs, y, [x])
    runs = grouped(varied if len(varied) else runs, y, list(dict.fromkeys([by, x])), by)
    swept = runs[runs.groupby(GROUP, observed=True)[x].transform("nunique") > 1]
    return swept if len(swept) else runs, y, x, by
