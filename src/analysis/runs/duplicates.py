"""Telling rows that were entered twice from figures that coincide."""

from collections.abc import Iterator

import pandas as pd

from analysis.errors import Caveat
from analysis.runs.cells import KNOWN
from analysis.vocabulary import METRICS
from analysis.wording import listing

_BEYOND_CHANCE = 5  # this many rows do not all come again by chance


def duplicate_notes(table: pd.DataFrame, lines: list[int]) -> Iterator[Caveat]:
    """A note if the table repeats rows exactly. Without `lines`, rows are counted from 1."""
    own = table.select_dtypes("float").columns.difference(list(KNOWN))
    measured = [name for name in table if name in METRICS or name in own]
    table = table[table[measured].notna().any(axis=1)]
    copies = table.index[table.duplicated()]
    if len(copies) and _beyond_chance(table, measured):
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


def _beyond_chance(table: pd.DataFrame, measured: list[str]) -> bool:
    """Counts and rounded figures repeat by themselves, but not under one label, nor in step."""
    labels = [name for name in table if name not in measured]
    row = table.groupby(list(table), dropna=False, sort=False).ngroup()
    cell = table.groupby(labels or (lambda _: 0), dropna=False).ngroup()
    varies = row.groupby(cell).transform("nunique") > 1
    if {"run", "repetition", "started_at"} & set(table.dropna(axis=1)) and varies.mean() < 0.1:
        return True
    row, cell = row[varies], cell[varies]
    times = row.value_counts()
    most_alike = times[times > 1].value_counts().max()
    if most_alike >= 0.8 * len(times) and len(times) - cell.nunique() >= _BEYOND_CHANCE - 1:
        return True
    # Rows are numbered as they first appear, so a block that was pasted again counts upwards.
    again = row.duplicated() & (row.map(times) == 2)
    block = (~again | (row.diff() != 1)).cumsum()
    return bool(again.groupby(block).sum().max() >= _BEYOND_CHANCE)
