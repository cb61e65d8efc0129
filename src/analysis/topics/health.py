"""Every check that a study's runs allow, and the runs that stand out."""

from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.check import Check
from analysis.checks.flags import failed, flags, listed_by_condition
from analysis.checks.health import study_checks
from analysis.checks.noise import deviations, noise_checks
from analysis.design.columns import GROUP, has, numbers
from analysis.design.roles import design_of
from analysis.design.scenarios import MEMORY
from analysis.notebook.groups import choose_metric


def check_runs(runs: pd.DataFrame, y: str = "") -> pd.DataFrame:
    """Return the outcome of every health check, also of those that passed.

    The study's layout and what its runs recorded are checked once. Noise, outliers, drift and
    dependence are checked on each run's distance from the other runs of its cell.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    y : str, optional
        The metric whose noise is checked. By default the usual one, and memory for runs without it.

    Returns
    -------
    pandas.DataFrame
        A row for each `check` and `metric`, with its `verdict`, what was `observed`, and the
        `next_step`. `flagged` has the index labels of the runs at fault, and `runs_flagged` their
        number.
    """
    usable = runs[~failed(runs)]
    cell = design_of(runs, metrics=[choose_metric(usable, y)]).cell
    rows = [_check_row(check, "") for check in study_checks(runs, usable, cell)]
    for metric, measured in _runs_by_metric(usable, y).items():
        rows += [_check_row(check, metric) for check in noise_checks(measured, cell, metric)]
    return pd.DataFrame(rows)


def _check_row(check: Check, metric: str) -> dict[str, Any]:
    return {
        "check": check.name,
        "metric": metric,
        "verdict": check.verdict,
        "observed": check.observed,
        "next_step": check.next_step,
        "flagged": check.flagged,
        "runs_flagged": len(check.flagged),
    }


def _runs_by_metric(runs: pd.DataFrame, y: str) -> dict[str, pd.DataFrame]:
    """Return the runs to judge by each metric. Unless `y` is given, idle runs go by memory."""
    main = choose_metric(runs, y)
    has_main = numbers(runs, main).notna()
    parts = {main: runs[has_main]}
    if not y and main != MEMORY:
        parts[MEMORY] = runs[~has_main]
    return {
        metric: rows.dropna(subset=[metric]) for metric, rows in parts.items() if has(rows, metric)
    }


def run_deviations(runs: pd.DataFrame, y: str = "") -> pd.DataFrame:
    """Return how far each repeated run lies from the median of its cell.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table, in the order taken.
    y : str, optional
        The metric. By default the usual one, and memory for runs without it.

    Returns
    -------
    pandas.DataFrame
        A row for each such run, with its place in the `order`, the share by which it is `off`,
        whether it is `outlying`, its `protocol` and its `origin`. `Group` names the metric.
    """
    usable = runs[~failed(runs)]
    cell = design_of(runs, metrics=[choose_metric(usable, y)]).cell
    tables = []
    for metric, measured in _runs_by_metric(usable, y).items():
        name = wording.name(metric)
        if listed_by_condition(measured, cell):
            name += ", listed by condition"
        table = deviations(measured, cell, metric)[["order", "off", "outlying"]]
        tables.append(table.assign(protocol=measured.get("protocol"), **{GROUP: name}))
    whole = pd.concat(tables) if tables else pd.DataFrame(columns=["off", "protocol"])
    return whole.assign(origin=runs.get("origin")).fillna({"protocol": "unlabelled"})


def flagged_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return how many runs of each cell have each fault that a run can record of itself.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        A row for each cell with a flagged run, indexed by its factors. It has a column for each
        fault that occurs, and the cell's number of `runs`.
    """
    every_flag = flags(runs)
    raised = every_flag.loc[:, every_flag.any()]
    factors = [runs[factor] for factor in design_of(runs).factors]
    one_cell = np.zeros(len(runs), int)
    cells = raised.assign(runs=1).groupby(factors or one_cell, dropna=False, observed=True)
    counts = cells.sum()
    return counts[counts[raised.columns].any(axis=1)]
