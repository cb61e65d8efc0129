"""The candidate's loss in one metric, cell by cell, against a tolerance."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.stats.cells import Cell, Mean, Values, spread
from analysis.stats.margins import critical, further
from analysis.stats.ratios import fieller
from analysis.stats.shared_variance import independent_df, warily_moderated

Row = dict[str, Any]
REGRESSION, PASSED, INCONCLUSIVE = "regression", "no regression", "inconclusive"


class Rule(NamedTuple):
    """A loss matters beyond `tolerance` times the baseline, plus `allowance` in its own units."""

    sign: int  # 1 where higher is worse, and -1 where lower is
    tolerance: float
    tests: int  # how many bounds hold together
    sequential: bool
    allowance: float = 0

    def errors(self, df: float) -> float:
        """The standard errors in a margin."""
        return float(critical(df, self.tests, self.sequential))

    def margin(self, found: Mean) -> float:
        """Half the width of the bounds, or NaN."""
        return self.errors(found.df) * math.sqrt(found.variance / (found.n or math.nan))

    def verdict(self, found: Mean, limit: float) -> Row:
        """Whether the mean is shown to lie beyond `limit`, or within it."""
        gap, margin = self.sign * (found.mean - limit), self.margin(found)
        if gap > margin or gap <= -margin:
            return {"verdict": REGRESSION if gap > margin else PASSED, "more": 0}
        more = further(gap, *found[1:], self.tests, self.sequential)
        note = "too few runs" if math.isnan(margin) else ""
        return {"verdict": INCONCLUSIVE, "more": more, "note": note}


def judge_metric(cells: Sequence[Cell], y: str, rule: Rule) -> list[tuple[Row, Mean | None]]:
    """Each cell's row, with its mean log ratio if it is judged on that scale."""
    used = [cell.used(y) for cell in cells]
    logs = {
        at: cell.values(y, log=True)
        for at, cell in enumerate(used)
        if len(cell.old) and len(cell.new) and cell.both(y).min() > 0
    }
    means = [values.less() for values in logs.values()]
    ratios = dict(zip(logs, means if rule.sequential else shared(list(logs.values())), strict=True))
    judged = []
    for at, cell in enumerate(used):
        if at in logs:
            row = _by_ratio(logs[at], ratios[at], rule)
        elif len(cell.old) and len(cell.new):
            row = by_difference(cell.values(y), rule)
        else:
            row = _lacking(cells[at], y, rule)
        counts = {"n_baseline": len(cell.old), "n_candidate": len(cell.new)}
        judged.append((row | counts, ratios.get(at)))
    return judged


def shared(logs: Sequence[Values]) -> list[Mean]:
    """The cells' mean log ratios, once they have lent each other what they know of the noise."""
    if not logs:
        return []
    mean, variance, n, own_df = np.array([values.less() for values in logs]).T
    variance, df = warily_moderated(variance, own_df)
    paired = [pd.Series(v.new - v.old, v.blocks) for v in logs if v.blocks is not None]
    if paired:
        table = pd.concat(paired, axis=1)
        most = independent_df(table[table.notna().mean(axis=1) > 0.5])
        df = np.minimum(df, np.maximum(most, own_df))
    return [Mean(*fields) for fields in zip(mean, variance, n, df, strict=True)]


def _by_ratio(logs: Values, found: Mean, rule: Rule) -> Row:
    margin = rule.margin(found)
    names = "baseline", "candidate", "ratio", "low", "high"
    values = logs.old.mean(), logs.new.mean(), found.mean, found.mean - margin, found.mean + margin
    with np.errstate(over="ignore"):
        row = dict(zip(names, np.exp(values), strict=True))
    return row | rule.verdict(found, math.log1p(rule.sign * rule.tolerance))


def by_difference(values: Values, rule: Rule) -> Row:
    """For values with a 0 among them, which has no log: plain means, and Fieller's bounds."""
    old, new, change = float(values.old.mean()), float(values.new.mean()), values.less()
    margin = rule.margin(change)
    row: Row = {"baseline": old, "candidate": new, "difference": change.mean}
    row |= {"difference_low": change.mean - margin, "difference_high": change.mean + margin}
    if old >= 0 and new >= 0:
        row["ratio"] = new / old if old else math.inf if new else 1.0
        of_old, of_new = (spread(side) / len(side) for side in values[:2])
        together = (of_old + of_new - change.variance / change.n) / 2
        if bounds := fieller(new, old, of_new, of_old, change.df, together, rule.errors(change.df)):
            row |= {"low": max(bounds[0], 0), "high": bounds[1]}
    excess = values.less(1 + rule.sign * math.copysign(rule.tolerance, old))
    row |= rule.verdict(excess, rule.sign * rule.allowance)
    nothing = rule.sign < 0 and not values.new.any() and values.old.min() > 0
    if nothing and change.n > 1 + rule.sequential:  # as a rate of 0, however noisy the baseline
        row |= {"verdict": REGRESSION, "more": 0, "note": ""}
    return row


def _lacking(cell: Cell, y: str, rule: Rule) -> Row:
    """A cell in which a side has no value cannot pass. A sequence gets a few pairs to find one."""
    has = cell.having(y)
    sides = [name for name, at in (("baseline", has.old), ("candidate", has.new)) if not len(at)]
    note = f"no value in the {' or the '.join(sides)}" if sides else "no complete pair"
    young = rule.sequential and max(len(cell.old), len(cell.new)) < 3
    more = further(math.nan, math.nan, 0, 0, rule.tests, True) if young else math.nan
    return {"verdict": INCONCLUSIVE, "more": more, "note": note}
