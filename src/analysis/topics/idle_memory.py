"""What an idle connection costs in memory: the runs that tell, and the protocols' ratios."""

from dataclasses import replace
from typing import Any

import pandas as pd

from analysis.checks.notes import refusal
from analysis.design.columns import GROUP, has
from analysis.design.scenarios import LOAD, MEMORY, quiet_runs
from analysis.estimators.slope import slope_ratio
from analysis.notebook.groups import sweeping


def idle_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that hold connections idle and record the server's memory.

    They are the scenario `keep_alive`, or else the runs that show no sign of traffic. A study that
    names no scenarios may give busy runs instead, if it varies their connections.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        Those runs. If there are none, an answer from the table says what is missing.
    """
    quiet = quiet_runs(runs)
    if has(quiet, LOAD, MEMORY):
        return quiet
    if "scenario" in runs:
        return refusal(runs, f"No idle run has {MEMORY} and {LOAD}.", [MEMORY, LOAD])
    return sweeping(runs, MEMORY, [LOAD])


def slope_ratios(slopes: pd.DataFrame) -> pd.DataFrame:
    """Return each protocol's slope over that of HTTP/2, or else of its group's first protocol.

    The bounds are Fieller's. A group has no ratios unless the slope to divide by is above 0.

    Parameters
    ----------
    slopes : pandas.DataFrame
        What `fit_each` made with `fit_slope`, for each `Group` and `protocol`.

    Returns
    -------
    pandas.DataFrame
        Rows like those of `slopes`, whose `protocol` reads `h3/h2` and whose `quantity` is `ratio`.

    Examples
    --------
    >>> from analysis import fit_each, fit_slope
    >>> runs = pd.DataFrame({"Group": "nginx", "protocol": ["h2"] * 4 + ["h3"] * 4})
    >>> runs["connections"] = [10, 20, 30, 40] * 2
    >>> runs["kib"] = [101, 198, 302, 399, 297, 604, 898, 1201]
    >>> slopes = fit_each(runs, ["Group", "protocol"], fit_slope, x="connections", y="kib")
    >>> slope_ratios(slopes)[["protocol", "estimate", "low", "high"]].round(2)
      protocol  estimate   low  high
    0    h3/h2      3.01  2.85  3.19
    """
    rows = []
    for _, group in slopes.groupby(GROUP, observed=True):
        reference = _reference(group)
        if reference["estimate"] > 0:
            others = group.drop(index=reference.name)
            rows += [_ratio_row(slope, reference) for _, slope in others.iterrows()]
    return pd.DataFrame(rows) if rows else slopes.head(0)


def _reference(slopes: pd.DataFrame) -> pd.Series:
    """Return the row of HTTP/2, or else the first."""
    of_h2 = slopes[slopes["protocol"] == "h2"]
    return of_h2.iloc[0] if len(of_h2) else slopes.iloc[0]


def _ratio_row(slope: pd.Series, reference: pd.Series) -> dict[str, Any]:
    protocols = f"{slope['protocol']}/{reference['protocol']}"
    condition = {**slope["result"].condition, "protocol": protocols}
    ratio = replace(slope_ratio(slope["result"], reference["result"]), condition=condition)
    return {**condition, **ratio.to_row(), "quantity": "ratio", "result": ratio}
