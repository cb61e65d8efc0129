"""The outcome of one health check."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from analysis import wording
from analysis.design.cells import cell_numbers, differs_within, varies

_MOST_CONDITIONS = 2


class Check(NamedTuple):
    """What one check found.

    Attributes
    ----------
    name : str
        What was checked. It is also the kind of the doubt that a warning raises.
    verdict : {"passed", "warning", "not checked"}
    observed, next_step : str
        Whole sentences: the evidence, and what to do about it.
    flagged : tuple
        The index labels of the runs at fault.
    """

    name: str
    verdict: Literal["passed", "warning", "not checked"]
    observed: str
    next_step: str = ""
    flagged: tuple[Hashable, ...] = ()

    @property
    def warning(self) -> str:
        """What a result says of it."""
        return f"{self.observed} {self.next_step}".strip()


def where(rows: pd.DataFrame, among: pd.DataFrame, cell: Sequence[str]) -> str:
    """Return how many of the runs `rows` are, and their commonest conditions.

    For example, `4 of 70 runs (HTTP/2, 5 kB; HTTP/2, 30 kB)`.
    """
    share = f"{len(rows):,} of {wording.count(len(among), 'run')}"
    factors = _factors_worth_naming(among, cell)
    if not factors:
        return share
    _, firsts, counts = np.unique(
        cell_numbers(rows, factors), return_index=True, return_counts=True
    )
    commonest = firsts[np.argsort(-counts, kind="stable")[:_MOST_CONDITIONS]]
    columns = {factor: rows[factor].tolist() for factor in factors}
    names = []
    for run in commonest:
        levels = {factor: each[run] for factor, each in columns.items() if pd.notna(each[run])}
        names.append(wording.condition(levels))
    if len(counts) > len(commonest):
        names.append(f"{len(counts) - len(commonest):,} more")
    return f"{share} ({'; '.join(names)})"


def _factors_worth_naming(runs: pd.DataFrame, cell: Sequence[str]) -> list[str]:
    """Return the factors that tell conditions apart, less any that follows from an earlier one."""
    factors = []
    for place, factor in enumerate(cell):
        is_free = all(differs_within(runs, factor, [earlier]) for earlier in cell[:place])
        if is_free and varies(runs[factor]):
            factors.append(factor)
    return factors
