"""The findings of the notebook `versus` in words."""

from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP

FAILED, NOT_SHOWN = "failed_percent", "not shown"
_NO_DIFFERENCE = "not shown to differ"
_MOST_NAMED = 3


def one_against_another(rows: pd.DataFrame, by: str) -> str:
    """Return how one contender does against the reference, from a row for each metric."""
    return f"{_against_whom(rows, by)} {_verdict(rows)}: {_changes(rows)}."


def first_of_many(means: pd.DataFrame, y: str, lower: bool, is_ahead: bool, scope: str) -> str:
    """Return the first two and the last of the contenders' `means`, which are in order."""
    unit = wording.unit(y)
    first, second, last = (
        f"{wording.level(row.Index)} at {wording.interval(row.estimate, row.low, row.high, unit)}"
        for row in means.iloc[[0, 1, -1]].itertuples()
    )
    lead = "ahead of" if is_ahead else "though not shown to differ from"
    best = f"the {'lowest' if lower else 'highest'} {wording.name(y)}"
    return f"Of {len(means)}{scope}, {best} is that of {first}, {lead} {second}. Last is {last}."


def two_over_conditions(found: pd.DataFrame, average: pd.DataFrame, by: str) -> str:
    """Return in how many conditions the contender is better or worse, and then the average.

    The count comes first, since an average can hide a change of places.
    """
    verdicts = found.groupby(GROUP, observed=True)["verdict"].agg(_verdict_of_condition)
    tally = wording.listing(_tally(verdicts, verdict) for verdict in verdicts.value_counts().index)
    y = found["y"].iloc[0]
    rows = found[found["y"] == y]
    ratios = rows["mean"] / rows["reference_mean"].replace(0, np.nan)
    ratios = rows["estimate"].where(rows["quantity"] == "ratio", ratios)
    changes = (ratios - 1).round(2) + 0  # adding 0 turns -0 into 0
    return (
        f"{_against_whom(found, by)} {tally} of {len(verdicts)} conditions; on average, "
        f"{_changes(average)}. By condition, the {wording.name(y)} "
        f"changes by {changes.min():+,.0%} to {changes.max():+,.0%}."
    )


def _tally(verdicts: pd.Series, verdict: str) -> str:
    """Return `better in 9`, or `worse in 1 (route /search)` for a finding in a few conditions."""
    conditions = list(verdicts.index[verdicts == verdict])
    is_exception = len(conditions) <= min(_MOST_NAMED, len(verdicts) / 2)
    if verdict == _NO_DIFFERENCE or not is_exception:
        return f"{verdict} in {len(conditions)}"
    return f"{verdict} in {len(conditions)} ({'; '.join(conditions)})"


def _verdict_of_condition(verdicts: pd.Series) -> str:
    shown = set(verdicts) - {NOT_SHOWN}
    if len(shown) > 1:
        return "mixed"
    return str(shown.pop()) if shown else _NO_DIFFERENCE


def _against_whom(rows: pd.DataFrame, by: str) -> str:
    new = wording.condition({by: rows[by].iloc[0]})
    old = wording.condition({by: rows["against"].iloc[0]})
    return f"Against {old}, {new} is"


def _verdict(rows: pd.DataFrame) -> str:
    """Return `better`, `worse`, both with their metrics, or `not shown to differ`."""
    overall = _verdict_of_condition(rows["verdict"])
    if overall != "mixed":
        return overall
    shown = rows[rows["verdict"] != NOT_SHOWN].groupby("verdict")["y"]
    parts = [f"{word} in {wording.listing(map(wording.name, metrics))}" for word, metrics in shown]
    return ", but ".join(parts)


def _changes(rows: pd.DataFrame) -> str:
    return wording.listing(map(_change, rows.itertuples()))


def _change(row: Any) -> str:
    name = wording.name(row.y)
    if row.quantity == "ratio":
        shares = np.array([row.estimate, row.low, row.high], dtype=float) - 1
        return f"{name} {wording.change(*shares)}"
    if row.y == FAILED and row.mean == row.reference_mean == 0:
        return "no failures"
    old, new = wording.number(row.reference_mean, 2), wording.number(row.mean, 2)
    return f"{name} {old} → {wording.with_unit(new, wording.unit(row.y))}"
