"""Which of a result's doubts an answer shows: those that bind it, or that could change it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import pandas as pd

from analysis.design.columns import numbers
from analysis.doubts import Doubt, Effect
from analysis.errors import DataError
from analysis.estimators.result import Result

HOLDS = "holds"
_FEW = 0.25  # a fault of more runs than this share is shown, whatever is left without them
_CLOSE = 0.05  # an estimate that moves less than this has held, however narrow its interval
_NOTHING = 1e-3  # and so has one near 0 that moves less than this
_SLIGHT = 0.02  # a possible error below this share of the values


class Retest(NamedTuple):
    """An estimate `without` some doubtful runs, and the `outcome` for the answer."""

    without: float | None
    outcome: str


def doubts_to_show(result: Result) -> list[Doubt]:
    """Return the doubts to show with an answer. The others stay in its table and in `health`.

    A doubt that could matter, and touches a few runs, is shown only if the answer changes without
    those runs. If only all such doubts together change it, all are shown. A fault that binds the
    verdict is said once, by the doubt that binds it.
    """
    doubts = [doubt for doubt in result.warnings if doubt.effect is not Effect.NONE]
    doubts = [doubt for doubt in doubts if not _is_slight(doubt, result.runs)]
    binding = {doubt.kind for doubt in doubts if doubt.effect is Effect.UNLIKE}
    doubts = [
        doubt
        for doubt in doubts
        if doubt.effect is not Effect.POSSIBLE or doubt.kind not in binding
    ]
    testable = [doubt for doubt in doubts if _can_be_retested(doubt, result)]
    harmless = testable
    if testable and _changes(result, testable):
        harmless = []
        if len(testable) > 1:
            innocent = [doubt for doubt in testable if not _changes(result, [doubt])]
            harmless = innocent if len(innocent) < len(testable) else []
    return [doubt for doubt in doubts if doubt not in harmless]


def _is_slight(doubt: Doubt, runs: pd.DataFrame) -> bool:
    """Return whether a doubt only widened an interval, and by too little to need explaining."""
    if doubt.effect is not Effect.BOUNDED or not doubt.metrics:
        return False
    least = [numbers(runs, metric).abs().min() for metric in doubt.metrics]
    return all(doubt.error < _SLIGHT * value for value in least)


def _can_be_retested(doubt: Doubt, result: Result) -> bool:
    few_runs = 0 < len(doubt.runs) <= _FEW * result.n_runs
    return doubt.effect is Effect.POSSIBLE and few_runs and result.refit is not None


def _changes(result: Result, doubts: Iterable[Doubt]) -> bool:
    return any(each.outcome != HOLDS for each in retest(result, doubts))


def retest(result: Result, doubts: Iterable[Doubt]) -> list[Retest]:
    """Return what becomes of each row of a result without the runs that the doubts touch."""
    assert result.refit
    try:
        again = result.refit([run for doubt in doubts for run in doubt.runs])
    except DataError:
        again = None

    def key(row: Mapping[str, Any]) -> str:
        return repr([row.get(label) for label in result.labels])  # as text, NaN equals NaN

    later: dict[str, Mapping[str, Any]] = {}
    for row in again.to_rows() if again else []:
        later.setdefault(key(row), row)
    return [_compare(row, later.get(key(row))) for row in result.to_rows()]


def _compare(before: Mapping[str, Any], after: Mapping[str, Any] | None) -> Retest:
    """An answer holds if its verdict does, and its estimate stays close or inside its interval."""
    if after is None:
        return Retest(None, "is lost")
    old, new = before["estimate"], after["estimate"]
    if before.get("verdict") != after.get("verdict"):
        return Retest(new, "changes its verdict")
    if pd.isna(old) or pd.isna(new) or "low" not in before:
        return Retest(new, HOLDS)
    inside = pd.notna(before["low"]) and before["low"] <= new <= before["high"]
    close = abs(new - old) <= _CLOSE * abs(old) + _NOTHING
    return Retest(new, HOLDS if inside or close else "leaves its interval")
