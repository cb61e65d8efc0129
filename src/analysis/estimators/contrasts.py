"""Contrasts between the runs of a table: of two sets, of every two levels, and site by site."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.design.cells import ordered, split
from analysis.design.columns import REPETITION, only
from analysis.design.pairs import side_of, sides_of
from analysis.doubts import Doubt, possible_error
from analysis.stats.contrast import Contrast, contrast
from analysis.stats.intervals import ALPHA, Interval, Mean
from analysis.stats.multiplicity import false_discovery, holm
from analysis.stats.pairwise import all_ratios

_RATIO_COLUMNS = ["ratio", "low", "high", "p_value"]


def contrast_of(
    first: pd.DataFrame, second: pd.DataFrame, y: str, doubts: Iterable[Doubt] = ()
) -> Contrast:
    """Return the contrast in `y` of the second runs with the first, as wide as `doubts` ask."""
    return contrast(side_of(first, y), side_of(second, y), possible_error(doubts, y))


def pairwise_ratios(
    rows: pd.DataFrame, y: str, factor: str, within: Sequence[str], doubts: Sequence[Doubt] = ()
) -> pd.DataFrame:
    """Return the ratio of each level of a factor to each earlier one.

    A ratio is that of geometric means, paired by repetition where the runs allow it, with the t
    interval of its log. Runs whose `y` is not above 0 are left out.

    Parameters
    ----------
    rows : pandas.DataFrame
        The runs.
    y : str
        The metric.
    factor : str
        The column whose levels are compared.
    within : list of str
        The factors that are held fixed. Each combination of their values gets its own ratios.
    doubts : list of warnings, optional
        A result's warnings. Those that only bound `y`, such as rounding, widen the intervals.

    Returns
    -------
    pandas.DataFrame
        A row for each pair, with `within`, `factor` and the level that it is set `against`, then
        `ratio`, `low`, `high` and `p_value`. `p_holm` (Holm) and `p_fdr` (Benjamini and Hochberg)
        allow for the number of rows.

    Examples
    --------
    >>> runs = pd.DataFrame({"protocol": ["h2", "h3"] * 3, "repetition": [1, 1, 2, 2, 3, 3]})
    >>> runs["requests_per_s"] = [100, 79, 110, 88, 90, 73]
    >>> ratios = pairwise_ratios(runs, "requests_per_s", "protocol", [])
    >>> ratios[["protocol", "against", "ratio", "low", "high"]].round(2)
      protocol against  ratio   low  high
    0       h3      h2    0.8  0.77  0.83
    """
    error = possible_error(doubts, y)
    names, ratios = [], [np.empty((0, len(_RATIO_COLUMNS)))]
    for condition, runs in split(rows[rows[y] > 0], within):
        levels, sides = ordered(runs, factor), sides_of(runs, y, factor)
        for earlier, later in itertools.combinations(levels, 2):
            names.append((*condition.values(), later, earlier))
        ratios.append(all_ratios([sides[level] for level in levels], error))
    table = pd.DataFrame(names, columns=[*within, factor, "against"])
    table[_RATIO_COLUMNS] = np.vstack(ratios)
    return table.assign(p_holm=holm(table["p_value"]), p_fdr=false_discovery(table["p_value"]))


def site_gains(
    runs: pd.DataFrame,
    y: str,
    by: str,
    candidate: Any,
    reference: Any,
    doubts: Sequence[Doubt] = (),
) -> pd.DataFrame:
    """Return a row for each `site` that has both, with the gain: candidate ÷ reference - 1.

    `p_fdr` controls the false discovery rate over the sites. `verdict` is `lower`, `higher`,
    `not shown`, or `not tested` for lack of repeats.
    """
    rows = []
    measured = only(runs, ["site", by, y, REPETITION]).dropna(subset=[y])
    for site, loads in measured.groupby("site"):
        old, new = loads[loads[by] == reference], loads[loads[by] == candidate]
        if len(new) and old[y].mean() > 0:
            pair = contrast_of(old, new, y, doubts)
            rows.append([site, *(pair.ratio().floats() - 1), pair.tested.p_value])
    table = pd.DataFrame(rows, columns=["site", "estimate", "low", "high", "p_value"])
    table["p_fdr"] = false_discovery(table["p_value"])
    table["verdict"] = list(map(_gain_verdict, table["estimate"], table["p_fdr"]))
    return table


def _gain_verdict(gain: float, p_value: float) -> str:
    if pd.isna(p_value):
        return "not tested"
    if p_value >= ALPHA:
        return "not shown"
    return "lower" if gain < 0 else "higher"


def over_sites(table: pd.DataFrame) -> Interval:
    """Return the mean of a table with a row for each site. A single site keeps its own interval."""
    if len(table) == 1:
        return Interval.of(*table[list(Interval._fields)].iloc[0])
    return Mean.of(table["estimate"]).interval()
