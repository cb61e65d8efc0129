"""The combinations of levels that a study lacks runs for."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import product

import pandas as pd

from analysis.design.roles import Design
from httpstudy.cli.survey.lines import as_typed

_MOST_COMBINATIONS_PER_RUN = 20  # with more, the factors were never meant to be crossed


def gaps(design: Design) -> list[str]:
    """Return a line for each combination of a scenario's levels that has unusually few runs."""
    runs = design.runs
    if "scenario" not in runs:
        return list(_gaps_among(runs, design.factors))
    lines = []
    for scenario, part in runs.groupby("scenario", dropna=False, sort=False, observed=True):
        lines += [f"{as_typed(scenario)}, {gap}" for gap in _gaps_among(part, design.factors)]
    return lines


def _gaps_among(runs: pd.DataFrame, factors: Sequence[str]) -> Iterator[str]:
    crossed = _crossed(runs, factors)
    cells = runs[crossed].map(as_typed)
    levels = [cells[factor].unique() for factor in crossed]
    combinations = math.prod(len(own) for own in levels)
    if not crossed or combinations > _MOST_COMBINATIONS_PER_RUN * len(runs):
        return
    good = cells[runs["failure"].isna()]
    counts = Counter(good.itertuples(index=False, name=None))
    usual = _usual_count(list(counts.values()))
    for cell in product(*levels):
        if counts[cell] >= usual:
            continue
        where = [f"{factor}={level}" for factor, level in zip(crossed, cell, strict=True)]
        found = f"{counts[cell]} of the usual {usual} runs" if counts[cell] else "no run"
        yield f"{', '.join(where)}: {found}"


def _usual_count(counts: list[int]) -> int:
    """Return the commonest of the counts, and in a tie the highest. With none, it is 1."""
    frequencies = Counter(counts)
    return max(frequencies, key=lambda count: (frequencies[count], count), default=1)


def _crossed(runs: pd.DataFrame, factors: Sequence[str]) -> list[str]:
    """Return the factors that vary here, less those that follow others, as a certificate may."""
    kept = [factor for factor in factors if runs[factor].nunique(dropna=False) > 1]
    n_cells = len(runs[kept].drop_duplicates())
    for factor in reversed(kept):
        others = [other for other in kept if other != factor]
        if others and len(runs[others].drop_duplicates()) == n_cells:
            kept = others
    return kept
