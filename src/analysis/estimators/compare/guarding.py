"""Judging the guards: the metrics in which a clear loss counts, and mere noise does not."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean

from analysis.estimators.compare import failures
from analysis.estimators.compare.cell import SERVED, Compared
from analysis.estimators.compare.goals import Goal
from analysis.estimators.compare.rule import INCONCLUSIVE, REGRESSION, Row, Rule
from analysis.stats.intervals import Confidence
from analysis.vocabulary import whole_metric

HELD = "no clear loss"
# What a guard may lose besides its tolerance, since a share of next to nothing is no loss.
_TRIFLES = {"failed_percent": 100 * failures.STRAY, "reply_mean_bytes": 32}
_TRIFLES_OF_A_RUN = {"memory_growth_b_per_request": 256 * 1024, "fds_growth_per_request": 2}


def judge_guards(
    guards: Mapping[str, Goal], compared: Mapping[str, Sequence[Compared]], sequential: bool
) -> list[Row]:
    """Return a row for each guard and cell. It is a regression, or else it has `HELD`.

    In a sequence a guard that looks lost stays inconclusive, or the first pass of the other metrics
    would end the sequence before it could be shown. The guards have an error rate of their own.
    """
    confidence = Confidence(2 * sum(map(len, compared.values())), sequential)
    rows = []
    for metric, goal in guards.items():
        for each in compared[metric]:
            rule = Rule(_directed(goal, each), confidence, _allowance(metric, each))
            row = rule.judge(metric, each)
            is_open = sequential and row.verdict == INCONCLUSIVE and row.is_suspect
            if row.verdict != REGRESSION and not is_open:
                row = replace(row, verdict=HELD, more=0, note="")
            rows.append(row)
    return rows


def _directed(goal: Goal, compared: Compared) -> Goal:
    """Return the goal. If its metric must stay as it is, the way that it moved is the worse one."""
    if goal.better:
        return goal
    assert compared.contrast
    has_fallen = compared.contrast.gap.mean < 0
    if has_fallen:
        return Goal("higher", goal.tolerance / (1 + goal.tolerance))
    return Goal("lower", goal.tolerance)


def _allowance(metric: str, compared: Compared) -> float:
    """Return what a guard may lose besides its tolerance.

    A heap that grows alike on both sides is no loss of the one that served fewer requests.
    """
    if metric not in _TRIFLES_OF_A_RUN:
        return _TRIFLES.get(whole_metric(metric), 0)
    assert compared.contrast
    old, new = (
        fmean(run.values[SERVED] for run in side)
        for side in (compared.used.baseline, compared.used.candidate)
    )
    if not (old > 0 and new > 0):
        return 0
    usual = max(float(compared.contrast.first.mean()), 0)
    return (_TRIFLES_OF_A_RUN[metric] + usual * max(old - new, 0)) / new
