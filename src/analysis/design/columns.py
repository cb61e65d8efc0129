"""Reading the columns of a run table, which may lack any of them."""

import difflib
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis import wording
from analysis.errors import DataError
from analysis.vocabulary import FACTS

# The columns that an analysis adds have a capital, which no heading of a loaded table has.
GROUP, ROLES = "Group", "Roles"
REPETITION = "repetition"
RTT, RATE, LOSS = "link_rtt_ms", "link_down_mbit_per_s", "link_loss_percent"


def has(runs: pd.DataFrame, *columns: str) -> bool:
    """Return whether some run has a value in all of `columns`."""
    if runs.empty or not all(column in runs for column in columns):
        return False
    return bool(np.all([filled(runs, column) for column in columns], axis=0).any())


def filled(runs: pd.DataFrame, column: str) -> np.ndarray:
    """Return, for each run, whether it has a value in a column."""
    if column not in runs:
        return np.zeros(len(runs), bool)
    return np.asarray(pd.notna(runs[column].values))


def numbers(runs: pd.DataFrame, column: str) -> pd.Series:
    """Return a column as floats, which are all NaN if the table lacks it."""
    if column not in runs:
        return pd.Series(np.nan, runs.index)
    return as_numbers(runs[column])


def as_numbers(values: pd.Series) -> pd.Series:
    """Return the values as floats, with NaN for each that is no number."""
    if not is_numeric_dtype(values):
        values = pd.to_numeric(values, errors="coerce")
    return values.astype(float)


def has_text(runs: pd.DataFrame, column: str) -> pd.Series:
    """Return, for each run, whether something is written in a column."""
    return pd.Series(texts(runs, column) != "", runs.index)


def texts(runs: pd.DataFrame, column: str) -> np.ndarray:
    """Return a column as a plain array in which a blank is '', for comparing with text."""
    if column not in runs:
        return np.full(len(runs), "", object)
    return np.asarray(runs[column].to_numpy(object, na_value=""))


def only(runs: pd.DataFrame, columns: Iterable[str]) -> pd.DataFrame:
    """Return the runs with those of `columns` that they have.

    Choosing rows takes time for every column, so a step that does so often narrows the table first.
    """
    present = [column for column in dict.fromkeys(columns) if column in runs]
    return runs.take([runs.columns.get_loc(column) for column in present], axis=1)


def with_columns(runs: pd.DataFrame, columns: Sequence[str]) -> pd.DataFrame:
    """Return the runs with an empty column for each of `columns` that they lack."""
    return runs.reindex(columns=list(dict.fromkeys([*runs, *columns])))


def nearest(typed: Any, names: Iterable[Any]) -> str:
    """Return ` Did you mean 'server'?`, or nothing where no name is near."""
    spellings = {str(name).lower(): str(name) for name in names}
    close = difflib.get_close_matches(str(typed).lower(), spellings, n=1, cutoff=0.5)
    return f" Did you mean {spellings[close[0]]!r}?" if close else ""


def require_columns(runs: pd.DataFrame, columns: Iterable[str]) -> None:
    """Raise `DataError` unless the table has each of `columns`, naming those that it has."""
    for column in columns:
        if column in runs:
            continue
        held = [name for name in runs if runs[name].count() and name != ROLES]
        usable = [name for name in held if name not in FACTS or name == REPETITION]
        raise DataError(
            f"the runs have no column {column!r}.{nearest(column, held)} "
            f"They have {wording.listing(usable, most=20) or 'none'}."
        )


def origin_of(runs: pd.DataFrame) -> str:
    """Return `measured` or `published`. One answer never rests on both."""
    if "origin" not in runs or runs.empty:
        return "measured"
    origins = sorted(runs["origin"].fillna("measured").unique())
    if len(origins) > 1:
        raise DataError(f"the runs mix {wording.listing(origins)} numbers; select one origin")
    return str(origins[0])
