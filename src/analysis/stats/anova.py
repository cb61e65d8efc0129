"""Which factors move a metric, by how much, and whether the repetitions agree."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.stats.oneway import anova_oneway

from analysis import wording
from analysis.errors import DataError
from analysis.stats.factors import cell_numbers
from analysis.stats.flags import browsed
from analysis.stats.linear import Design, Term, term_table
from analysis.stats.ratios import pairwise_ratios
from analysis.stats.residuals import residual_checks
from analysis.stats.result import ALPHA, Result
from analysis.stats.sample import Sample, take_sample

MAX_FACTORS = 6
MAX_CELLS = 1000
_BLOCK = "repetition"
_LARGE = 0.01  # the share of the variance from which an interaction overshadows its main effects


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Anova(Result):
    """An analysis of variance.

    `table` has a row per term (`a`, `a:b`, `repetition`, `Residual`), `checks` a row per
    assumption, and `runs` the runs used with their `fitted` values and `residual`s.
    """

    y: str
    log: bool
    factors: tuple[str, ...]
    table: pd.DataFrame
    checks: pd.DataFrame
    runs: pd.DataFrame
    terms: dict[str, Term]

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """Ratios between the first factor's levels, at each combination of the other factors."""
        return pairwise_ratios(self.runs, self.y, self.factors[0], self.factors[1:])

    @property
    def verdicts(self) -> pd.Series:
        """Per term: `effect`, `not shown`, `see interaction` or `not tested`."""
        p = self._cautious_p()
        shares = self.table["omega_sq"]

        def verdict(name: str) -> str:
            if any(
                set(self.terms[name]) < set(term)
                and p[other] < ALPHA
                and shares[other] >= min(_LARGE, shares[name])
                for other, term in self.terms.items()
            ):
                return "see interaction"
            # An interaction that stands in for the noise can hide any effect of its factors.
            masked = self.factors not in self.terms.values() and not p[name] < ALPHA
            if math.isnan(p[name]) or masked:
                return "not tested"
            return "effect" if p[name] < ALPHA else "not shown"

        return pd.Series({name: verdict(name) for name in self.terms})

    def _cautious_p(self) -> pd.Series:
        return self.table[["p_value", "p_robust"]].max(axis=1)

    @property
    def sentence(self) -> str:
        metric = ("log " if self.log else "") + wording.name(self.y)
        verdicts = self.verdicts
        order = sorted(self.terms, key=lambda name: (name == _BLOCK, -len(self.terms[name])))
        parts = [self._about(name, verdicts[name]) for name in order]
        runs = wording.count(self.n_runs, f"{self.origin} run")
        return " ".join([f"ANOVA of {metric} over {runs}.", *filter(None, parts)])

    def _about(self, name: str, verdict: str) -> str:
        first, *others = (wording.name(factor) for factor in self.terms[name])
        if verdict == "not tested":
            return f"The term {name} cannot be tested with these runs."
        p, share = self._cautious_p()[name], self.table.loc[name, "omega_sq"]
        classical, robust = map(wording.p_value, self.table.loc[name, ["p_value", "p_robust"]])
        also = "" if robust in (classical, wording.p_value(math.nan)) else f", robust {robust}"
        evidence = f"({100 * share:.1f}% of the variance, {classical}{also})"
        if name == _BLOCK:
            if verdict == "effect":
                cause = "each has its own users" if browsed(self.runs).any() else "a machine drifts"
                return f"The repetitions differ {evidence}, as they do when {cause}."
            return f"The repetitions are not shown to differ {evidence}."
        if others:
            depends = "is not shown to depend" if p >= ALPHA else "depends"
            return f"The effect of {first} {depends} on {wording.listing(others)} {evidence}."
        if verdict == "see interaction":
            return (
                f"The main effect of {first} {evidence} only averages over that; read the ratios."
            )
        if verdict == "effect":
            return f"There is an effect of {first} {evidence}."
        return f"No effect of {first} is shown {evidence}{self._still_allowed(name)}."

    def _still_allowed(self, factor: str) -> str:
        others = [name for name in self.factors if name != factor]
        ratios = pairwise_ratios(self.runs, self.y, factor, others)
        if ratios["low"].isna().all():
            return ", which does not show that there is none"
        widest = max(ratios["high"].max(), 1 / ratios["low"].min())
        return f", but the data still allow its levels to differ by a factor of {widest:.3g}"

    def to_row(self) -> dict[str, Any]:
        """One row, with `p_value` and `omega_sq` for each term."""
        cells = self.table.loc[list(self.terms), ["p_value", "omega_sq"]].stack()
        return {f"{term} {key}": value for (term, key), value in cells.items()} | super().to_row()


