"""The filters of a view: the values on offer, the runs that they keep, and the same as code."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from analysis.design.cells import levels

Picked = Mapping[str, Sequence[Any]]  # the values to keep of each factor, among its `choices`


def choices(column: pd.Series) -> list[Any]:
    """Return a factor's values as code can spell them. Dates and the like are given as text."""
    values = _values(column)
    return values if _are_literals(values) else _values(column.dropna().astype(str))


def kept(runs: pd.DataFrame, picked: Picked) -> pd.DataFrame:
    """Return the runs that have one of the picked values in every factor."""
    keep = pd.Series(True, index=runs.index)
    for factor, values in picked.items():
        column = runs[factor]
        if not _are_literals(_values(column)):
            column = column.astype(str)
        keep &= column.isin(values)
    return runs[keep]


def keeping_code(runs: pd.DataFrame, picked: Picked, variable: str) -> list[str]:
    """Return the lines that cut the table in `variable` down as `kept` does."""
    lines = []
    for factor, values in picked.items():
        column = f"{variable}[{factor!r}]"
        if not _are_literals(_values(runs[factor])):
            column += ".astype(str)"
        lines.append(f"{variable} = {variable}[{column}.isin({list(values)!r})]")
    return lines


def _values(column: pd.Series) -> list[Any]:
    return list(pd.Series(levels(column)).tolist())  # Python's own numbers, and not NumPy's


def _are_literals(values: Sequence[Any]) -> bool:
    return all(
        type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value))
        for value in values
    )
