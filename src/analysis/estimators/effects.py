"""Which terms of an ANOVA have an effect, and how a sentence says that."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.cells import ordered, split
from analysis.design.columns import REPETITION, only
from analysis.estimators.contrasts import contrast_of
from analysis.stats.intervals import ALPHA
from analysis.stats.linear import Term

_LARGE = 0.01  # the share of the variance from which an interaction overshadows its main effects
_DIGITS = 12  # shares that agree to this many places keep the table's order


@dataclass(frozen=True, eq=False)
class Effects:
    """The `terms` of an ANOVA on these `factors`, as its `table` tests them."""

    table: pd.DataFrame
    terms: Mapping[str, Term]
    factors: tuple[str, ...]

    @cached_property
    def p_values(self) -> pd.Series:
        """For each term, the larger of its two p-values."""
        return self.table[["p_value", "p_robust"]].max(axis=1)

    @property
    def shares(self) -> pd.Series:
        """For each term, its share of the variance."""
        return self.table["omega_sq"]

    @cached_property
    def verdicts(self) -> dict[str, str]:
        """For each term, `effect`, `not shown`, `see interaction` or `not tested`."""
        return {name: self._verdict(name) for name in self.terms}

    def _verdict(self, name: str) -> str:
        if any(self._overshadows(other, name) for other in self.terms):
            return "see interaction"
        if self.p_values[name] < ALPHA:
            return "effect"
        # An interaction that stands in for the noise can hide any effect of its factors.
        may_be_hidden = self.factors not in self.terms.values()
        if may_be_hidden or math.isnan(self.p_values[name]):
            return "not tested"
        return "not shown"

    def _overshadows(self, interaction: str, name: str) -> bool:
        if not set(self.terms[name]) < set(self.terms[interaction]):
            return False
        is_large = self.shares[interaction] >= min(_LARGE, self.shares[name])
        return bool(is_large and self.p_values[interaction] < ALPHA)

    @property
    def _has_blocks(self) -> bool:
        return REPETITION in self.terms and REPETITION not in self.factors

    def _found(self) -> list[str]:
        """Return the terms that matter, from the largest down, less the blocks."""
        found = [
            name
            for name, verdict in self.verdicts.items()
            if verdict in ("effect", "see interaction")
        ]
        if self._has_blocks and REPETITION in found:
            found.remove(REPETITION)
        largest = self.shares[found].round(_DIGITS).sort_values(ascending=False, kind="stable")
        return list(largest.index)

    def share(self, name: str) -> str:
        """Return a term's share of the variance in words, with a remark unless it is shown."""
        percent = _percent(self.shares[name])
        return f"{percent}, not shown" if self.verdicts[name] == "not shown" else percent

    def in_words(self, name: str) -> str:
        """Return a term as a sentence calls it."""
        factors = " with ".join(wording.name(factor) for factor in self.terms[name])
        return f"the interaction of {factors}" if len(self.terms[name]) > 1 else factors

    def dependence(self, y: str) -> str:
        """Return the clause that says on what `y` depends, and on whether the first factor does."""
        metric, found = wording.name(y), self._found()
        tested = [factor for factor in self.factors if self.verdicts[factor] != "not tested"]
        if found:
            text = f"The {metric} depends on {self._with_shares(found)}"
        elif tested:
            factors = " or ".join(self.in_words(factor) for factor in tested)
            text = f"The {metric} is not shown to depend on {factors}"
        else:
            return f"The effects on {metric} cannot be tested with these runs"

        first = self.factors[0]
        if self.verdicts[first] == "not tested":
            text += f"; the effect of {self.in_words(first)} cannot be tested"
        elif self.verdicts[first] == "not shown" and found:
            text += f"; no effect of {self.in_words(first)} is shown"
        return text

    def _with_shares(self, names: Sequence[str]) -> str:
        first, *others = names
        parts = [f"{self.in_words(first)} ({_percent(self.shares[first])} of the variance)"]
        parts += [f"{self.in_words(name)} ({_percent(self.shares[name])})" for name in others]
        return wording.listing(parts, most=5)

    def agreement(self) -> str:
        """Return the sentence on whether the repetitions agree, or nothing if that is untested."""
        if not self._has_blocks or self.verdicts[REPETITION] == "not tested":
            return ""
        differ = "are not shown to differ"
        if self.verdicts[REPETITION] == "effect":
            differ = "differ by more than chance"
        return f"The repetitions {differ} ({_percent(self.shares[REPETITION])} of the variance)."


def _percent(share: float) -> str:
    if share >= 0.01:
        return f"{share:.0%}"
    if share >= 0.001:
        return f"{share:.1%}"
    return "under 0.1%"


def widest_ratio(runs: pd.DataFrame, y: str, factor: str, others: Sequence[str]) -> str:
    """Return the sentence on which way a factor's levels differ and how far, as no p-value says.

    It compares the two levels that lie furthest apart anywhere, at each combination of the
    `others`. It is empty where no ratio can be taken.
    """
    if runs[y].min() <= 0 or not np.ptp(runs[y]):
        return ""
    narrow = only(runs, [y, factor, *others, REPETITION])
    cells = [(at, rows) for at, rows in split(narrow, others) if rows[factor].nunique() > 1]
    if not cells:
        return ""
    log_means = [np.log(rows[y]).groupby(rows[factor]).mean() for _, rows in cells]
    furthest_apart = max(log_means, key=np.ptp).sort_values().index[[0, -1]]
    earlier, later = ordered(runs[runs[factor].isin(furthest_apart)], factor)

    ratios = []
    for at, rows in cells:
        bottom, top = rows[rows[factor] == earlier], rows[rows[factor] == later]
        if len(bottom) and len(top):
            ratio = contrast_of(bottom, top, y).ratio()
            place = f" at {wording.condition(at)}" if at else ""
            ratios.append((ratio.floats()[0], wording.interval(*ratio) + place))
    rising = [text for _, text in sorted(ratios, key=lambda each: each[0])]

    name = f"{wording.condition({factor: later})} ÷ {wording.condition({factor: earlier})}"
    if runs[factor].nunique() > 2:
        name = f"The widest ratio, {name},"
    if len(rising) == 1:
        return f"{name} is {rising[0]}."
    return f"{name} runs from {rising[0]} to {rising[-1]}."
