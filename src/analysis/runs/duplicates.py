"""Telling rows that were entered twice from figures that coincide."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.errors import Caveat
from analysis.runs.cells import KNOWN
from analysis.vocabulary import METRICS
from analysis.wording import listing

_BEYOND_CHANCE = 5  # this many rows do not all come again by chance
_LABELS = ("run", "repetition", "started_at")


def duplicate_notes(table: pd.DataFrame, lines: list[int]) -> Iterator[Caveat]:
    """A note if the table repeats rows exactly. Without `lines`, rows are counted from 1."""
    own = table.select_dtypes("float").columns.difference(list(KNOWN))
    measured = [name for name in table if name in METRICS or name in own]
    figured = table[measured].notna().any(axis=1)
    table = table if figured.all() else table[figured]
    cell = _key(table.drop(columns=measured), np.zeros(len(table), np.uint64))
    row = _key(table[measured], cell)
    if np.diff(np.sort(row)).all():
        return
    copies = table.index[pd.Index(row).duplicated()]
    labelled = any(name in table and table[name].notna().all() for name in _LABELS)
    if _beyond_chance(pd.factorize(row)[0], pd.factorize(cell)[0], labelled):
        places = [lines[row] if lines else row + 1 for row in copies]
        said = (
            "1 row is a duplicate" if len(copies) == 1 else f"{len(copies):,} rows are duplicates"
        )
        text = (
            f"{said} of earlier rows ({'line' if lines else 'row'} {listing(places, 5)}). Each "
            "counts as a run, which makes intervals too narrow and p-values too small; unless "
            "they were measured apart, remove them from the table."
        )
        yield Caveat(text, "duplicate", copies.tolist())


def _key(table: pd.DataFrame, key: NDArray[Any]) -> NDArray[Any]:
    """`key`, hashed with each row's cells."""
    for _, column in table.items():
        values = (
            column.to_numpy() if column.dtype in ("float64", "int64") else column.factorize()[0]
        )
        key = pd.util.hash_array(key ^ values.view(np.uint64))
    return key


def _beyond_chance(row: NDArray[Any], cell: NDArray[Any], labelled: bool) -> bool:
    """Counts and rounded figures repeat by themselves, but not under one label, nor in step.

    Distinct rows and cells are numbered as they first appear.
    """
    first = np.diff(np.maximum.accumulate(row), prepend=-1) > 0
    varied = np.bincount(cell[first]) > 1
    varies = varied[cell]
    if labelled and varies.mean() < 0.1:
        return True
    times = np.bincount(row[varies], minlength=len(row))
    distinct, most_alike = np.count_nonzero(times), np.bincount(times)[2:].max(initial=0)
    if most_alike >= 0.8 * distinct and distinct - varied.sum() >= _BEYOND_CHANCE - 1:
        return True
    # A block that was pasted again counts upwards.
    row = row[varies]
    again = ~first[varies] & (times[row] == 2)
    block = np.cumsum(~again | (np.diff(row, prepend=-2) != 1))
    return bool(np.bincount(block[again]).max(initial=0) >= _BEYOND_CHANCE)
