"""Failed requests and failed runs, which a comparison judges whatever its metric.

A cell gets a row only where the candidate has failures to answer for.
"""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.stats.cells import Cell
from analysis.stats.flags import numbers
from analysis.stats.interval import ALPHA
from analysis.stats.losses import INCONCLUSIVE, PASSED, REGRESSION, Row, Rule, by_difference
from analysis.stats.planning import MOST_REPETITIONS

COUNT, REQUESTS, RUNS = "requests_failed", "failed_request_share", "failed_run_share"
STRAY = 0.001  # the share of requests that may fail unjudged
_ALL_FAILED = 3  # this many runs, if they are all that the candidate has, are a regression
_BLAME = 0.95  # the share of the failed runs that a broken candidate is taken to have


def request_columns(runs: pd.DataFrame) -> dict[str, np.ndarray]:
    """Each run's failed requests, and their share. A run that records none has none."""
    lost = numbers(runs, COUNT).fillna(0)
    served = numbers(runs, "requests_per_s") * numbers(runs, "duration_s")
    share = (lost / (lost + numbers(runs, "requests_ok").fillna(served))).where(lost > 0, 0)
    return {"lost": lost.to_numpy(), "share": share.to_numpy()}


def failed_requests(cell: Cell, rule: Rule) -> Row | None:
    """The rise in the share of requests that fail, or in their number if the share is unknown."""
    cell = cell.used("lost")
    if not (len(cell.old) and cell.columns["lost"][cell.new].any()):
        return None
    counts = {"n_baseline": len(cell.old), "n_candidate": len(cell.new)}
    if np.isnan(cell.both("share")).any():
        return by_difference(cell.values("lost"), rule) | counts | {"metric": COUNT}
    shares = cell.values("share")
    if shares.new.mean() <= STRAY:
        return None
    row = by_difference(shares, rule._replace(allowance=STRAY)) | counts | {"metric": REQUESTS}
    if row["verdict"] == PASSED and shares.new.min() == 1:  # no worse, but nothing was measured
        row |= {"verdict": INCONCLUSIVE, "more": math.nan, "note": "every request failed"}
    return row


def failed_runs(cell: Cell, metrics: Sequence[str], rule: Rule) -> Row | None:
    """A candidate cannot pass with a run that failed or has no value, which may be its worst."""
    failed, block = cell.columns["failed"], cell.columns["block"]
    lost = failed.copy()
    for y in metrics:
        if len(cell.having(y).new):  # or else the metric's own row says so
            lost |= ~np.isfinite(cell.columns[y])
    own = lost[cell.new]
    if rule.sequential:
        own &= np.isin(block[cell.new], block[cell.old[~lost[cell.old]]])
    if not own.any():
        return None
    runs = len(cell.old), len(cell.new)
    more = _runs_to_blame(int(failed[cell.old].sum()), int(failed[cell.new].sum()), *runs, rule)
    old, new = (lost[side].mean() if len(side) else math.nan for side in (cell.old, cell.new))
    how = "failed" if failed[cell.new].sum() == lost[cell.new].sum() else "failed or have no value"
    return {
        "metric": RUNS, "baseline": old, "candidate": new, "more": more,
        "verdict": INCONCLUSIVE if more else REGRESSION, "n_baseline": runs[0],
        "n_candidate": runs[1], "note": f"{lost[cell.new].sum():,} of {runs[1]:,} runs {how}",
    }  # fmt: skip


def _runs_to_blame(old: int, new: int, n_old: int, n_new: int, rule: Rule) -> float:
    """The further runs until the candidate is shown to fail more often: 0 if it is, NaN if never.

    Wald's sequential test of whose the failed runs are, so it holds at every look.
    """
    if not n_old:
        return math.nan
    if new == n_new and not old:
        return max(_ALL_FAILED - n_new, 0)
    fair = n_new / (n_old + n_new)
    evidence = new * math.log(_BLAME / fair) + old * math.log((1 - _BLAME) / (1 - fair))
    if new < 2 or evidence <= 0 or fair >= _BLAME:
        return math.nan
    short = math.log(2 * rule.tests / ALPHA) / evidence - 1
    return min(max(math.ceil(short * n_new), 0), MOST_REPETITIONS)
