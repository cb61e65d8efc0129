"""A free choice of metric and axes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.notes import refusal
from analysis.design.columns import GROUP, has, require_columns
from analysis.design.roles import Role, design_of
from analysis.errors import DataError
from analysis.notebook.groups import choose_metric, grouped, sweeping

_NO_METRIC = (
    "No column holds a measured number. If one should, set y to its name, or say what it is, as "
    'with columns = "latency_mean_s=time:ms".'
)
_NO_FACTOR = (
    "The runs that have {y} differ in no factor. Add a column that says what differs between them, "
    "or set x to one that they have, such as repetition."
)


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
        The metric. By default the usual one, or else the first of your own.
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
    y = choose_metric(runs, y or _own_metric(runs))
    measured = _with_number(runs, y)
    x = x or _widest_factor(measured, y, besides=by) or by
    if not x:
        nothing = refusal(measured, _NO_FACTOR.format(y=y), [y, "protocol", GROUP])
        return ViewedRuns(nothing, y, "protocol", "protocol")
    if not by:
        by = "protocol" if has(measured, "protocol") else x
    if y in (x, by):
        raise DataError(f"{y} cannot be both the metric and a factor; choose another x or by")
    placed = measured.dropna(subset=[x, by])
    if placed.empty:
        factors = wording.listing(dict.fromkeys([x, by]))
        why = f"No run that has {y} also has {factors}. Choose another metric or factor."
        return ViewedRuns(refusal(measured, why, [GROUP]), y, x, by)
    return ViewedRuns(_groups_along(placed, y, x, by), y, x, by)


def _own_metric(runs: pd.DataFrame) -> str:
    """Return the first metric of the user's own, if the runs have none that is known by name."""
    if has(runs, choose_metric(runs)):
        return ""
    return next(iter(design_of(runs).having(Role.METRIC)), "")


def _with_number(runs: pd.DataFrame, y: str) -> pd.DataFrame:
    """Return the runs whose `y` can be drawn, or a refusal that says what to do."""
    if not has(runs, y):
        metrics = wording.listing(design_of(runs).having(Role.METRIC))
        why = f"No run has {y}. Choose another metric: they have {metrics}."
        return refusal(runs, why if metrics else _NO_METRIC, [y])
    finite = np.isfinite(runs[y].astype(float))
    return runs[finite] if finite.any() else refusal(runs, f"No run has a finite {y}.")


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
