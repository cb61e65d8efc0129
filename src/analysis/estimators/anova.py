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
from analysis.checks.assumptions import residual_checks
from analysis.checks.sample import Sample, take_sample
from analysis.design.cells import cell_numbers
from analysis.design.columns import REPETITION
from analysis.errors import DataError
from analysis.estimators.contrasts import pairwise_ratios
from analysis.estimators.effects import Effects, widest_ratio
from analysis.estimators.formulas import for_formula, formula_names, least_squares
from analysis.estimators.result import Result
from analysis.stats.linear import ModelSpace, Term, term_table, welch_p_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_FACTORS = 6
MAX_CELLS = 1000
MAX_BLOCKS = 1000


@dataclass(frozen=True, kw_only=True, repr=False, eq=False)
class Anova(Result):
    """An analysis of the variance of `y`, or with `log` of its log.

    Attributes
    ----------
    factors : tuple of str
    table : pandas.DataFrame
        A row for each term (`a`, `a:b`, `repetition`) and for the `Residual`, with `df`, `sum_sq`,
        `F`, `p_value`, `p_robust`, which allows unequal spreads, and the share `omega_sq`.
    checks : pandas.DataFrame
        A row for each assumption, with its test and its verdict.
    terms : dict
        The factors in each term.
    runs : pandas.DataFrame
        The runs that were used, each with its `fitted` value and its `residual`.
    """

    y: str
    log: bool
    factors: tuple[str, ...]
    table: pd.DataFrame
    checks: pd.DataFrame
    terms: dict[str, Term]

    @property
    def design(self) -> pd.DataFrame:
        """The runs as the data for `formula`, with their `order`. An odd name is replaced."""
        if "order" in self.runs:
            return for_formula(self.runs)
        return for_formula(self.runs.assign(order=range(self.n_runs)))

    @property
    def formula(self) -> str:
        """The model as statsmodels spells it."""
        names = formula_names(self.runs)
        response = f"np.log({names[self.y]})" if self.log else names[self.y]
        terms = [":".join(f"C({names[factor]})" for factor in term) for term in self.terms.values()]
        return f"{response} ~ {' + '.join(terms)}"

    @property
    def model(self) -> Any:
        """The same model, as statsmodels fits it."""
        return least_squares(self.formula, self.runs)

    @cached_property
    def pairwise(self) -> pd.DataFrame:
        """Ratios between the first factor's levels, at each combination of the other factors."""
        first, *others = self.factors
        return pairwise_ratios(self.runs, self.y, first, others)

    @cached_property
    def _effects(self) -> Effects:
        return Effects(self.table, self.terms, self.factors)

    @property
    def verdicts(self) -> pd.Series:
        """For each term, `effect`, `not shown`, `see interaction` or `not tested`."""
        return pd.Series(self._effects.verdicts)

    @property
    def sentence(self) -> str:
        first, *others = self.factors
        headline = self._effects.dependence(self.y)
        if self._effects.verdicts[first] == "not shown":
            headline += f", {self._still_allowed()}"
        sentences = [
            f"{headline}.",
            widest_ratio(self.runs, self.y, first, others),
            self._effects.agreement(),
        ]
        return " ".join(sentence for sentence in sentences if sentence)

    def _still_allowed(self) -> str:
        """Return how large an effect of the first factor the runs still allow."""
        if self.runs[self.y].min() <= 0 or self.pairwise["low"].isna().all():
            return "which does not show that there is none"
        widest = max(self.pairwise["high"].max(), 1 / self.pairwise["low"].min())
        return f"but the data still allow its levels to differ by a factor of {widest:.3g}"

    def to_row(self) -> dict[str, Any]:
        """Return one row, with `p_value` and `omega_sq` for each term."""
        row = {}
        for term, column in itertools.product(self.terms, ["p_value", "omega_sq"]):
            row[f"{term} {column}"] = float(self.table.loc[term, column])
        return row | super().to_row()

    def to_rows(self) -> list[dict[str, Any]]:
        """Return a row for each term, whose estimate is its share of the variance."""
        shared = super().to_row()
        tests = self.table.to_dict("index")
        rows = []
        for term, verdict in self._effects.verdicts.items():
            answer = {"term": term, "estimate": tests[term]["omega_sq"], "verdict": verdict}
            words = {"in_words": self._effects.in_words(term), "share": self._effects.share(term)}
            rows.append({**answer, **tests[term], **words, **shared})
        return rows

    def _draw(self, ax: "Axes", **look: Any) -> None:
        percent = 100 * self.table["omega_sq"].drop("Residual").fillna(0)
        places = range(len(percent))
        ax.barh(places, percent, height=0.6, color=look["color"])
        ax.set_yticks(places, [wording.as_text(term) for term in percent.index])
        ax.set(xlabel="share of the variance (%)", ylim=(len(percent) - 0.5, -0.5))


