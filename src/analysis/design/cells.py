"""Cells, the sets of runs that agree in some factors, and the order of a factor's levels."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from analysis.design.columns import LOSS, RATE, RTT
from analysis.vocabulary import PROTOCOLS


def cell_numbers(runs: pd.DataFrame, factors: Sequence[str]) -> np.ndarray:
    """Return a number for each run, which is the same for runs that agree in all `factors`."""
    numbers = np.zeros(len(runs), int)
    for factor in factors:  # the cells are numbered in sorted order, with blanks last
        codes, values = pd.factorize(runs[factor].values, sort=True)
        places = np.where(codes < 0, len(values), codes)
        _, numbers = np.unique(numbers * (len(values) + 1) + places, return_inverse=True)
    return numbers


def split(
    runs: pd.DataFrame, factors: Sequence[str]
) -> Iterator[tuple[dict[str, Any], pd.DataFrame]]:
    """Yield each combination of the factors' values, with its runs. No factors give one cell."""
    if not factors:
        yield {}, runs
        return
    for values, rows in runs.groupby(list(factors), dropna=False, observed=True):
        yield dict(zip(factors, values, strict=True)), rows


def varies(column: pd.Series) -> bool:
    """Return whether a column takes more than one value, where a blank is a value too."""
    return len(column.unique()) > 1


def distinct(column: pd.Series) -> list[Any]:
    """Return a column's values, each once and as they first appear, without blanks."""
    return [value for value in column.unique() if pd.notna(value)]


def differs_within(runs: pd.DataFrame, column: str, factors: Sequence[str]) -> bool:
    """Return whether runs that agree in all `factors` can differ in `column`."""
    if not varies(runs[column]):
        return False
    if not factors:
        return True
    cells = np.zeros(len(runs), int)
    for factor in factors:
        cells = _divided(cells, runs[factor])
    return bool(_divided(cells, runs[column]).max(initial=0) > cells.max(initial=0))


def _divided(cells: np.ndarray, column: pd.Series) -> np.ndarray:
    """Return numbers from 0 for the cells' parts that agree in `column`, in no special order."""
    codes, values = pd.factorize(column.values, use_na_sentinel=False)
    return np.asarray(pd.factorize(cells * len(values) + codes)[0])


def shared_levels(runs: pd.DataFrame, factors: Sequence[str]) -> dict[str, Any]:
    """Return those of the `factors` that have one value in all these runs, with that value."""
    columns = [runs[factor] for factor in factors if factor in runs]
    return {
        column.name: column.iloc[0]
        for column in columns
        if len(column.unique()) == 1 and not column.hasnans
    }


def levels(column: pd.Series) -> list[Any]:
    """Return a factor's values in reading order: protocols by version, then the rest sorted."""
    values = distinct(column)
    protocols = [protocol for protocol in PROTOCOLS if protocol in values]
    others = [value for value in values if value not in PROTOCOLS]
    return protocols + sorted(others, key=lambda value: (isinstance(value, str), value))


def ordered(runs: pd.DataFrame, factor: str) -> list[Any]:
    """Return a factor's levels as a figure shows them. Networks go from the best to the worst."""
    column = runs[factor]
    if isinstance(column.dtype, pd.CategoricalDtype):
        return list(column.cat.remove_unused_categories().cat.categories)
    if factor != "network":
        return levels(column)
    links = runs.reindex(columns=[RTT, LOSS, RATE]).groupby(column).first().loc[levels(column)]
    links["slowness"] = 1 / links[RATE]
    return list(links.fillna(0).sort_values([RTT, LOSS, "slowness"], kind="stable").index)
