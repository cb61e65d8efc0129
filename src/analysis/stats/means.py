"""The mean of each cell, with its interval."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from analysis.stats.interval import ALPHA


def cell_means(
    runs: pd.DataFrame, cell: Sequence[str], y: str, *, log: bool = False
) -> pd.DataFrame:
    """A row per cell with `estimate`, `low`, `high` and `n`. With `log`, the mean is geometric."""
    rows = runs[runs[y] > 0] if log else runs.dropna(subset=[y])
    values = np.log(rows[y]) if log else rows[y]
    keys = [rows[factor] for factor in cell]
    table = values.groupby(keys, dropna=False, observed=True).agg(["mean", "sem", "count"])
    mean, margin = table["mean"], scipy.stats.t.isf(ALPHA / 2, table["count"] - 1) * table["sem"]
    means = pd.DataFrame({"estimate": mean, "low": mean - margin, "high": mean + margin})
    return (np.exp(means) if log else means).assign(n=table["count"]).reset_index()
