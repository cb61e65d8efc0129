"""The filters by which a claim names its runs, such as `protocol=h3 file_size_kb=~100`.

A term wants one of several alternatives, which `|` parts. Each is a value or a pattern such as
`krah-*`, a range such as `8..32`, the value nearest to one as `~100`, `min`, `max`, or `none`.
"""

import functools
import math
import re
import shlex
from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.design.columns import as_numbers
from analysis.errors import DataError

_NEAR = 1.5  # ~100 reaches from 100 / 1.5 to 100 * 1.5
_NEEDS_QUOTES = re.compile(r"""[\s"'\\]""")


class Term(NamedTuple):
    """One part of a filter: a column, and what it should hold."""

    column: str
    wanted: str

    def __str__(self) -> str:
        return f"{self.column}={self.wanted}"


@functools.cache  # many claims share a filter
def terms(text: str) -> tuple[Term, ...]:
    """Return the terms of a filter, or raise `DataError` if it is none."""
    try:
        return tuple(_term(word) for word in shlex.split(text))
    except ValueError as error:
        example = "protocol=h3 connections=8..32"
        raise DataError(f"a filter looks like {example}, not {text!r}") from error


def _term(word: str) -> Term:
    """Return a term, or raise `ValueError` if a part is missing or a number cannot be read."""
    column, _, wanted = word.partition("=")
    if not column or not wanted:
        raise ValueError(word)
    for alternative in wanted.split("|"):
        if alternative.startswith("~"):
            _target(alternative)
        elif ".." in alternative:
            _ends(alternative)
    return Term(column, wanted)


def _target(alternative: str) -> float:
    """Return the 100 of `~100`. Nearness is a ratio, so it must be above 0."""
    target = float(alternative.removeprefix("~"))
    if target <= 0:
        raise ValueError(alternative)
    return target


def _ends(span: str) -> tuple[float, float]:
    least, most = span.split("..")
    return float(least or "-inf"), float(most or "inf")


def columns_of(text: str) -> list[str]:
    """Return the columns that a filter names."""
    return [term.column for term in terms(text)]


def column_of(runs: pd.DataFrame, name: str) -> pd.Series:
    """Return a column, which is blank throughout if the table lacks it."""
    return runs[name] if name in runs else pd.Series(np.nan, runs.index)


def matching(runs: pd.DataFrame, column: str, wanted: str) -> pd.Series:
    """Return, for each run, whether its `column` holds what is wanted."""
    return pd.Series(matches(column_of(runs, column), wanted), runs.index)


def matches(values: pd.Series, wanted: str) -> np.ndarray:
    """Return, for each value, whether it is one of the alternatives in `wanted`."""
    found = np.zeros(len(values), bool)
    for alternative in wanted.split("|"):
        found |= _matches_one(values, alternative)
    return found


def _matches_one(values: pd.Series, wanted: str) -> np.ndarray:
    if wanted == "none":
        return np.isin(values.to_numpy(object, na_value=""), ["none", ""])
    if wanted in ("min", "max"):
        amounts = _amounts(values)
        return np.asarray(amounts == pd.Series(amounts).agg(wanted))
    if wanted.startswith("~"):
        return _nearest(_amounts(values), _target(wanted))
    if ".." in wanted:
        least, most = _ends(wanted)
        amounts = _amounts(values)
        return (least <= amounts) & (amounts <= most)
    codes, levels = pd.factorize(values.values)
    fits = [fnmatchcase(_spelt(level).lower(), wanted.lower()) for level in levels]
    return np.isin(codes, np.flatnonzero(fits))


def _amounts(values: pd.Series) -> np.ndarray:
    return np.asarray(as_numbers(values))


def _nearest(amounts: np.ndarray, target: float) -> np.ndarray:
    """Return which amounts are the nearest to `target` by ratio, if any is near enough."""
    positive = np.where(amounts > 0, amounts, np.inf)
    distances = np.abs(np.log(positive / target))
    nearest = distances == distances.min(initial=np.inf)
    return np.asarray(nearest & (distances <= math.log(_NEAR)))


def _spelt(value: object) -> str:
    """Return a value as a filter spells it."""
    if pd.isna(value):
        return "none"
    if isinstance(value, bool | np.bool_):  # YAML and pandas read on and off so
        return "on" if value else "off"
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def describing(runs: pd.DataFrame, columns: Iterable[str], among: np.ndarray | None = None) -> str:
    """Return the filter that spells out what the runs, or those `among` them, hold in `columns`."""
    parts = []
    for column in dict.fromkeys(columns):
        if column not in runs:
            continue
        values = runs[column].array if among is None else runs[column].array[among]
        held = "|".join(sorted({_spelt(value) for value in values.unique()}))
        if _NEEDS_QUOTES.search(held):
            held = shlex.quote(held)
        parts.append(f"{column}={held}")
    return " ".join(parts)
