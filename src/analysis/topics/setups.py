"""How a change of set-up moves the ratio of two protocols, and their crossover."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.notes import refusal
from analysis.design.columns import GROUP, with_columns
from analysis.estimators.contrasts import contrast_of
from analysis.estimators.crossover import Crossover
from analysis.notebook.groups import choose_metric
from analysis.stats.intervals import Interval, interval_ratio
from analysis.topics.crossover_model import crossover_setups
from analysis.topics.sweeps import crossover_runs
from analysis.vocabulary import FACTORS

# The factors of a set-up, each with the values that stand for the thesis's own.
_AS_IN_THESIS = {"certificate": ["builtin", "thesis"], "gso": ["off"]}


def setup_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the sweeps of size, if they ran a protocol under several set-ups.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        What `crossover_setups` returns if it finds any. Otherwise what `crossover_runs` chooses,
        or no runs unless those vary `certificate` or `gso`.
    """
    costed = crossover_setups(runs)
    if len(costed):
        return costed
    sweeps, _ = crossover_runs(runs, choose_metric(runs))
    factors = list(_AS_IN_THESIS)
    tried = with_columns(sweeps, factors).groupby("protocol")[factors].nunique()
    if (tried > 1).any(axis=None):
        return sweeps
    return refusal(sweeps, "No protocol's sweep of sizes varies certificate or gso.")


def one_apart(found: pd.DataFrame) -> pd.DataFrame:
    """Return the pairs of crossovers whose set-ups differ only in `certificate` or in `gso`.

    Among those that are alike in all else, each is set against the thesis's set-up, or else
    against the first.

    Parameters
    ----------
    found : pandas.DataFrame
        What `fit_each` made with `find_crossover`, for each `Group`.

    Returns
    -------
    pandas.DataFrame
        A row for each pair, with the `Group` to start from, the `change` in words, the `changed`
        group, and the two crossovers as `before` and `after`.
    """
    setups = found.drop_duplicates(GROUP)
    named = dict.fromkeys(name for result in setups["result"] for name in result.condition)
    factors = [name for name in named if name != GROUP]
    rows: list[dict[str, Any]] = []
    for changed in _AS_IN_THESIS:
        if changed in factors:
            alike_in = [*_held_fixed(setups, factors, changed), "x"]
            for _, family in setups.groupby(alike_in, dropna=False, sort=False):
                rows += _pairs(family, changed)
    return pd.DataFrame(rows, columns=[GROUP, "change", "changed", "before", "after"])


def _held_fixed(setups: pd.DataFrame, factors: Sequence[str], changed: str) -> list[str]:
    """Return the factors in which a pair must agree.

    The scenario or a user's own factor may merely follow the `changed` one, as another name for it.
    """
    others = [name for name in factors if name != changed]
    varies_alone = (setups.groupby(changed)[others].nunique(dropna=False) > 1).any()
    known = set(FACTORS) - {"scenario"}
    return [name for name in others if name in known or varies_alone[name]]


def _pairs(family: pd.DataFrame, changed: str) -> Iterator[dict[str, Any]]:
    """Yield each of some set-ups that differ only in one factor, beside the one to start from."""
    as_in_thesis = family[family[changed].isin(_AS_IN_THESIS[changed])]
    start = as_in_thesis.iloc[0] if len(as_in_thesis) else family.iloc[0]
    for _, other in family.drop(index=start.name).iterrows():
        yield {
            GROUP: start[GROUP],
            "change": wording.condition({changed: other[changed]}),
            "changed": other[GROUP],
            "before": start["result"],
            "after": other["result"],
        }


def setup_effects(pairs: pd.DataFrame) -> pd.DataFrame:
    """Estimate the factor by which each change of set-up multiplies a ratio and a crossover.

    The protocols' ratio is compared at the smallest and the largest size that both set-ups ran,
    paired by repetition where they allow it, with the t interval of the log. The crossovers'
    intervals are combined on the log scale by Zou and Donner's MOVER.

    Parameters
    ----------
    pairs : pandas.DataFrame
        What `one_apart` returns.

    Returns
    -------
    pandas.DataFrame
        A row for each `Group`, `change` and what it `multiplies`, with `estimate`, `low` and
        `high`. The crossover has a row only if both have one, with the same winner below it.

    Examples
    --------
    >>> from analysis import find_crossover, fit_each, grouped
    >>> cells = [["off", "on"], ["h2", "h3"], [10, 100], [1, 2, 3]]
    >>> names = ["gso", "protocol", "file_size_kb", "repetition"]
    >>> runs = pd.MultiIndex.from_product(cells, names=names).to_frame(index=False)
    >>> off = [800, 820, 790, 400, 410, 395, 1000, 990, 1020, 200, 196, 203]
    >>> on = [805, 815, 795, 402, 405, 398, 1010, 995, 1005, 300, 295, 306]
    >>> runs = grouped(runs.assign(rate=off + on), "rate", ["protocol", "file_size_kb"])
    >>> found = fit_each(runs, "Group", find_crossover, x="file_size_kb", y="rate")
    >>> setup_effects(one_apart(found)).round(2)
         Group  change       multiplies  estimate   low  high
    0  gso off  gso on   ratio at 10 kB      1.00  0.96  1.04
    1  gso off  gso on  ratio at 100 kB      1.50  1.46  1.55
    2  gso off  gso on        crossover      1.55  1.28  1.87
    """
    rows = []
    for _, pair in pairs.iterrows():
        for what, effect in _effects(pair["before"], pair["after"]).items():
            labels = {GROUP: pair[GROUP], "change": pair["change"], "multiplies": what}
            rows.append(labels | effect._asdict())
    table = pd.DataFrame(rows, columns=[GROUP, "change", "multiplies", *Interval._fields])
    return table.astype(dict.fromkeys(Interval._fields, float))


def _effects(before: Crossover, after: Crossover) -> dict[str, Interval]:
    x = before.x
    old = before.pairs.rename("ratio").reset_index()
    new = after.pairs.rename("ratio").reset_index()
    sizes = set(old[x]) & set(new[x])
    effects = {}
    if sizes:
        for size in (min(sizes), max(sizes)):
            contrast = contrast_of(old[old[x] == size], new[new[x] == size], "ratio")
            effects[f"ratio at {wording.level(size)} kB"] = contrast.ratio()
    moved = crossover_change(after, before)
    if moved is not None:
        effects["crossover"] = moved
    return effects


def crossover_change(after: Crossover, before: Crossover) -> Interval | None:
    """Return the factor by which a crossover moved, if both have one with the same winner below.

    The bounds add the two intervals' arms in quadrature on the log scale (Zou and Donner's MOVER).
    """
    if not (after.estimate and before.estimate) or after.below != before.below:
        return None
    old = Interval(before.estimate, before.low, before.high)
    new = Interval(after.estimate, after.low, after.high)
    return interval_ratio(old, new)
