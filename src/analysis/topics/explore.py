"""A free choice of metric and axes."""

from typing import NamedTuple

import pandas as pd

from analysis.checks.notes import refusal
from analysis.design.columns import GROUP, has, require_columns
from analysis.design.roles import design_of
from analysis.notebook.groups import choose_metric, grouped, sweeping


class ViewedRuns(NamedTuple):
    """Grouped `runs`, to be drawn as `y` against `x` with a series for each value of `by`."""

    runs: pd.DataFrame
    y: str
    x: str
    by: str


def view_of(runs: pd.DataFrame, y: str = "", x: str = "", by: str = "") -> ViewedRuns:
    """Return the runs and the axes for a figure of one metric against one factor.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    y : str, optional
        The metric. By default, the usual one.
    x : str, optional
        The factor on the axis. By default, the one with the most values.
    by : str, optional
        The factor whose values are the series. By default the protocol, or else `x`.

    Returns
    -------
    runs : pandas.DataFrame
        The runs with their `Group`. If some groups vary `x`, only those are kept.
    y, x, by : str
        The three columns, as given or as chosen.
    """
    require_columns(runs, [name for name in (x, by) if name])
    y = choose_metric(runs, y)
    measured = runs.dropna(subset=[y]) if has(runs, y) else refusal(runs, f"No run has {y}.")
    x = x or _widest_factor(measured, y, besides=by) or by
    if not x:
        why = f"The runs that have {y} differ in no factor."
        nothing = refusal(measured, why, [y, "protocol", GROUP])
        return ViewedRuns(nothing, y, "protocol", "protocol")
    if not by:
        by = "protocol" if has(measured, "protocol") else x
    return ViewedRuns(_groups_along(measured.dropna(subset=[x, by]), y, x, by), y, x, by)


def _widest_factor(runs: pd.DataFrame, y: str, besides: str) -> str:
    """Return the factor with the most values, or nothing if no other than `besides` varies."""
    factors = [factor for factor in design_of(runs, metrics=[y]).cell if factor != besides]
    return max(factors, key=lambda factor: runs[factor].nunique(), default="")


def _groups_along(runs: pd.DataFrame, y: str, x: str, by: str) -> pd.DataFrame:
    """Return the groups that vary `x`, or all groups if none does."""
    scenarios = sweeping(runs, y, [x])
    within = [x] if by == x else [by, x]
    groups = grouped(scenarios if len(scenarios) else runs, y, within, by)
    swept = groups[groups.groupby(GROUP, observed=True)[x].transform("nunique") > 1]
    return swept if len(swept) else groups
