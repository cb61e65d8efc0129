"""Whether the order in which the sides were run can pass for a difference between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.flags import start_times
from analysis.design.cells import cell_numbers
from analysis.design.columns import numbers
from analysis.doubts import Doubt
from analysis.stats.residuals import trend

_UNLIKELY = 0.01
_MATERIAL = 0.02  # the drift over one side's runs that matters


def one_side_first(runs: pd.DataFrame, by: str, y: str, cell: Sequence[str]) -> list[Doubt]:
    """Return a doubt if the sides did not alternate, and `y` drifts from one run to the next.

    Runs with no `started_at` are taken to stand in the order of their rows.
    """
    values = numbers(runs, y).to_numpy()
    times = start_times(runs)
    order = np.arange(len(runs)) if times is None else times.rank().to_numpy()
    conditions = cell_numbers(runs, [by, *cell])
    if _alternated(order, conditions, cell_numbers(runs, cell)):
        return []
    sides = cell_numbers(runs, [by])
    table = pd.DataFrame({"side": sides, "condition": conditions, "order": order})[values > 0]
    drift = _drift(table.assign(log=np.log(values[values > 0])), timed=times is not None)
    if abs(drift) < _MATERIAL:
        return []
    seen = "One side ran after the other"
    advice = "alternate their runs"
    if times is None:
        seen = "Nothing shows that the sides were interleaved"
        advice += ", and record started_at"
    text = (
        f"{seen}, and the {wording.name(y)} drifts by {np.expm1(drift):+.0%} over a side's runs, "
        f"which can hide a change or pass for one; {advice}."
    )
    return [Doubt(text, "unlike sides", metrics=[y])]


def _alternated(order: np.ndarray, conditions: np.ndarray, cells: np.ndarray) -> bool:
    """Return whether, in most cells, no side had ended before another one began.

    `conditions` numbers the sides of all cells.
    """
    began = _of_each(np.fmin, order, conditions)[conditions]
    ended = _of_each(np.fmax, order, conditions)[conditions]
    overlap = _of_each(np.fmax, began, cells) < _of_each(np.fmin, ended, cells)
    return bool(overlap.sum() > len(overlap) / 2)


def _of_each(extreme: np.ufunc, values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Return the least or the greatest value of each group. The groups are numbered from 0."""
    found = np.full(groups.max(initial=-1) + 1, np.nan)
    extreme.at(found, groups, values.astype(float))
    return found


def _drift(table: pd.DataFrame, timed: bool) -> float:
    """Return how far the logs change from a condition's first run to its last, or 0 if by chance.

    Conditions that ran together share their luck, so their first runs count as one value, as do
    their second runs, and so on. Without times, that goes for the sides too.
    """
    conditions = table.groupby("condition")
    turn = conditions["order"].rank(method="first")
    centred = pd.DataFrame(
        {
            "turn": turn - (conditions["order"].transform("size") + 1) / 2,
            "log": table["log"] - conditions["log"].transform("mean"),
        }
    )
    points = centred.groupby([table["side"], turn] if timed else turn).mean()
    df = len(points) - 1 - (table["side"].nunique() if timed else 1)
    if df < 1 or points["turn"].nunique() < 2:
        return 0
    turns, logs = (points - points.mean()).to_numpy().T
    slope = trend(turns, logs, df)
    return float(slope.statistic * np.ptp(turns)) if slope.p_value < _UNLIKELY else 0


def hours_apart(baseline: pd.DataFrame, candidate: pd.DataFrame) -> list[Doubt]:
    """Return a doubt if the times show that two sides share less than half of their stretch."""
    before, after = start_times(baseline), start_times(candidate)
    if before is None or after is None or _overlap(before, after):
        return []
    text = (
        f"The two were not interleaved ({_span(before)} against {_span(after)} UTC), so a change "
        "of the machine in between would pass for one of the candidate; alternate their runs."
    )
    return [Doubt(text, "design")]


def _span(times: pd.Series) -> str:
    return f"{times.min():%Y-%m-%d %H:%M} to {times.max():%Y-%m-%d %H:%M}"


def _overlap(one: Any, other: Any) -> bool:
    shared = min(one.max(), other.max()) - max(one.min(), other.min())
    spanned = max(one.max(), other.max()) - min(one.min(), other.min())
    return bool(2 * shared >= spanned)
