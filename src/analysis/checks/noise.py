"""Checks of the noise between runs: outliers, drift, and runs that follow one another."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.checks.check import Check
from analysis.checks.flags import browsed, listed_by_condition, name_runs, order_taken
from analysis.checks.sharing import sharing_checks
from analysis.design.cells import cell_numbers
from analysis.stats.outliers import LEAST_DF, on_even_scale, outlying, standardised
from analysis.stats.residuals import Tested, lag_correlation, trend


class _Rule(NamedTuple):
    """A test's share of false alarms, and the relative size from which a finding matters."""

    name: str
    unlikely: float
    material: float
    next_step: str


_OUTLIERS = _Rule("outlying runs", 0.02, 0.05, "Check their raw files, and what else ran then.")
_DRIFT = _Rule(
    "drift",
    0.01,
    0.02,
    "Compare only within shuffled repetitions, and look for what changed on the machine.",
)
_DEPENDENCE = _Rule(
    "dependence",
    0.01,
    0.005,
    "The machine has slow spells; add repetitions, or find a quieter one.",
)

_FAMILY = ("scenario", "server", "protocol")  # runs that share these are taken to be equally noisy
_LEAST_FAMILY_DF = 12
_SMALL_FAMILIES = -1  # the one family into which those with fewer are pooled


def noise_checks(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Check]:
    """Check what disturbed `y`, as its spread shows it and as the runs record it."""
    return spread_checks(runs, cell, y) + sharing_checks(runs, cell, y)


def deviations(runs: pd.DataFrame, cell: Sequence[str], y: str) -> pd.DataFrame:
    """Return a row for each run of a repeated condition, in the order taken.

    `order` is its place among all runs, `off` its relative distance from its condition's median,
    and `z` its distance from the mean in standard deviations. It is `outlying` if chance does not
    explain that.
    """
    taken = order_taken(runs)
    all_cells = cell_numbers(runs, cell)[taken]
    is_repeated = np.bincount(all_cells)[all_cells] > 1
    rows, cells = taken[is_repeated], all_cells[is_repeated]
    values = runs[y].to_numpy(float, na_value=np.nan)[rows]
    families = cell_numbers(runs, [factor for factor in _FAMILY if factor in cell])[rows]

    medians = pd.Series(values).groupby(cells).transform("median").to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):
        off = (values - medians) / np.abs(medians)
    z, is_outlying = np.zeros(len(rows)), np.zeros(len(rows), bool)
    for members in _members_of_families(families, cells):
        own_cells = pd.factorize(cells[members])[0]
        even = on_even_scale(values[members], own_cells)
        material = np.abs(off[members]) > _OUTLIERS.material
        far = outlying(even, own_cells, material, chance=_OUTLIERS.unlikely / len(rows))
        is_outlying[members] = far
        z[members] = standardised(even, own_cells, kept=~far)

    order = np.flatnonzero(is_repeated) + 1
    columns = {"y": values, "cell": cells, "order": order, "off": off, "z": z}
    return pd.DataFrame(columns | {"outlying": is_outlying}, runs.index[rows])


def _members_of_families(families: np.ndarray, cells: np.ndarray) -> list[np.ndarray]:
    """Return the positions of each family's runs. Families too small to know their noise join."""
    _, first_of_cell = np.unique(cells, return_index=True)
    df = np.bincount(families) - np.bincount(families[first_of_cell])
    pooled = np.where(df[families] >= _LEAST_FAMILY_DF, families, _SMALL_FAMILIES)
    return [np.flatnonzero(pooled == family) for family in np.unique(pooled)]


def spread_checks(runs: pd.DataFrame, cell: Sequence[str], y: str) -> list[Check]:
    """Check for outliers, drift and dependence, each in what the one before has left."""
    table = deviations(runs, cell, y)
    if _trend_df(table) < LEAST_DF:
        why = "Too few runs are repeats."
        return [Check(rule.name, "not checked", why) for rule in (_OUTLIERS, _DRIFT, _DEPENDENCE)]
    outliers = _outlier_check(runs, table, y)
    of_users = browsed(runs)
    if of_users.all():
        why = "Each repetition has its own site and users, so they differ by design."
        drift, dependence = (Check(rule.name, "not checked", why) for rule in (_DRIFT, _DEPENDENCE))
    elif of_users.any():
        _, drift, dependence = spread_checks(runs[~of_users], cell, y)
    else:
        drift, dependence = _order_checks(table, len(runs), listed_by_condition(runs, cell), y)
    return [outliers, drift, dependence]


def _trend_df(table: pd.DataFrame) -> int:
    """Return the degrees of freedom that the outliers, the cells' means and a trend leave."""
    cells = table["cell"].to_numpy()[~table["outlying"].to_numpy()]
    return len(cells) - len(np.unique(cells)) - 1


def _outlier_check(runs: pd.DataFrame, table: pd.DataFrame, y: str) -> Check:
    if not table["outlying"].any():
        return Check(_OUTLIERS.name, "passed", f"None in {wording.count(len(table), 'run')}.")
    far = table[table["outlying"]]
    worst = max(far["off"], key=abs)
    distance = f"up to {worst:+.0%} from" if math.isfinite(worst) else "far from"
    observed = (
        f"Outlying in {wording.name(y)}, {distance} their condition's median, and kept: "
        f"{name_runs(runs.loc[far.index])}."
    )
    return Check(_OUTLIERS.name, "warning", observed, _OUTLIERS.next_step, tuple(far.index))


def _order_checks(
    table: pd.DataFrame, n_runs: int, by_condition: bool, y: str
) -> tuple[Check, Check]:
    """Check for drift and for dependence. `by_condition` says that the runs are listed so."""
    kept = ~table["outlying"].to_numpy()
    cells, order, z, off = (table[name].to_numpy()[kept] for name in ("cell", "order", "z", "off"))
    off = np.where(np.isfinite(off), off, 0)
    order_in_cell = order - np.bincount(cells, order)[cells] / np.bincount(cells)[cells]
    df = _trend_df(table)
    rise = trend(order_in_cell, z, df)
    share_per_run = trend(order_in_cell, off, df).statistic

    stretch, steps = "the first run to the last", float(n_runs)
    if by_condition:
        stretch = "a condition's first run to its last"
        steps = len(table) / table["cell"].nunique() - 1
    change = f"by {share_per_run * steps:+.1%}"
    if table["y"].min() <= 0 or abs(share_per_run * steps) >= 1:  # no share of a median would fit
        change = "upwards" if rise.statistic > 0 else "downwards"
    observed = f"From {stretch}, the {wording.name(y)} drifts {change}"
    drift = _judged(_DRIFT, observed, rise, size=abs(share_per_run) * n_runs)

    likeness = lag_correlation(z - rise.statistic * order_in_cell)
    observed = (
        f"One run's {wording.name(y)} correlates with the next one's "
        f"at r = {likeness.statistic:.2f}"
    )
    dependence = _judged(_DEPENDENCE, observed, likeness, size=off.std())
    if by_condition and dependence.verdict == "passed":  # neighbouring rows may be hours apart
        why = "The runs are listed by condition, and none records started_at."
        dependence = Check(_DEPENDENCE.name, "not checked", why)
    return drift, dependence


def _judged(rule: _Rule, observed: str, test: Tested, size: float) -> Check:
    sentence = f"{observed} ({wording.p_value(test.p_value)})."
    if test.p_value < rule.unlikely and size > rule.material:
        return Check(rule.name, "warning", sentence, rule.next_step)
    return Check(rule.name, "passed", sentence)
