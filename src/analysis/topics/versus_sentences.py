"""The findings of the notebook `versus` in words."""

from typing import Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.columns import GROUP

FAILED, NOT_SHOWN = "failed_percent", "not shown"
_NO_DIFFERENCE = "not shown to differ"
_MOST_NAMED = 3
_SUPERLATIVES = {"worse": "worst", "better": "best", "lower": "lowest", "higher": "highest"}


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
    """Return where the contender differs most, in how many conditions it does, and the average.

    The average comes last, since it can hide one slow endpoint or a change of places.
    """
    verdicts = found.groupby(GROUP, observed=True)["verdict"].agg(_verdict_of_condition)
    on_average = f"On average, {_changes(average)}."
    if set(verdicts) == {_NO_DIFFERENCE}:
        anywhere = f"in any of {len(verdicts)} conditions"
        return f"{_against_whom(found, by)} {_NO_DIFFERENCE} {anywhere}. {on_average}"
    tally = wording.listing(_tally(verdicts, verdict) for verdict in verdicts.value_counts().index)
    how_often = f"Of {len(verdicts)} conditions, it is {tally}."
    return f"{where_it_differs(found, by)} {how_often} {on_average}"


def where_it_differs(found: pd.DataFrame, by: str) -> str:
    """Return the largest loss and the largest gain that are shown, each with its condition."""
    clauses = []
    for verdict, superlative in _SUPERLATIVES.items():
        rows = largest_first(found[found["verdict"] == verdict])
        if rows.empty:
            continue
        contender, group = rows[by].iloc[0], rows[GROUP].iloc[0]
        own = rows[rows[by] == contender]
        word = superlative if own[GROUP].nunique() > 1 else verdict
        changes = _changes(own[own[GROUP] == group])
        clauses.append(f"{wording.condition({by: contender})} is {word} at {group}: {changes}")
    if not clauses:
        return ""
    return f"Against {wording.condition({by: found['against'].iloc[0]})}, {'; '.join(clauses)}."


def largest_first(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the rows in the order of their metrics, and within one from the largest change."""
    is_ratio = (rows["quantity"] == "ratio").to_numpy()  # a change to or from 0 has none
    sizes = rows["estimate"].to_numpy(float, copy=True)
    sizes[is_ratio] = np.log(sizes[is_ratio])
    metrics, _ = rows["y"].factorize()
    return rows.iloc[np.lexsort([-np.abs(sizes), is_ratio, metrics])]


def _tally(verdicts: pd.Series, verdict: str) -> str:
    """Return `better in 9`, or `worse in 2 (/cart; /search)` for a finding in a few conditions."""
    conditions = list(verdicts.index[verdicts == verdict])
    is_exception = 1 < len(conditions) <= min(_MOST_NAMED, len(verdicts) / 2)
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
    if row.y == FAILED and row.mean == row.reference_mean == 0:
        return "no failures"
    return f"{wording.name(row.y)} {size_of_change(row)}"


def size_of_change(row: Any) -> str:
    """Return a row's change in per cent, or both means if it has no ratio."""
    if row.quantity == "ratio":
        shares = np.array([row.estimate, row.low, row.high], dtype=float) - 1
        return wording.change(*shares)
    old, new = wording.number(row.reference_mean), wording.number(row.mean)
    return f"{old} → {wording.with_unit(new, wording.unit(row.y))}"
