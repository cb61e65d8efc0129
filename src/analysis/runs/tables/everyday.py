"""Columns under everyday headings also get our names, where their cells agree.

The user's own column stays beside ours, so that it can still be asked for by its name.
"""

import re
from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

import pandas as pd

from analysis.headings import Meaning, meaning_of
from analysis.readers.columns import Columns, Mapped
from analysis.runs.tables.column_types import ColumnTyper
from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import KNOWN_COLUMNS, is_missing, parse_quantity, split_unit
from analysis.units import units_of
from analysis.vocabulary import METRICS
from analysis.wording import listing

_NUMBERED = re.compile(r"(?i)(?:run|rep|trial|r|#)?[ _-]?\d{1,4}")
_ROUND_RATE = 10  # a rate that was set is a multiple of this
_LEAST_SWEEP = 1.5  # and its highest level is this many times its lowest


class Everyday(NamedTuple):
    """A column of the table, and what its heading means."""

    theirs: str
    meaning: Meaning

    @property
    def entry(self) -> Mapped:
        """The column as the option `columns` would map it."""
        return Mapped(self.meaning.ours, self.theirs, self.meaning.scale, self.meaning.unit)


def everyday_columns(table: TextTable, mapping: Columns, labels: Collection[str]) -> list[Everyday]:
    """Return the columns that stand for one of ours. Those in `labels` are never a metric."""
    if table.is_export:
        return []
    spoken_for = {entry.theirs for entry in mapping.mapped if entry.ours != entry.theirs}
    spoken_for |= {*mapping.ignored, *(rule.column for rule in mapping.failed)}
    taken = {*table.columns, *(entry.ours for entry in mapping.mapped)}
    rivals = defaultdict(list)
    for name, column in table.columns.items():
        if name in spoken_for or name in METRICS or (name in KNOWN_COLUMNS and name != "run"):
            continue
        meaning = meaning_of(table.headings.get(name, name))
        if meaning is None or meaning.ours in taken:
            continue
        if name in labels and (meaning.ours in METRICS or name == "run"):
            continue
        if _cells_agree(Everyday(name, meaning), column):
            rivals[meaning.ours].append(Everyday(name, meaning))
    return [column for columns in rivals.values() for column in _chosen(columns, table)]


def with_our_names(
    frame: pd.DataFrame, columns: list[Everyday], typer: ColumnTyper
) -> pd.DataFrame:
    """Return the typed table with a column under our name for each everyday one."""
    table = typer.table
    ours: dict[str, pd.Series] = {}
    for column in columns:
        name = column.meaning.ours
        cells = table.columns[column.theirs]
        if name in METRICS and "failure" in frame:  # a failed row may hold anything
            has_failed = frame["failure"].notna().to_numpy()
            cells = cells.replaced(has_failed, TextColumn.repeated("", len(cells)))
        values = typer.typed(column.entry, cells)
        if name == "failed_percent":
            values = _failed_percent(column, values, table)
        ours[name] = pd.concat([ours[name], values], axis=1).max(axis=1) if name in ours else values
    named = frame.assign(**ours)
    for column in columns:
        name = column.meaning.ours
        if name == "requests_ok" and column.meaning.is_remainder:
            named = _with_total_less_failures(named)
        elif name == "requests_per_s" and _is_swept_rate(named):
            named = named.rename(columns={name: "fixed_rate_per_s"})
            text = f"{column.theirs} has a few round values, so it counts as a rate that was set"
            table.note(f"{text}; if it was measured, map {name}={column.theirs}.", "columns")
    return named


def _cells_agree(everyday: Everyday, column: TextColumn) -> bool:
    """Return whether most cells are what the heading promises, with a unit if it has none."""
    ours = everyday.meaning.ours
    if ours == "repetition":
        are_numbered = all(_NUMBERED.fullmatch(text) or not text for text in column.samples)
        return are_numbered and len(column.distinct.texts) > 1
    needs_unit = bool(units_of(ours)) and not everyday.meaning.unit and ours != "failed_percent"

    def is_quantity(text: str) -> bool:
        if is_missing(text) or (needs_unit and not split_unit(text)[1]):
            return False
        return any(parse_quantity(everyday.entry, text, mark) is not None for mark in ".,")

    return bool(column.where(is_quantity).sum() > (~column.where(is_missing)).sum() / 2)


def _chosen(rivals: list[Everyday], table: TextTable) -> list[Everyday]:
    """Return those to use among the columns for one of ours, and note a choice that is open."""
    plain = [
        column
        for column in rivals
        if not (column.meaning.is_remainder or column.meaning.may_be_one_request)
        and column.theirs != "run"
    ]
    best = plain or rivals
    if len(best) == 1:
        return best
    ours = best[0].meaning.ours
    names = listing([column.theirs for column in best], plain=True)
    if ours in ("requests_failed", "failed_percent"):
        table.note(f"As {names} may overlap, {ours} is the largest of them.", "columns")
        return best
    text = f"Each of {names} could be {ours}; choose one with the columns option"
    table.note(f"{text}, as {ours}={_as_option(best[0])}.", "columns")
    return []


def _as_option(column: Everyday) -> str:
    unit = column.meaning.unit
    return f"{column.theirs}:{unit}" if unit else column.theirs


def _failed_percent(column: Everyday, values: pd.Series, table: TextTable) -> pd.Series:
    """Return the failures in per cent. Shares without a unit are fractions, if none is over 1."""
    texts = table.columns[column.theirs].samples
    is_bare = not column.meaning.unit and not any(text.endswith("%") for text in texts)
    if is_bare and "percent" not in column.theirs and 0 < values.max() <= 1:
        values = 100 * values
        if not column.meaning.is_remainder:
            text = f"{column.theirs} has no unit, and is read as a fraction of 1"
            table.note(f"{text}; for per cent, map failed_percent={column.theirs}.", "columns")
    return (100 - values).round(10) if column.meaning.is_remainder else values


def _with_total_less_failures(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the table with `requests_ok` worked out from the total in it, or else without it."""
    total = frame["requests_ok"]
    if "requests_failed" in frame and not (frame["requests_failed"] > total).any():
        return frame.assign(requests_ok=total - frame["requests_failed"])
    if "failed_percent" in frame:
        return frame.assign(requests_ok=(total * (1 - frame["failed_percent"] / 100)).round())
    return frame.drop(columns="requests_ok")


def _is_swept_rate(frame: pd.DataFrame) -> bool:
    """Return whether the rate takes round values far apart, each repeatedly, beside a time."""
    rates = frame["requests_per_s"].dropna()
    has_time = any(name.startswith("latency_") and name in METRICS for name in frame)
    if "fixed_rate_per_s" in frame or not has_time or (rates % _ROUND_RATE).any():
        return False
    return bool(rates.value_counts().min() > 1 and rates.max() >= _LEAST_SWEEP * rates.min() > 0)
