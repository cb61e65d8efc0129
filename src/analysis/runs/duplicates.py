"""Telling rows that were entered twice from figures that coincide."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from analysis.doubts import Doubt
from analysis.runs.tables.text_column import Mask, Positions, is_first_appearance
from analysis.runs.tables.values import KNOWN_COLUMNS
from analysis.vocabulary import METRICS
from analysis.wording import listing

_RUN_LABELS = ("run", "repetition", "started_at")
_BEYOND_CHANCE = 5  # this many rows do not all come again by chance
_FEW_ROWS = 0.1
_MOST_ROWS = 0.8


def duplicate_note(table: pd.DataFrame, lines: Positions | None = None) -> Doubt | None:
    """Return a note on the rows that copy others. Without `lines`, rows count from 1."""
    table = table.drop(columns=["warnings", "warning_kinds"], errors="ignore")
    own_figures = set(table.select_dtypes("float")) - KNOWN_COLUMNS
    figures = [name for name in table if name in METRICS or name in own_figures]
    has_figure = table[figures].notna().any(axis=1)
    if not has_figure.all():
        table = table[has_figure]
    label_hashes = _hashes(table.drop(columns=figures), np.zeros(len(table), np.uint64))
    row_hashes = _hashes(table[figures], label_hashes)
    all_differ = np.diff(np.sort(row_hashes)).all()  # quicker than a hash table, at this size
    if all_differ:
        return None
    row_codes, _ = pd.factorize(row_hashes)
    label_codes, _ = pd.factorize(label_hashes)
    names_its_runs = any(name in table and table[name].notna().all() for name in _RUN_LABELS)
    if not _is_beyond_chance(row_codes, label_codes, names_its_runs):
        return None
    copies = table.index[~is_first_appearance(row_codes)]
    return Doubt(_wording(copies.to_numpy(), lines), "duplicate", copies.tolist())


def _wording(copies: Positions, lines: Positions | None) -> str:
    count = "1 row that duplicates" if len(copies) == 1 else f"{len(copies):,} rows that duplicate"
    if lines is None:
        places = f"row {listing((copies + 1).tolist(), 5)}"
    else:
        places = f"line {listing(lines[copies].tolist(), 5)}"
    advice = "If they were measured apart, give each its own repetition."
    return f"Left out: {count} earlier ones ({places}). {advice}"


def _hashes(table: pd.DataFrame, hashes: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """Return each row's hash, mixed with its cells in this table."""
    for _, column in table.items():
        if column.dtype in ("float64", "int64"):
            numbers = column.to_numpy()
        else:
            numbers, _ = column.factorize()
        hashes = pd.util.hash_array(hashes ^ numbers.view(np.uint64))
    return hashes


def _is_beyond_chance(row_codes: Positions, label_codes: Positions, names_its_runs: bool) -> bool:
    """Return whether the repeated rows are copies.

    Counts and rounded figures repeat by themselves, but not under one run's label, nor in step.
    The codes number the distinct rows, and their distinct labels, as they first appear.
    """
    is_first = is_first_appearance(row_codes)
    figures_vary = np.bincount(label_codes[is_first]) > 1  # for each label
    under_varying_label = figures_vary[label_codes]
    if names_its_runs and under_varying_label.mean() < _FEW_ROWS:
        return True
    # Where a figure never varies, as a count of descriptors may not, a repeat proves nothing.
    telling_codes = row_codes[under_varying_label]
    appearances = np.bincount(telling_codes, minlength=len(row_codes))
    if _all_come_equally_often(appearances, int(figures_vary.sum())):
        return True
    is_only_copy = ~is_first[under_varying_label] & (appearances[telling_codes] == 2)
    return _longest_pasted_block(telling_codes, is_only_copy) >= _BEYOND_CHANCE


def _all_come_equally_often(appearances: Positions, label_count: int) -> bool:
    """Return whether most distinct rows come twice, or thrice, as in a table appended to itself."""
    distinct_rows = np.count_nonzero(appearances)
    rows_by_appearances = np.bincount(appearances)
    repeated_alike = rows_by_appearances[2:].max(initial=0)
    coincidences = distinct_rows - label_count  # each label's first row sets the count
    return bool(repeated_alike >= _MOST_ROWS * distinct_rows and coincidences >= _BEYOND_CHANCE - 1)


def _longest_pasted_block(row_codes: Positions, is_copy: Mask) -> int:
    """Return the most copies that follow each other in the order of their originals."""
    follows_previous = np.diff(row_codes, prepend=-2) == 1
    block_numbers = np.cumsum(~(is_copy & follows_previous))
    return int(np.bincount(block_numbers[is_copy]).max(initial=0))
