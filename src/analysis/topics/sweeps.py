"""Choosing the sweeps that a crossover or an ANOVA takes, where the user has not chosen."""

from typing import Any, NamedTuple

import pandas as pd

from analysis import wording
from analysis.checks.notes import noted, refusal
from analysis.design.cells import levels, split
from analysis.design.columns import REPETITION, has, numbers, require_columns
from analysis.design.roles import design_of
from analysis.design.scenarios import LOAD, SIZE
from analysis.errors import DataError
from analysis.notebook.groups import sweeping
from analysis.notebook.parameters import as_list, as_switch, level_in
from analysis.vocabulary import FACTORS

_USUAL_PAIR = ("h2", "h3")
_USUAL_FACTORS = ("protocol", SIZE, LOAD)


class AnovaRuns(NamedTuple):
    """The `runs` of an ANOVA, its `factors`, and whether it is on the `log` scale."""

    runs: pd.DataFrame
    factors: list[str]
    log: bool


def crossover_runs(
    runs: pd.DataFrame, y: str, x: str = SIZE, by: str = "protocol", between: Any = ""
) -> tuple[pd.DataFrame, list[Any]]:
    """Return the runs in which two curves may cross, and the two.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    y : str
        The metric.
    x : str, default "file_size_kb"
        The factor that is swept.
    by : str, default "protocol"
        The factor whose values have a curve each.
    between : str or list, optional
        Two values of `by`, also with a comma. By default h2 and h3, or else the last two.

    Returns
    -------
    runs : pandas.DataFrame
        The two's runs in the scenarios that vary both `x` and `by`. If others were passed over
        without being asked, an answer from the table says so.
    pair : list
        The two values of `by`.
    """
    sweeps, named = sweeping(runs, y, [x, by]), as_list(between)
    if sweeps.empty:
        return sweeps, list(_USUAL_PAIR)
    if named:
        if len(named) != 2:
            raise DataError(f"between must name two values of {by}, not {len(named)}")
        pair = [level_in(sweeps, by, name) for name in named]
        return sweeps[sweeps[by].isin(pair)], pair

    present = levels(sweeps[by])
    pair = list(_USUAL_PAIR) if set(_USUAL_PAIR) <= set(present) else present[-2:]
    chosen = sweeps[sweeps[by].isin(pair)]
    others = [wording.level(level) for level in present if level not in pair]
    if others:
        chosen = noted(chosen, f"Not compared: {wording.listing(others)}. Choose with between.")
    return chosen, pair


def anova_runs(runs: pd.DataFrame, y: str, factors: Any = "", log: Any = "") -> AnovaRuns:
    """Return the runs, the factors and the scale for an ANOVA.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.
    y : str
        The metric.
    factors : str or list of str, optional
        The factors, also with commas. By default one scenario is taken, `file_size` or else the
        largest, with the protocol and what it sweeps, or else with its first two factors.
    log : bool or str, optional
        Whether to take logs. By default they are taken if all values of `y` are above 0.

    Returns
    -------
    runs : pandas.DataFrame
        The runs. If none will do, an answer from the table says what is missing.
    factors : list of str
        The factors.
    log : bool
        Whether to take logs.
    """
    named = as_list(factors)
    if named != [REPETITION]:  # beside other factors it is the block, which the ANOVA adds itself
        named = [name for name in named if name != REPETITION]
    require_columns(runs, named)
    if named:
        chosen = sweeping(runs, y, named)
    elif has(runs, y):
        chosen = _one_scenario(runs, y)
        named = _usual_factors(chosen.dropna(subset=[y]), y)
        if not named:
            chosen = refusal(chosen, f"The runs that have {y} differ in no factor.")
    else:
        chosen = refusal(runs, f"No run has {y}.")

    if log in ("", None):
        on_logs = bool((numbers(chosen, y).dropna() > 0).all())
    else:
        on_logs = as_switch("log", log)
    return AnovaRuns(chosen, named or ["protocol"], on_logs)


def _one_scenario(runs: pd.DataFrame, y: str) -> pd.DataFrame:
    """Return the scenario `file_size` if it has `y`, or else the largest one that has."""
    if not has(runs, "scenario", y):
        return runs
    parts = split(runs, ["scenario"])
    scenarios = {level["scenario"]: rows for level, rows in parts if has(rows, y)}
    largest = max(scenarios, key=lambda name: len(scenarios[name]))
    name = "file_size" if "file_size" in scenarios else largest
    chosen = scenarios.pop(name)
    if not scenarios:
        return chosen
    return noted(chosen, f"This is scenario {name}. Use select for {wording.listing(scenarios)}.")


def _usual_factors(runs: pd.DataFrame, y: str) -> list[str]:
    """Return the protocol and what is swept, or else the first two factors.

    The project's factors come before a user's own, and those go by how far they move `y`. A third
    of the user's own is added where the first two would pool over it.
    """
    design = design_of(runs, metrics=[y])
    usual = [factor for factor in _USUAL_FACTORS if factor in design.factors]
    if len(usual) > 1:
        return usual

    def variance_of_means(factor: str) -> float:
        return float(numbers(runs, y).groupby(runs[factor]).transform("mean").var())

    known = [factor for factor in design.factors if factor in FACTORS and factor not in usual]
    own = [factor for factor in design.factors if factor not in FACTORS]
    ranked = [*usual, *known, *sorted(own, key=variance_of_means, reverse=True)]
    if len(ranked) > 2 and ranked[2] in own and ranked[2] in design.pooled(ranked[:2]):
        return ranked[:3]
    return ranked[:2]
