"""Which point of a history each run belongs to, and the order of those points."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from analysis import wording
from analysis.design.cells import cell_numbers, differs_within
from analysis.design.roles import design_of
from analysis.design.timeline import are_hashes, as_labels, commit_column, release_column
from analysis.errors import DataError
from analysis.runs.pattern import natural_order
from analysis.stats.steps.changes import FEWEST_POINTS
from analysis.topics.history.dates import date_column, holds_dates, read_dates

_NIGHT_S = 6 * 3600  # a longer pause always begins a new point
_SHORT_PAUSE = 0.25  # of the usual pause between points
_IN_ORDER = 0.85  # the share of steps from one commit to another that must go forward
_LEAST_RUN_S = 0.5  # files that were written closer together were copied, not measured
_PRE_RELEASE = re.compile(r"(?i)[-_.]?(?:alpha|beta|pre|dev|rc|(?<=\d)[ab](?=\d))")
_SHORTEST_HASH = 6
_DAY_COUNTERS = ("date", "night", "day")  # as numbers, such as a spreadsheet's
_BY_ROWS = "No run has a date, so the first row is taken for the oldest."
_BY_FILES = "No run has a date, so the commits are in the order in which their files were written."
_HOW_TO_ORDER = (
    "add a date, or give the parameter commits a file from `git log --reverse --format=%H`"
)


class UnknownOrderError(DataError):
    """Nothing says which commit came first."""


class Order(NamedTuple):
    """Each run's point, from 0 for the oldest, and what was `assumed` to get it, if anything."""

    points: pd.Series
    assumed: str = ""


def ordering_column(runs: pd.DataFrame) -> str:
    """Return the default `x`: a date, else a day's or build's number, else the commit, or ""."""
    commit, release = commit_column(runs), release_column(runs)
    if release and commit and runs[release].nunique() < runs[commit].nunique():
        release = ""
    counted = [name for name in _DAY_COUNTERS if name in runs and is_numeric_dtype(runs[name])]
    days = next((name for name in counted if runs[name].nunique() >= FEWEST_POINTS), "")
    return date_column(runs) or days or release or commit


def points_along(runs: pd.DataFrame, x: str, commit: str, folder: Path | None) -> Order:
    """Return the order of runs that all have `x`. With no `x`, each row is a point of its cell."""
    if not x:
        return Order(runs.groupby(cell_numbers(runs, design_of(runs).cell)).cumcount(), _BY_ROWS)
    if holds_dates(runs[x]):
        return Order(_by_time(runs, read_dates(runs[x]), commit))
    labels = as_labels(runs[x])
    if _has_own_order(runs[x], labels, is_commit=x == commit):
        ordered = sorted(runs[x].unique(), key=_release_order)
        return Order(runs[x].astype(object).map({value: n for n, value in enumerate(ordered)}))
    date = date_column(runs)
    if date and not runs[date].hasnans:
        return Order(_by_time(runs, read_dates(runs[date]), x))
    if _is_sorted_by_hash(labels):
        return Order(_by_file_times(runs, labels, folder), _BY_FILES)
    return Order(_by_rows(runs, x), _BY_ROWS)


def points_in_log(labels: pd.Series, log: Path) -> pd.Series:
    """Return each run's point by the line of `log` that begins with its commit, however short."""
    try:
        lines = log.read_text("utf-8-sig", errors="replace").splitlines()
    except OSError as error:
        raise DataError(f"cannot read the list of commits: {error.strerror}", log) from None
    listed = [line.split()[0].lower() for line in lines if line.strip()]
    by_start: dict[str, list[int]] = {}
    for place, name in enumerate(listed):
        by_start.setdefault(name[:_SHORTEST_HASH], []).append(place)

    def place_of(label: str) -> int:
        for place in by_start.get(label[:_SHORTEST_HASH], []):
            if listed[place].startswith(label) or label.startswith(listed[place]):
                return place
        raise DataError(f"no line begins with the commit {label}", log)

    return _numbered(labels.map({label: place_of(label.lower()) for label in labels.unique()}))


def _numbered(keys: pd.Series) -> pd.Series:
    return keys.rank(method="dense").astype(int) - 1


def _has_own_order(column: pd.Series, labels: pd.Series, *, is_commit: bool) -> bool:
    """Return whether values are numbers or versions, as against hashes or names."""
    if is_numeric_dtype(column) and not is_commit:
        return True
    stems = {re.split(r"\d", label)[0] for label in labels.unique()}
    return len(stems) == 1 and not are_hashes(labels)