def anova(runs: pd.DataFrame, y: str, factors: Sequence[str], *, log: bool = False) -> Anova:
    """Type II ANOVA of `y`, or of its log, on the factors and all their interactions.

    A `repetition` column enters as a block and gets a row of its own.
    """
    named = list(dict.fromkeys([factors] if isinstance(factors, str) else factors))
    factors = [factor for factor in named if factor != _BLOCK] or named
    if not 0 < len(factors) <= MAX_FACTORS:
        raise DataError(f"an ANOVA takes 1 to {MAX_FACTORS} factors, not {len(factors)}")
    sample = take_sample(runs, y, factors, positive=[y] if log else [])
    rows = sample.rows
    values = np.log(rows[y].to_numpy()) if log else rows[y].to_numpy()
    design = _design(sample, factors)
    table, residuals = term_table(design, values)
    cells = cell_numbers(rows, factors)
    if len(design.columns) == 1:
        table.loc[factors[0], "p_robust"] = _welch(values, cells)
    checks = residual_checks(residuals, cells)
    sample.warnings += _doubts(table, checks, y)
    return Anova(
        y=y, log=log, factors=tuple(factors), table=table, checks=checks,
        runs=rows.assign(fitted=values - residuals, residual=residuals),
        terms={":".join(term): term for term in design.columns}, **sample.shared_fields(),
    )  # fmt: skip


def _design(sample: Sample, factors: Sequence[str]) -> Design:
    rows = sample.rows
    sizes = rows[list(factors)].nunique()
    if sizes.min() < 2:
        raise DataError(f"{sizes.idxmin()} has one value in these runs, so it is no factor here")
    possible, present = math.prod(map(int, sizes)), len(rows.drop_duplicates(factors))
    if possible > MAX_CELLS:
        raise DataError(
            f"{wording.listing(factors)} make {possible:,} cells, and the limit is {MAX_CELLS:,}; "
            "factors are taken as categories, so leave out any that is continuous"
        )
    order = len(factors)
    if present == len(rows) and order > 1:
        order -= 1
        sample.warnings.append(
            f"With one run per cell, the interaction of {wording.listing(factors)} stands in for "
            "the noise. If the curves cross, it hides real effects; measure three repetitions."
        )
    terms = [t for size in range(1, order + 1) for t in itertools.combinations(factors, size)]
    plain = Design(rows, terms)
    blocks = rows[_BLOCK].nunique(dropna=False) if _BLOCK in rows and _BLOCK not in factors else 1
    if blocks == 1:
        return plain
    if blocks <= min(plain.residual_df, MAX_CELLS):
        blocked = Design(rows, [*terms, (_BLOCK,)])
        if plain.residual_df - blocked.residual_df == blocks - 1:
            return blocked
    sample.warnings.append(
        f"The {blocks:,} repetitions are not taken as blocks: a block must pass over the "
        f"conditions, and there may be {MAX_CELLS:,}. Drift of the machine is not allowed for."
    )
    return plain


def _welch(values: np.ndarray, groups: np.ndarray) -> float:
    centred = values - values[0]
    if not (pd.Series(centred).groupby(groups).var() > 0).all():
        return math.nan
    return float(anova_oneway(centred, groups, use_var="unequal").pvalue)


def _doubts(table: pd.DataFrame, checks: pd.DataFrame, y: str) -> list[str]:
    if table.loc["Residual", "df"] == 0:
        return ["One run per cell leaves nothing to test against; measure three repetitions."]
    if table.loc["Residual", "sum_sq"] == 0:
        return [f"{y} does not scatter at all within a condition, so there is no noise to test."]
    doubts = [
        f"The assumption of {name} fails ({check.observed}, {wording.p_value(check.p_value)}); "
        f"{check.next_step}."
        for name, check in checks[checks["verdict"] == "fails"].iterrows()
        if name != "independent runs"  # every result is checked for that
    ]
    if table.loc[table["p_value"].notna(), "p_robust"].isna().any():
        doubts.append("p_robust needs two differing runs in every cell; repeat the lone ones.")
    return doubts
