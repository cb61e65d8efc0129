"""Failed requests and failed runs, which a comparison judges whatever its metric.

A cell gets a row only where the candidate has failures to answer for.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.checks.sides import failed_shares
from analysis.design.columns import numbers
from analysis.estimators.compare.cell import Cell, Run
from analysis.estimators.compare.rule import INCONCLUSIVE, PASSED, REGRESSION, Row, Rule
from analysis.estimators.planning import MOST_REPETITIONS
from analysis.stats.intervals import ALPHA

COUNT, REQUESTS, RUNS = "requests_failed", "failed_request_share", "failed_run_share"
LOST = "failed requests, or 0 if unknown"  # a key of a run's values
STRAY = 0.001  # the share of requests that may fail unjudged
_ALL_FAILED = 3  # this many runs, if they are all that the candidate has, are a regression
_BLAME = 0.95  # the share of the failed runs that a broken candidate is taken to have


def request_failures(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's failed requests, and their share. A run that records none has none."""
    shares = failed_shares(runs)
    lost = numbers(runs, COUNT).fillna(shares).fillna(0)  # with no count, only whether any failed
    return pd.DataFrame({LOST: lost, REQUESTS: shares.where(lost > 0, 0)})


def failed_requests(cell: Cell, rule: Rule) -> Row | None:
    """Return the row of the share of requests that fail, or of their number if that is unknown."""
    sequential = rule.confidence.sequential
    if not any(run.values[LOST] for run in cell.candidate):
        return None
    _, used, counts = cell.compared(LOST, sequential)
    if counts is None or not counts.second.any():
        return None
    if not all(run.has(REQUESTS) for run in used.runs):
        return rule.by_difference(Row(cell=cell, used=used, metric=COUNT), counts)
    _, used, shares = cell.compared(REQUESTS, sequential)
    if shares is None:
        return None
    lenient = rule._replace(allowance=STRAY)
    row = lenient.by_difference(Row(cell=cell, used=used, metric=REQUESTS), shares)
    if sequential and row.verdict != REGRESSION:
        # However few requests fail, it is the candidate's fault if they keep failing only there.
        failing = used.where(lambda run: run.values[LOST] > 0)
        more = _runs_to_blame(used, failing, rule)
        keeps_failing = 2 * len(failing.candidate) > len(used.candidate)
        if keeps_failing and not math.isnan(more):
            verdict = INCONCLUSIVE if more else REGRESSION
            return replace(row, verdict=verdict, more=more, note="", is_suspect=True)
    if shares.second.mean() <= STRAY:
        return None
    if row.verdict == PASSED and shares.second.min() == 1:  # no worse, but nothing was measured
        return row.withheld("every request failed")
    return row


def failed_runs(cell: Cell, metrics: Sequence[str], rule: Rule) -> Row | None:
    """Return the row of the candidate's runs that failed or have no value.

    Such a run may have been its worst, so the cell cannot pass.
    """
    # Where the candidate has no value at all, the metric's own row says so.
    owed = [metric for metric in metrics if cell.having(metric).candidate]

    def is_lost(run: Run) -> bool:
        return run.failed or not all(run.has(metric) for metric in owed)

    lost, failed = cell.where(is_lost), cell.where(lambda run: run.failed)
    answerable = lost.candidate
    if rule.confidence.sequential:  # a pair in which the baseline broke too is nobody's fault
        working = {run.repetition for run in cell.baseline if not is_lost(run)}
        answerable = [run for run in answerable if run.repetition in working]
    if not answerable:
        return None
    more = _runs_to_blame(cell, failed, rule)
    how = "failed" if len(failed.candidate) == len(lost.candidate) else "failed or have no value"
    return Row(
        cell=cell,
        used=cell,
        metric=RUNS,
        baseline=len(lost.baseline) / len(cell.baseline) if cell.baseline else np.nan,
        candidate=len(lost.candidate) / len(cell.candidate),
        verdict=REGRESSION if more == 0 else INCONCLUSIVE,
        more=more,
        is_suspect=more > 0,
        note=f"{len(lost.candidate):,} of the candidate's {len(cell.candidate):,} runs {how}",
    )


def _runs_to_blame(cell: Cell, failed: Cell, rule: Rule) -> float:
    """Return the further runs that would show the candidate to fail more often, or NaN if none.

    It is Wald's sequential test of whose the failed runs are, so it holds at every look.
    """
    if not cell.baseline:
        return math.nan
    old, new, taken = len(failed.baseline), len(failed.candidate), len(cell.candidate)
    if new == taken and not old:
        return max(_ALL_FAILED - taken, 0)
    fair = taken / len(cell.runs)
    evidence = new * math.log(_BLAME / fair) + old * math.log((1 - _BLAME) / (1 - fair))
    if new < 2 or evidence <= 0 or fair >= _BLAME:
        return math.nan
    needed = math.log(2 * rule.confidence.tests / ALPHA)
    further = math.ceil((needed / evidence - 1) * taken)
    return min(max(further, 0), MOST_REPETITIONS)