def _release_order(value: Any) -> Any:
    """Return a key by which 1.9 comes before 1.10-rc1, and that before 1.10."""
    if not isinstance(value, str):
        return value
    release, *candidate = _PRE_RELEASE.split(value, maxsplit=1)
    return natural_order(release), not candidate, natural_order(value)


def _by_time(runs: pd.DataFrame, times: pd.Series, commit: str) -> pd.Series:
    """Return the points of dated runs: one for each night, or for each commit within a night."""
    seconds = (times - times.min()).dt.total_seconds()
    if np.sign(seconds.diff()).sum() < 0:  # in a table with the newest first, so are those of a day
        seconds = seconds.iloc[::-1]
    seconds = seconds.sort_values(kind="stable")
    pauses = seconds.diff()
    longest = _NIGHT_S
    if not commit:
        longest = min(longest, _SHORT_PAUSE * pauses[pauses > 0].nlargest(FEWEST_POINTS).min())
    keys = pd.DataFrame({"night": (pauses > longest).cumsum()})
    if commit:
        keys["commit"] = runs[commit]
    points = keys.groupby(list(keys), sort=False, dropna=False, observed=True).ngroup()
    if commit and seconds.is_unique:
        _refuse_shuffled(points, _series_of(runs, commit).loc[points.index])
    return points.loc[runs.index]


def _series_of(runs: pd.DataFrame, x: str) -> pd.Series:
    """Return a number for each condition under which one value of `x` was measured."""
    others = [name for name in design_of(runs).cell if differs_within(runs, name, [x])]
    others = [name for name in others if not holds_dates(runs[name])]
    return pd.Series(cell_numbers(runs, others), runs.index)


def _by_rows(runs: pd.DataFrame, x: str) -> pd.Series:
    """Return the points in the order of the rows, also if a series that starts late is first."""
    labels, series = as_labels(runs[x]), _series_of(runs, x)
    ordered: list[str] = []
    for _, own in labels.groupby(series, sort=False):
        ordered = _merged(ordered, list(own.unique()))
    points = labels.map({label: place for place, label in enumerate(ordered)}).astype(int)
    _refuse_shuffled(points, series)
    return points


def _merged(known: Sequence[str], other: Sequence[str]) -> list[str]:
    """Return `known` with each new label of `other` just before the known one that follows it."""
    before: dict[str, list[str]] = {label: [] for label in known}
    waiting: list[str] = []
    for label in other:
        if label in before:
            before[label], waiting = waiting, []
        else:
            waiting.append(label)
    return [each for label in known for each in (*before[label], label)] + waiting


def _refuse_shuffled(points: pd.Series, series: pd.Series) -> None:
    moves = points.groupby(series).diff()
    moves = moves[moves.notna() & (moves != 0)]
    if len(moves) >= FEWEST_POINTS and (moves > 0).mean() < _IN_ORDER:
        raise UnknownOrderError(f"the commits were run or listed in no one order; {_HOW_TO_ORDER}")


def _is_sorted_by_hash(labels: pd.Series) -> bool:
    """Return whether hashes stand in the order of the alphabet, as a folder lists them."""
    names = list(labels.unique())
    if len(names) < FEWEST_POINTS or not are_hashes(labels):
        return False
    for key in (str.lower, natural_order):
        places = {name: place for place, name in enumerate(sorted(names, key=key))}
        if (np.diff([places[name] for name in names]) > 0).mean() > _IN_ORDER:
            return True
    return False


def _by_file_times(runs: pd.DataFrame, labels: pd.Series, folder: Path | None) -> pd.Series:
    """Return the points by when each commit's first file was written, if that can be believed."""
    if folder and folder.is_dir() and "run" in runs:
        paths = [folder / str(run) for run in runs["run"]]
        written = [path.stat().st_mtime if path.exists() else np.nan for path in paths]
        firsts = pd.Series(written, runs.index).groupby(labels).min().sort_values()
        is_spread = (firsts.diff().iloc[1:] > _LEAST_RUN_S).all()
        if is_spread and not _is_sorted_by_hash(firsts.index.to_series()):
            return _numbered(labels.map(firsts))
    first = wording.listing(labels.unique(), most=3)
    raise UnknownOrderError(f"the commits are sorted by their hashes ({first}); {_HOW_TO_ORDER}")
