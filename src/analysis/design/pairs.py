"""One value for each run, and which runs of two sides belong together."""

import math
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from analysis.design.columns import REPETITION

# The values of one side of a comparison, by repetition.
Side: TypeAlias = dict[Hashable, float]


def side_of(runs: pd.DataFrame, y: str) -> Side:
    """Return the value of `y` in each repetition of runs that share a cell.

    Rows that share a repetition are samples of one run, and give their mean. A row that names no
    repetition is a run of its own, which pairs with no other.
    """
    values = runs[y].to_numpy(float, na_value=np.nan).tolist()
    return side_from(zip(repetitions_of(runs), values, strict=True))


def sides_of(runs: pd.DataFrame, y: str, factor: str) -> dict[Hashable, Side]:
    """Return what `side_of` does for each level of a factor."""
    values = runs[y].to_numpy(float, na_value=np.nan).tolist()
    rows = defaultdict(list)
    levels = runs[factor].tolist()
    for level, repetition, value in zip(levels, repetitions_of(runs), values, strict=True):
        rows[level].append((repetition, value))
    return {level: side_from(of_level) for level, of_level in rows.items()}


def side_from(rows: Iterable[tuple[Hashable, float]]) -> Side:
    """Return the mean value of each repetition, from rows of a repetition and a value."""
    samples = defaultdict(list)
    for repetition, value in rows:
        if math.isfinite(value):
            samples[repetition].append(value)
    return {repetition: sum(each) / len(each) for repetition, each in samples.items()}


def repetitions_of(runs: pd.DataFrame) -> np.ndarray:
    """Return each run's repetition, or a mark that equals no other where it names none."""
    if REPETITION in runs:
        repetitions = runs[REPETITION].to_numpy(object, copy=True)
    else:
        repetitions = np.full(len(runs), None)
    for place in np.flatnonzero(pd.isna(repetitions)):
        repetitions[place] = object()
    return np.asarray(repetitions)


def shared_repetitions(first: Collection[Hashable], second: Collection[Hashable]) -> list[Hashable]:
    """Return the repetitions by which two sides pair up, or none if they do not."""
    shared = [repetition for repetition in first if repetition in second]
    return shared if pair_up(len(shared), len(first), len(second)) else []


def pair_up(n_shared: Any, n_first: Any, n_second: Any) -> Any:
    """Return whether sides with so many repetitions pair up. The counts may be arrays.

    They do if two or more repetitions hold both sides, and those are most of each side's. So a
    missing run costs its pair, and not the pairing.
    """
    return (n_shared >= 2) & (n_shared > n_first / 2) & (n_shared > n_second / 2)
