"""Whether runs are in the state that a claim is about, such as a server at its limit."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.claims.arithmetic import evaluate
from analysis.claims.estimates import SIDE, TOP
from analysis.claims.filters import column_of, matches, terms
from analysis.design.cells import cell_numbers
from analysis.design.columns import numbers

_TOP_ONLY = f"{TOP}:"
_SPOILING_SHARE = 0.5
_LEAST_LEVELS = 2


class Checked(NamedTuple):
    """For each run, whether it is `failing` a check, or else is `unknown` for lack of a record."""

    failing: np.ndarray
    unknown: np.ndarray


def check_runs(check: str, runs: pd.DataFrame) -> Checked:
    """Return how each run fares in a check, which is a filter.

    A term's column may be arithmetic on columns. After `top:` it concerns that side alone.
    """
    failing = np.zeros(len(runs), bool)
    unrecorded = np.zeros(len(runs), bool)
    for term in terms(check):
        values = _values(runs, term.column.removeprefix(_TOP_ONLY))
        unmet = ~matches(values, term.wanted)
        if term.column.startswith(_TOP_ONLY):
            unmet &= np.asarray(runs[SIDE] == TOP)
        blank = np.asarray(values.isna())
        failing |= unmet & ~blank
        unrecorded |= unmet & blank
    return Checked(failing, unrecorded & ~failing)


def _values(runs: pd.DataFrame, expression: str) -> pd.Series:
    if expression.isidentifier():
        return column_of(runs, expression)
    return pd.Series(evaluate(expression, lambda column: numbers(runs, column)), runs.index)


def runs_that_meet(checked: Checked, runs: pd.DataFrame, along: Sequence[str]) -> pd.DataFrame:
    """Return the runs without each level of `along` at which half or more of a side's runs fail.

    A single run is never dropped from its condition, since that would select by the result. If a
    side is left with too few levels to estimate from, no run is kept.
    """
    if not checked.failing.any():
        return runs
    fails = pd.Series(checked.failing, runs.index, dtype=float).mask(checked.unknown)
    failing_share = fails.groupby(cell_numbers(runs, [SIDE, *along])).transform("mean")
    level = pd.Series(cell_numbers(runs, along), runs.index)
    spoilt = level.isin(level[failing_share >= _SPOILING_SHARE])

    levels_before = level.groupby(runs[SIDE]).nunique()
    levels_after = level.mask(spoilt).groupby(runs[SIDE]).nunique()
    enough_is_left = (levels_after >= levels_before.clip(upper=_LEAST_LEVELS)).all()
    return runs[~spoilt & enough_is_left]
