"""The doubts that bind a comparison's verdict: whether its two sides did the same work alike."""

import itertools
from collections.abc import Collection, Sequence
from statistics import fmean

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.handicaps import bound_doubts, may_be_bounded
from analysis.checks.rounding import rounding
from analysis.checks.sides import UNLIKE, incredible_gain, is_incredible, side_doubts
from analysis.design.columns import has
from analysis.doubts import Doubt
from analysis.estimators.compare.cell import Cell
from analysis.estimators.compare.rule import PASSED, UNLIKE_NOTE, Row
from analysis.vocabulary import part_metric

_SIDE = "Compared side"


def binding_doubts(
    both: pd.DataFrame,
    n_baseline: int,
    cells: Sequence[Cell],
    factors: Sequence[str],
    asked: Collection[str],
    guarded: Collection[str],
) -> list[Doubt]:
    """Return them for a table whose first `n_baseline` rows are the baseline's runs."""
    runs = _in_order(both, n_baseline)
    return [
        *side_doubts(runs, _SIDE, list(asked), factors),
        *(doubt for metric in guarded for doubt in rounding(runs, _SIDE, metric, factors)),
        *_vanished_requests(both.iloc[:n_baseline], both.iloc[n_baseline:]),
        *_incredible_gains(both, cells, list(asked)),
    ]


def without_bounded_passes(
    rows: Sequence[Row], both: pd.DataFrame, n_baseline: int
) -> tuple[list[Row], list[Doubt]]:
    """Return the rows, with no pass where a fault of a cell's runs may explain it, and why.

    Two sides look equal if the client held both back, for one.
    """
    runs = _with_sides(both, n_baseline).reset_index(drop=True)
    metrics = list(dict.fromkeys(row.metric for row in rows if row.goal))
    if not may_be_bounded(runs, metrics):
        return list(rows), []
    checked, doubts = [], []
    for row in rows:
        own = []
        if row.verdict == PASSED:
            own = bound_doubts(runs.iloc[[run.place for run in row.used.runs]], _SIDE, [row.metric])
        checked.append(row.withheld(UNLIKE_NOTE) if own else row)
        doubts += own
    first_of_kind = {doubt.kind: doubt for doubt in reversed(doubts)}
    return checked, list(first_of_kind.values())


def _with_sides(both: pd.DataFrame, n_baseline: int) -> pd.DataFrame:
    sides = np.repeat(["the baseline", "the candidate"], [n_baseline, len(both) - n_baseline])
    return both.assign(**{_SIDE: sides})


def _in_order(both: pd.DataFrame, n_baseline: int) -> pd.DataFrame:
    """Return the runs with their side, as they stood in their table if both come from one."""
    runs = _with_sides(both, n_baseline)
    from_one_table = runs.index.dtype.kind == "i" and runs.index.is_unique
    return runs.sort_index() if from_one_table else runs.reset_index(drop=True)


def _vanished_requests(old: pd.DataFrame, new: pd.DataFrame) -> list[Doubt]:
    """Return a doubt if a named request is in every run of the baseline, and in no other."""
    prefix = part_metric("failed_percent", "")
    usual = [name for name in old if str(name).startswith(prefix) and old[name].notna().all()]
    gone = [name.removeprefix(prefix) for name in usual if not has(new, name)]
    if not gone or not any(str(name).startswith(prefix) and has(new, name) for name in new):
        return []
    text = f"The candidate was never asked for {wording.listing(gone, 3)}, so it had another load."
    return [Doubt(text, UNLIKE)]


def _incredible_gains(
    both: pd.DataFrame, cells: Sequence[Cell], metrics: Sequence[str]
) -> list[Doubt]:
    """Return a doubt for the first cell and metric in which the gain is too large to believe."""
    for cell, name in itertools.product(cells, metrics):
        old, new = (
            [run.values[name] for run in side if run.has(name)]
            for side in (cell.baseline, cell.candidate)
        )
        if old and new and sum(old) > 0 and is_incredible(name, fmean(new) / fmean(old)):
            before = both.iloc[[run.place for run in cell.baseline]]
            after = both.iloc[[run.place for run in cell.candidate]]
            doubts = incredible_gain(before, after, name, fmean(new) / fmean(old))
            if doubts:
                return doubts
    return []
