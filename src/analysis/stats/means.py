"""The mean of each cell, with its interval."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.stats.intervals import USUAL


def cell_means(
    runs: pd.DataFrame, cell: str | Sequence[str], y: str, *, log: bool = False
) -> pd.DataFrame:
    """Return each cell's mean, with Student's 95% t interval.

    Parameters
    ----------
    runs : pandas.DataFrame
        One row for each run.
    cell : str or list of str
        The columns whose values name a cell.
    y : str
        The metric. Runs without it are left out.
    log : bool, default False
        Whether to take the geometric mean, which leaves out runs whose `y` is not above 0.

    Returns
    -------
    pandas.DataFrame
        A row for each cell, with its columns, `estimate`, `low`, `high` and its number of runs `n`.

    Examples
    --------
    >>> runs = pd.DataFrame({"server": list("aaabbb"), "fds": [9, 10, 11, 19, 20, 21]})
    >>> cell_means(runs, "server", "fds").round(1)
      server  estimate   low  high  n
    0      a      10.0   7.5  12.5  3
    1      b      20.0  17.5  22.5  3
    """
    factors = [cell] if isinstance(cell, str) else cell
    rows = runs[runs[y] > 0] if log else runs.dropna(subset=[y])
    values = np.log(rows[y]) if log else rows[y]
    cells = values.groupby([rows[factor] for factor in factors], dropna=False, observed=True)
    mean, count = cells.mean(), cells.count()
    margin = USUAL.margin(cells.sem().astype(float), count.to_numpy(float) - 1)
    means = pd.DataFrame({"estimate": mean, "low": mean - margin, "high": mean + margin})
    if log:
        means = np.exp(means)
    return means.assign(n=count).reset_index()