def anova(runs: pd.DataFrame, y: str, factors: Sequence[str], *, log: bool = False) -> Anova:
    """Find which factors move `y`, and what share of its variance each explains.

    The factors enter as categories, with all their interactions and type II sums of squares, and a
    `repetition` column enters as a block. A term has an effect only if both the F test and a test
    that allows unequal spreads show it: Welch's for a single factor, and otherwise Wald's with HC3
    errors. A factor gets `see interaction` if an interaction with an effect explains 1% of the
    variance, or more than the factor does. With one run per cell, the highest interaction stands in
    for the noise. The shares are omega².

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table. Its runs may differ in no factor but `factors`. Rows that share a cell and a
        `repetition` are samples of one run, and count as their mean.
    y : str
        The metric.
    factors : str or list of str
        Up to 6 columns, which may make up to 1,000 cells. The first one's levels are compared.
    log : bool, default False
        Whether to analyse the log of `y`, as suits effects that multiply.

    Returns
    -------
    Anova
        Its `.table` and `.verdicts` by term, the `.pairwise` ratios of the first factor's levels,
        and the `.checks` of its assumptions.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": ["h2", "h3"] * 4, "repetition": [1, 1, 2, 2, 3, 3, 4, 4]})
    >>> runs["requests_per_s"] = [1000, 820, 1030, 790, 980, 810, 1010, 800]
    >>> anova(runs, "requests_per_s", ["protocol"], log=True).verdicts.to_dict()
    {'protocol': 'effect', 'repetition': 'not shown'}
    """
    factors = _checked_factors(factors)
    sample = take_sample(runs, y, factors, positive=[y] if log else [], merge_samples=True)
    rows = sample.rows
    values = np.log(rows[y].to_numpy()) if log else rows[y].to_numpy()
    cells = cell_numbers(rows, factors)
    _check_levels(rows, factors)
    model = _model_of(sample, factors, _terms_of(sample, factors, cells))

    table, residuals = term_table(model, values)
    if len(model.columns) == 1:
        table.loc[factors[0], "p_robust"] = welch_p_value(values, cells)
    checks = residual_checks(residuals, cells)
    _check_tests(sample, table, checks, y)
    sample.rows = rows.assign(fitted=values - residuals, residual=residuals)
    return Anova(
        y=y,
        log=log,
        factors=tuple(factors),
        table=table,
        checks=checks,
        terms={":".join(term): term for term in model.columns},
        labels=("term",),
        **sample.shared_fields(),
    )


def _checked_factors(given: Sequence[str]) -> list[str]:
    """Return each factor once. The repetition is one only if it is alone, and else the block."""
    factors = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    if REPETITION in factors and len(factors) > 1:
        factors.remove(REPETITION)
    if not 0 < len(factors) <= MAX_FACTORS:
        raise DataError(f"an ANOVA takes 1 to {MAX_FACTORS} factors, not {len(factors)}")
    return factors


def _check_levels(rows: pd.DataFrame, factors: Sequence[str]) -> None:
    n_levels = {factor: int(rows[factor].nunique()) for factor in factors}
    for factor, count in n_levels.items():
        if count < 2:
            raise DataError(f"{factor} has one value in these runs, so it is no factor here")
    n_cells = math.prod(n_levels.values())
    if n_cells > MAX_CELLS:
        raise DataError(
            f"{wording.listing(factors)} make {n_cells:,} cells, and the limit is {MAX_CELLS:,}; "
            "factors are taken as categories, so leave out any that is continuous"
        )


def _terms_of(sample: Sample, factors: Sequence[str], cells: np.ndarray) -> list[Term]:
    """Return the main effects and interactions, less the highest where nothing was repeated."""
    terms: list[Term] = []
    for size in range(1, len(factors) + 1):
        terms += itertools.combinations(factors, size)
    if len(factors) > 1 and np.bincount(cells).max() == 1:
        terms.remove(tuple(factors))
        sample.warn(
            "design",
            f"With one run per cell, the interaction of {wording.listing(factors)} stands in for "
            "the noise. If the curves cross, it hides real effects; measure three repetitions.",
        )
    return terms


def _model_of(sample: Sample, factors: Sequence[str], terms: Sequence[Term]) -> ModelSpace:
    """Return the model, with the repetitions as blocks if they can be told from the terms."""
    rows = sample.rows
    plain = ModelSpace(rows, terms)
    if REPETITION not in rows or REPETITION in factors:
        return plain
    n_blocks = rows[REPETITION].nunique(dropna=False)
    if n_blocks == 1:
        return plain
    if n_blocks <= min(plain.residual_df, MAX_BLOCKS):
        blocked = ModelSpace(rows, terms, block=REPETITION)
        if plain.residual_df - blocked.residual_df == n_blocks - 1:
            return blocked
    sample.warn(
        "design",
        f"The {n_blocks:,} repetitions are not taken as blocks: a block must pass over the "
        f"conditions, and there may be {MAX_BLOCKS:,}. Drift of the machine is not allowed for.",
    )
    return plain


def _check_tests(sample: Sample, table: pd.DataFrame, checks: pd.DataFrame, y: str) -> None:
    """Warn where the tests lack noise to go by, or rest on an assumption that fails."""
    if table.loc["Residual", "df"] == 0:
        text = "One run per cell leaves nothing to test against; measure three repetitions."
        sample.warn("design", text)
        return
    if table.loc["Residual", "sum_sq"] == 0:
        text = f"{y} does not scatter at all within a condition, so there is no noise to test."
        sample.warn("design", text)
        return
    for assumption, check in checks.iterrows():
        # Every result is checked for independent runs, so that is not said twice.
        if check.verdict == "fails" and assumption != "independent runs":
            evidence = f"{check.observed}, {wording.p_value(check.p_value)}"
            text = f"The assumption of {assumption} fails ({evidence}); {check.next_step}."
            sample.warn("assumption", text)
    if (table["p_value"].notna() & table["p_robust"].isna()).any():
        text = "p_robust needs two differing runs in every cell; repeat the lone ones."
        sample.warn("design", text)
