"""Judging all cells of a comparison together."""

from collections.abc import Mapping, Sequence

import numpy as np

from analysis import wording
from analysis.checks.sides import had_other_loads
from analysis.doubts import Doubt, are_unlike, possible_error
from analysis.errors import DataError
from analysis.estimators.compare import failures
from analysis.estimators.compare.cell import Cell, Compared
from analysis.estimators.compare.goals import Goal
from analysis.estimators.compare.guarding import HELD, judge_guards
from analysis.estimators.compare.rule import (
    INCONCLUSIVE,
    PASSED,
    UNLIKE_NOTE,
    Row,
    Rule,
)
from analysis.estimators.planning import repetitions_to_settle
from analysis.stats.intervals import Confidence
from analysis.stats.shared_variance import with_shared_noise


def judge_cells(
    cells: Sequence[Cell],
    goals: Mapping[str, Goal],
    guarded: Sequence[Row],
    sequential: bool,
    doubts: Sequence[Doubt],
) -> list[Row]:
    """Return the rows of all cells, cell by cell, with the `guarded` ones that have not held."""
    owed = {cell.levels: owed_metrics(cell, list(goals)) for cell in cells}
    rows: dict[tuple[object, ...], list[Row]] = {cell.levels: [] for cell in cells}
    confidence = Confidence(sum(map(len, owed.values())), sequential)
    for metric, goal in goals.items():
        recording = [cell for cell in cells if metric in owed[cell.levels]]
        for compared in _compare_all(recording, metric, sequential, doubts):
            row = Rule(goal, confidence).judge(metric, compared)
            if had_other_loads(doubts) or (row.verdict == PASSED and are_unlike(doubts, metric)):
                row = row.withheld(UNLIKE_NOTE)
            rows[row.cell.levels].append(row)

    # Failures have an error rate of their own, so that their absence costs the metrics nothing.
    # Each of the two can err towards a regression in 2.5% of comparisons at most.
    strictest = min(goal.tolerance for goal in goals.values())
    rule = Rule(Goal("lower", strictest), Confidence(2 * len(cells), sequential))
    for cell in cells:
        of_requests = failures.failed_requests(cell, rule)
        of_runs = failures.failed_runs(cell, owed[cell.levels], rule)
        own = [row for row in (of_requests, of_runs) if row and row.metric not in goals]
        rows[cell.levels] += own
    for row in guarded:
        if row.verdict != HELD:
            rows[row.cell.levels].append(row)

    every = [row for of_cell in rows.values() for row in of_cell]
    unseen = [metric for metric in goals if all(row.metric != metric for row in every)]
    if unseen and all(row.verdict == PASSED for row in every):
        raise DataError(f"no run has usable values of {wording.listing(unseen)}")
    return every


def guard_rows(
    cells: Sequence[Cell], guards: Mapping[str, Goal], sequential: bool, doubts: Sequence[Doubt]
) -> list[Row]:
    """Return a row for each guard in each cell that has it on both sides."""
    compared = {}
    for metric in guards:
        everywhere = _compare_all(cells, metric, sequential, doubts)
        compared[metric] = [each for each in everywhere if each.contrast]
    return judge_guards(guards, compared, sequential)


def owed_metrics(cell: Cell, metrics: Sequence[str]) -> list[str]:
    """Return the metrics that either side records. If failures hid them all, all are owed."""
    recorded = [metric for metric in metrics if any(run.has(metric) for run in cell.runs)]
    hidden = all(run.failed or run.values[failures.LOST] > 0 for run in cell.runs)
    return list(metrics) if hidden and not recorded else recorded


def _compare_all(
    cells: Sequence[Cell], metric: str, sequential: bool, doubts: Sequence[Doubt]
) -> list[Compared]:
    """Return each cell's contrast. Outside a sequence, the cells share what they know of noise."""
    error = possible_error(doubts, metric)
    compared = [cell.compared(metric, sequential, error) for cell in cells]
    if sequential:
        return compared
    on_logs = {
        place: each.contrast
        for place, each in enumerate(compared)
        if each.contrast and each.contrast.log_ratio
    }
    for place, shared in zip(on_logs, with_shared_noise(list(on_logs.values())), strict=True):
        compared[place] = compared[place]._replace(contrast=shared)
    return compared


def settling_repetitions(rows: Sequence[Row], sequential: bool) -> int | None:
    """Return the repetitions in all that would probably settle the verdict, if any can."""
    undecided = [row for row in rows if row.verdict == INCONCLUSIVE]
    if not undecided or any(np.isnan(row.more) for row in undecided):
        return None
    ratios = [row.log_ratio for row in rows if row.log_ratio]
    only_noise = len(ratios) == len(rows) and all(each.df and not each.slack for each in ratios)
    if sequential or not only_noise:
        return int(max(_repetitions_taken(row) + row.more for row in undecided))
    mean, variance, n, df, _ = np.array(ratios).T
    signs, tolerances = np.array(
        [(row.goal.sign, row.goal.tolerance) for row in rows if row.goal]
    ).T
    limits = signs * np.log1p(signs * tolerances)
    return repetitions_to_settle(signs * mean, variance, n, df, limits)


def _repetitions_taken(row: Row) -> int:
    return min(len(row.used.baseline), len(row.used.candidate))
