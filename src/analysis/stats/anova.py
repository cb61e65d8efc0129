"""Which factors move a metric, by how much, and whether the repetitions agree."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from analysis import wording
from analysis.errors import DataError
from analysis.stats.factors import cell_numbers, ordered, split
from analysis.stats.interval import ALPHA
from analysis.stats.linear import Design, Term, term_table
from analysis.stats.ratios import pairwise_ratios, ratio_of
from analysis.stats.residuals import residual_checks
from analysis.stats.result import Result, for_formula, formula_names, least_squares
from analysis.stats.sample import Sample, take_sample

if TYPE_CHECKING:
    from matplotlib.axes import Axes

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
    terms: dict[str, Term]

    @property
    def design(self) -> pd.DataFrame:
        """The runs for `formula`, with their `order`. A column with an odd name is renamed."""
        return for_formula(self.runs.assign(order=self.runs.get("order", range(self.n_runs))))

    @property
    def formula(self) -> str:
        """The model as statsmodels spells it."""
        names = formula_names(self.runs)
        terms = (":".join(f"C({names[factor]})" for factor in term) for term in self.terms.values())
        return f"{f'np.log({names[self.y]})' if self.log else names[self.y]} ~ {' + '.join(terms)}"

    @property
    def model(self) -> Any:
        """The same model, as statsmodels fits it."""
        return least_squares(self.formula, self.runs)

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
        metric, verdicts, shares = wording.name(self.y), self.verdicts, self.table["omega_sq"]
        names = {n: " with ".join(map(wording.name, term)) for n, term in self.terms.items()}
        names |= {n: f"the interaction of {names[n]}" for n, t in self.terms.items() if t[1:]}
        real = (self._cautious_p() < ALPHA) | (verdicts == "see interaction")
        first, block = self.factors[0], None if _BLOCK in self.factors else _BLOCK
        largest = shares[real].round(12).sort_values(ascending=False, kind="stable")
        found = [n for n in largest.index if n != block]
        parts = [
            f"{names[n]} ({_share(shares[n])}{' of the variance' * (n == found[0])})" for n in found
        ]
        tested = [names[factor] for factor in self.factors if verdicts[factor] != "not tested"]
        if found:
            text = f"The {metric} depends on {wording.listing(parts, most=5)}"
        elif tested:
            text = f"The {metric} is not shown to depend on {' or '.join(tested)}"
        else:
            text = f"The effects on {metric} cannot be tested with these runs"
        if verdicts[first] == "not shown":
            text += f"; no effect of {names[first]} is shown" * bool(found) + self._still_allowed()
        elif verdicts[first] == "not tested" and (found or tested):
            text += f"; the effect of {names[first]} cannot be tested"
        blocks = {"effect": "differ by more than chance", "not shown": "are not shown to differ"}
        agree = blocks.get(verdicts.get(block))
        agree = agree and f"The repetitions {agree} ({_share(shares[_BLOCK])} of the variance)."
        return " ".join(filter(None, [f"{text}.", self._how_much(), agree]))

    def _how_much(self) -> str:
        """Which way the first factor's levels differ, and how far, which no p-value says."""
        runs, y, (first, *others) = self.runs, self.y, self.factors
        cells = [(at, rows) for at, rows in split(runs, others) if rows[first].nunique() > 1]
        if runs[y].min() <= 0 or not np.ptp(runs[y]) or not cells:
            return ""
        means = (np.log(rows[y]).groupby(rows[first]).mean() for _, rows in cells)
        ends = max(means, key=np.ptp).sort_values().index[[0, -1]]
        pair = ordered(runs[runs[first].isin(ends)], first)[::-1]
        ratios = {}
        for at, rows in cells:
            top, bottom = (rows[rows[first] == level] for level in pair)
            if len(top) and len(bottom):
                ratio = ratio_of(top, bottom, y)
                ratios[f"{ratio}" + f" at {wording.condition(at)}" * bool(at)] = ratio[0] or 0
        least, *rest = sorted(ratios, key=ratios.__getitem__)
        span = f"runs from {least} to {rest[-1]}" if rest else f"is {least}"
        name = " ÷ ".join(wording.condition({first: level}) for level in pair)
        return f"{name if runs[first].nunique() == 2 else f'The widest ratio, {name},'} {span}."

    def _still_allowed(self) -> str:
        if self.runs[self.y].min() <= 0 or self.pairwise["low"].isna().all():
            return ", which does not show that there is none"
        widest = max(self.pairwise["high"].max(), 1 / self.pairwise["low"].min())
        return f", but the data still allow its levels to differ by a factor of {widest:.3g}"

    def to_row(self) -> dict[str, Any]:
        """One row, with `p_value` and `omega_sq` for each term."""
        cells = self.table.loc[list(self.terms), ["p_value", "omega_sq"]].stack()
        return {f"{term} {key}": value for (term, key), value in cells.items()} | super().to_row()

    def to_rows(self) -> list[dict[str, Any]]:
        about = super().to_row()
        rows = self.table.to_dict("index")
        return [
            {"term": term, "estimate": rows[term]["omega_sq"], "verdict": verdict}
            | rows[term]
            | about
            for term, verdict in self.verdicts.items()
        ]

    def _draw(self, ax: "Axes", **look: Any) -> None:
        shares = 100 * self.table["omega_sq"].drop("Residual").fillna(0)
        ax.barh(range(len(shares)), shares, 0.6, color=look["color"])
        ax.set_yticks(range(len(shares)), map(wording.as_text, shares.index))
        ax.set(xlabel="share of the variance (%)", ylim=(len(shares) - 0.5, -0.5))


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
    _doubt(sample, table, checks, y)
    sample.rows = rows.assign(fitted=values - residuals, residual=residuals)
    return Anova(
        y=y, log=log, factors=tuple(factors), table=table, checks=checks,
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
        sample.warn(
            "design",
            f"With one run per cell, the interaction of {wording.listing(factors)} stands in for "
            "the noise. If the curves cross, it hides real effects; measure three repetitions.",
        )
    terms = [t for size in range(1, order + 1) for t in itertools.combinations(factors, size)]
    plain = Design(rows, terms)
    blocks = rows[_BLOCK].nunique(dropna=False) if _BLOCK in rows and _BLOCK not in factors else 1
    if blocks == 1:
        return plain
    if blocks <= min(plain.residual_df, MAX_CELLS):
        blocked = Design(rows, terms, _BLOCK)
        if plain.residual_df - blocked.residual_df == blocks - 1:
            return blocked
    sample.warn(
        "design",
        f"The {blocks:,} repetitions are not taken as blocks: a block must pass over the "
        f"conditions, and there may be {MAX_CELLS:,}. Drift of the machine is not allowed for.",
    )
    return plain


def _welch(values: np.ndarray, groups: np.ndarray) -> float:
    from statsmodels.stats.oneway import anova_oneway

    centred = values - values[0]
    if not (pd.Series(centred).groupby(groups).var() > 0).all():
        return math.nan
    return float(anova_oneway(centred, groups, use_var="unequal").pvalue)


def _doubt(sample: Sample, table: pd.DataFrame, checks: pd.DataFrame, y: str) -> None:
    if table.loc["Residual", "df"] == 0:
        text = "One run per cell leaves nothing to test against; measure three repetitions."
        return sample.warn("design", text)
    if table.loc["Residual", "sum_sq"] == 0:
        text = f"{y} does not scatter at all within a condition, so there is no noise to test."
        return sample.warn("design", text)
    for name, check in checks[checks["verdict"] == "fails"].iterrows():
        if name != "independent runs":  # every result is checked for that
            evidence = f"{check.observed}, {wording.p_value(check.p_value)}"
            text = f"The assumption of {name} fails ({evidence}); {check.next_step}."
            sample.warn("assumption", text)
    if table.loc[table["p_value"].notna(), "p_robust"].isna().any():
        text = "p_robust needs two differing runs in every cell; repeat the lone ones."
        sample.warn("design", text)


def _share(share: float) -> str:
    return f"{share:.0%}" if share >= 0.01 else f"{share:.1%}" if share >= 0.001 else "under 0.1%"
