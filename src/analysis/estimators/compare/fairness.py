"""The doubts about a comparison that do not bind its verdict: left-out runs, order and health."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Sequence

import pandas as pd

from analysis.checks.order import hours_apart
from analysis.checks.sample import left_out, take_sample
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.estimators.compare.cell import Cell, Run
from analysis.estimators.compare.rule import Row
from analysis.vocabulary import METRICS

SIDES = ("baseline", "candidate")
_FAILED = "that failed or could not be read"


def of_side(side: str, doubt: Doubt) -> Doubt:
    """Return the doubt with the name of the side that it is about."""
    return doubt.reworded(f"{side.title()}: {doubt}")


def left_out_runs(
    both: pd.DataFrame, cells: Sequence[Cell], rows: Sequence[Row], metrics: Collection[str]
) -> list[Doubt]:
    """Return a doubt for each side and reason, which names the runs that a metric does without."""
    judged = defaultdict(list)
    for row in rows:
        if row.metric in metrics:
            judged[row.cell.levels].append(row)
    doubts = []
    for side in SIDES:
        places = defaultdict(list)
        for cell in cells:
            used = {row.metric: _places(row.used.runs) for row in judged[cell.levels]}
            for run in getattr(cell, side):
                places[_why_unused(run, used)].append(run.place)
        places.pop("", None)
        for reason in sorted(places, key=lambda reason: min(places[reason])):
            kind = "failed runs" if reason == _FAILED else "left out"
            doubts.append(of_side(side, left_out(both.iloc[sorted(places[reason])], reason, kind)))
    return doubts


def _places(runs: Sequence[Run]) -> set[int]:
    return {run.place for run in runs}


def _why_unused(run: Run, used: dict[str, set[int]]) -> str:
    """Return why some metric does without a run, given the places that each one used, or ""."""
    if run.failed:
        return _FAILED
    if not used:
        return "in cells that record no compared metric"
    for metric, places in used.items():
        if run.place not in places:
            return "whose pair has no other side" if run.has(metric) else f"with no {metric}"
    return ""


def health_of_sides(
    both: pd.DataFrame, rows: Sequence[Row], factors: Sequence[str], metrics: Collection[str]
) -> list[Doubt]:
    """Return what the health checks say of each side's runs, in each metric."""
    found: dict[str, list[Doubt]] = {side: [] for side in SIDES}
    for metric, side in itertools.product(metrics, SIDES):
        used = [run for row in rows if row.metric == metric for run in getattr(row.used, side)]
        own_others = [name for name in metrics if name != metric and name not in METRICS]
        if used:
            runs = both.iloc[sorted(_places(used))].drop(columns=own_others)
            found[side] += _health(runs, metric, factors)
    old, new = found.values()
    of_both = [doubt for doubt in old if doubt in new and not doubt.runs]
    own = [of_side(side, doubt) for side in SIDES for doubt in found[side] if doubt not in of_both]
    return of_both + own


def _health(runs: pd.DataFrame, metric: str, factors: Sequence[str]) -> list[Doubt]:
    try:
        return take_sample(runs, metric, factors, unset_is_level=True).warnings
    except DataError as error:
        return [Doubt(f"{error}.", "design")]


def order_of_sides(both: pd.DataFrame, rows: Sequence[Row]) -> list[Doubt]:
    """Return a doubt if the two sides are known to have run at different times."""
    baseline = both.iloc[sorted({run.place for row in rows for run in row.cell.baseline})]
    candidate = both.iloc[sorted({run.place for row in rows for run in row.cell.candidate})]
    return hours_apart(baseline, candidate)
