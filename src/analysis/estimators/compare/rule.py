"""The rule that turns a contrast into a row with a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from analysis.estimators.compare.cell import Cell, Compared
from analysis.estimators.compare.goals import Goal
from analysis.estimators.planning import MOST_REPETITIONS
from analysis.stats.contrast import Contrast
from analysis.stats.intervals import Confidence, Interval, Mean

REGRESSION, PASSED, INCONCLUSIVE = "regression", "no regression", "inconclusive"
WORST_FIRST = (REGRESSION, INCONCLUSIVE, PASSED)
LEAST_PAIRS = 3
UNLIKE_NOTE = "see the warning"  # of a row whose pass a doubt forbids


@dataclass(frozen=True, kw_only=True)
class Row:
    """One metric in one cell. `Comparison` describes the fields, which are its table's columns."""

    cell: Cell
    used: Cell
    metric: str
    baseline: float = math.nan
    candidate: float = math.nan
    ratio: float = math.nan
    low: float = math.nan
    high: float = math.nan
    verdict: str = INCONCLUSIVE
    more: float = math.nan
    difference: float = math.nan
    difference_low: float = math.nan
    difference_high: float = math.nan
    note: str = ""
    goal: Goal | None = None  # failures have none of their own
    log_ratio: Mean | None = None  # if it was judged on that scale
    allowance: float = 0  # what it may lose besides its tolerance, in its own unit
    is_suspect: bool = False  # its loss exceeds the tolerance by over a standard error

    def withheld(self, note: str) -> "Row":
        """Return the row without its pass, which no further run could earn."""
        return replace(self, verdict=INCONCLUSIVE, more=math.nan, note=note)


class Rule(NamedTuple):
    """A loss matters beyond the goal's tolerance, plus `allowance` in its own units."""

    goal: Goal
    confidence: Confidence
    allowance: float = 0

    @property
    def sign(self) -> int:
        """1 where higher is worse, and -1 where lower is."""
        return self.goal.sign

    @property
    def log_limit(self) -> float:
        """The log ratio at which a loss begins to matter."""
        return math.log1p(self.sign * self.goal.tolerance)

    @property
    def to_pass(self) -> Confidence:
        """The confidence of the bound that rules out a loss.

        A pass needs every row's, so a sequence need not widen them for their number (Berger's
        intersection-union test). One row is enough for a regression, so its bounds are widened.
        """
        return self.confidence._replace(tests=1) if self.confidence.sequential else self.confidence

    def judge(self, metric: str, compared: Compared) -> Row:
        """Return the row of a cell: by its ratio, or by its difference if that cannot serve."""
        row = Row(cell=compared.cell, used=compared.used, metric=metric, goal=self.goal)
        found = compared.contrast
        if found is None:
            return self._lacking(row)
        if found.log_ratio is None or self.allowance:
            return self.by_difference(row, found)
        ratio, low, high = self._bounded(found.ratio)
        row = replace(
            row,
            baseline=math.exp(np.log(found.first).mean()),
            candidate=math.exp(np.log(found.second).mean()),
            ratio=ratio,
            low=low,
            high=high,
            log_ratio=found.log_ratio,
        )
        return self._with_verdict(row, found.log_ratio, self.log_limit)

    def by_difference(self, row: Row, found: Contrast) -> Row:
        """Return the row with plain means, their difference, and a verdict on that."""
        old, new = float(found.first.mean()), float(found.second.mean())
        difference, low, high = self._bounded(found.difference)
        row = replace(
            row,
            baseline=old,
            candidate=new,
            difference=difference,
            difference_low=low,
            difference_high=high,
            allowance=self.allowance,
        )
        if old == 0 and new >= 0:
            row = replace(row, ratio=math.inf if new else 1.0)
        elif old > 0 and new >= 0:
            ratio, low, high = self._bounded(found.ratio)
            row = replace(row, ratio=ratio, low=low, high=high)

        served_nothing = self.sign < 0 and not found.second.any() and found.first.min() > 0
        if served_nothing and found.gap.n > (2 if self.confidence.sequential else 1):
            return replace(row, verdict=REGRESSION, more=0)  # however noisy the baseline is
        excess = found.excess(1 + self.sign * math.copysign(self.goal.tolerance, old))
        return self._with_verdict(row, excess, self.sign * self.allowance)

    def _bounded(self, interval: Callable[[Confidence], Interval]) -> tuple[float, float, float]:
        """Return an estimate, with the bound that may pass it and the one that may convict it."""
        estimate, low, high = interval(self.confidence).floats()
        if self.to_pass == self.confidence:
            return estimate, low, high
        _, low_to_pass, high_to_pass = interval(self.to_pass).floats()
        return (estimate, low, high_to_pass) if self.sign > 0 else (estimate, low_to_pass, high)

    def _with_verdict(self, row: Row, found: Mean, limit: float) -> Row:
        """Return the row with whether the mean is shown to lie beyond `limit`, or within it."""
        beyond = self.sign * (found.mean - limit)
        confidence = self.confidence if beyond > 0 else self.to_pass
        margin = found.margin(confidence)
        if beyond > margin:
            return replace(row, verdict=REGRESSION, more=0)
        if beyond <= -margin:
            return replace(row, verdict=PASSED, more=0)
        note = "too few runs" if math.isnan(margin) else ""
        more = _further_runs(found, abs(beyond) - found.slack, confidence)
        return replace(row, more=more, note=note, is_suspect=beyond > found.se + found.slack)

    def _lacking(self, row: Row) -> Row:
        """Return the row of a cell that cannot pass, as a side has no value.

        A sequence gets a few pairs in which to find one.
        """
        recorded = row.cell.having(row.metric)
        lacking = [side for side in ("baseline", "candidate") if not getattr(recorded, side)]
        note = f"no value in the {' or the '.join(lacking)}" if lacking else "no complete pair"
        taken = max(len(row.cell.baseline), len(row.cell.candidate))
        if self.confidence.sequential and taken < LEAST_PAIRS:
            nothing = Mean(math.nan, math.nan, n=0, df=0)
            return replace(row, more=_further_runs(nothing, math.nan, self.to_pass), note=note)
        return replace(row, note=note)


def _further_runs(found: Mean, margin: float, confidence: Confidence) -> int:
    """Return how many more values would give this `margin`, if the spread stays as it is.

    With no spread to go by, it is those that give a first bound. It stops at 1,000.
    """
    more = np.arange(1, MOST_REPETITIONS + 1)
    n = found.n + more
    df_of_each = found.df / (found.n - 1) if found.n > 1 else 1
    df = (n - 1) * df_of_each
    if math.isnan(found.variance) or math.isnan(margin):
        enough = np.isfinite(confidence.errors(df)) & (n >= LEAST_PAIRS)
    else:
        enough = confidence.margin(np.sqrt(found.variance / n), df) <= margin
    return int(more[enough][0]) if enough.any() else MOST_REPETITIONS
