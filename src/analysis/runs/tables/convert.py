"""A table of text becomes a DataFrame under our names, as the `columns` option directs."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.headings import meaning_of
from analysis.readers.columns import REQUEST_FIELDS, Columns, Mapped, Rule
from analysis.readers.delimited import column_name
from analysis.runs.tables.column_types import ColumnTyper, find_decimal_mark
from analysis.runs.tables.everyday import everyday_columns, with_our_names
from analysis.runs.tables.running_totals import interim_reports
from analysis.runs.tables.single_requests import without_requests_as_runs
from analysis.runs.tables.spreadsheet_rows import fill_merged_cells, is_summary, without_summaries
from analysis.runs.tables.text_column import Positions, TextColumn
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import KNOWN_COLUMNS, TRUTH_VALUES, VERBATIM_COLUMNS, is_missing
from analysis.runs.tables.wide import melted
from analysis.vocabulary import METRICS
from analysis.wording import listing

MAX_LEVELS = 20  # an unmapped column of numbers with more values is not kept


class TypedTable(NamedTuple):
    """A table under our names, the notes on how it was read, and each row's line if it has one."""

    frame: pd.DataFrame
    notes: list[Doubt]
    lines: Positions | None


def convert_table(table: TextTable, columns: Columns, labels: Collection[str] = ()) -> TypedTable:
    """Return a typed row for each run of the table.

    `labels` are the columns that were not measured, whatever their headings suggest. With `run`
    among them, each row stands for a folder of raw files.
    """
    names_folders = "run" in labels
    table.columns.pop("table_line", None)
    if not table.is_export:
        mapped = {entry.theirs: entry.ours for entry in columns.mapped}
        used = [name for name in table.columns if name not in columns.ignored]
        our_names = {name: mapped.get(name, name) for name in used}
        table = without_summaries(table, our_names)
        fill_merged_cells(table, our_names, only_note=names_folders or not table.has_lines)
        table, columns = melted(table, columns)
    mapping = mapping_for(table, columns, table.paths[0])
    decimal = mapping.decimal or find_decimal_mark(table, _entries(table, mapping))
    frame = typed_frame(table, mapping, decimal, labels=labels)
    if not (table.is_export or names_folders):
        table, frame = _without_interim_reports(table, frame)
    if any(entry.ours in METRICS for entry in mapping.mapped):
        frame = _without_unmapped_columns(frame, mapping, table)
    elif not (table.is_export or names_folders):
        frame = without_requests_as_runs(frame, table)
    is_one_text_file = table.has_lines and len(table.paths) == 1
    return TypedTable(frame, table.notes, table.lines if is_one_text_file else None)


def _without_interim_reports(
    table: TextTable, frame: pd.DataFrame
) -> tuple[TextTable, pd.DataFrame]:
    """Return the table and its typed rows with only the last of each run's running totals."""
    interim = interim_reports(frame)
    if not interim.any():
        return table, frame
    text = "The rows are running totals, and not repetitions, so only each run's last is kept"
    last = np.flatnonzero(~interim)
    table.note(f"{text}: {table.places(last)}.", "rows")
    return table.take(last), frame.iloc[last].reset_index(drop=True)


def mapping_for(table: TextTable, columns: Columns, path: Path | None) -> Columns:
    """Return the part of `columns` that is about runs. Refuse it if a column is not there."""
    if table.is_export:
        return replace(columns, mapped=(), failed=())
    if columns.describes_requests:
        about_runs = [entry for entry in columns.mapped if _is_about_runs(entry, table)]
        columns = replace(columns, mapped=tuple(about_runs), failed=())
    for name in columns.theirs:
        if name in table.columns:
            continue
        cause = f"no column {name} among {listing(table.columns, 30, plain=True)}"
        for entry in columns.mapped:
            if entry.theirs == name and entry.ours in table.columns:
                raise DataError(f"{cause}; our name comes first: {name}={entry.ours}", path)
        raise DataError(cause, path)
    return columns


def typed_frame(
    table: TextTable,
    mapping: Columns,
    decimal: str = ".",
    *,
    labels: Collection[str] = (),
    metrics_in_files: bool = False,
) -> pd.DataFrame:
    """Return the typed columns under our names. A row that `mapping` calls failed gets `failure`.

    `metrics_in_files` says that raw files hold the metrics, so that every column here is a label.
    """
    entries = _entries(table, mapping)
    failures = _failures(table, entries, mapping, decimal)
    has_failed = ~failures.is_empty() if failures is not None else None
    everyday = everyday_columns(table, mapping, table.columns if metrics_in_files else labels)
    has_metric = any(entry.ours in METRICS for entry in entries)
    has_metric |= any(column.meaning.ours in METRICS for column in everyday)
    figures = {column.theirs for column in everyday if column.meaning.ours in METRICS}
    typer = ColumnTyper(table, decimal, metrics_are_known=metrics_in_files or has_metric)
    typed: dict[str, pd.Series] = {}
    for entry in entries:
        column = _with_renamed_values(table, entry, mapping)
        if entry.ours == "failure":
            column = column.map(_stated_failure)
        if entry.ours in METRICS and has_failed is not None:  # a failed row may hold anything
            column = column.replaced(has_failed, TextColumn.repeated("", len(table)))
        if entry.ours in figures:
            typed[entry.ours] = typer.figures(entry, column)
        else:
            typed[entry.ours] = typer.typed(entry, column)
    if failures is not None:
        typed["failure"] = failures.to_series()
    absent = [name for name in mapping.ignored if name not in table.columns]
    absent += [f"{name}[{old}]" for name, old, _ in mapping.renamed if name not in typed]
    if absent:
        table.note(f"The table has no {listing(absent, plain=True)} to change.", "columns")
    frame = pd.DataFrame(typed, pd.RangeIndex(len(table)), copy=False)
    return with_our_names(frame, everyday, typer) if everyday else frame


def _is_about_runs(entry: Mapped, table: TextTable) -> bool:
    """Return whether an entry is meant for the table, rather than for the runs' request logs."""
    if entry.ours == "protocol":
        return entry.theirs in table.columns
    return entry.ours not in REQUEST_FIELDS


def _entries(table: TextTable, mapping: Columns) -> list[Mapped]:
    """Return an entry for each column of the result. An unmapped column keeps its name."""
    entries = []
    for name in table.columns:
        mapped = [entry for entry in mapping.mapped if entry.theirs == name]
        if mapped:
            entries += mapped
        elif mapping.get(name) is None and name not in mapping.ignored:
            entries.append(Mapped(name, name))
    return entries


def _with_renamed_values(table: TextTable, entry: Mapped, mapping: Columns) -> TextColumn:
    """Return an entry's column, changed as in `protocol[QUIC]=h3`."""
    column = table.columns[entry.theirs]
    new_values = {old: new for ours, old, new in mapping.renamed if ours == entry.ours}
    if not new_values:
        return column
    present = {column_name(text) for text in column.distinct.texts}
    absent = listing(sorted(new_values.keys() - present), plain=True)
    if not present.issuperset(new_values):
        table.note(f"In {entry.ours}, found no {absent} to rename.", "columns")
    return column.map(lambda text: new_values.get(column_name(text), text))


def _failures(
    table: TextTable, entries: list[Mapped], mapping: Columns, decimal: str
) -> TextColumn | None:
    """Return the first cause of each row's failure, or None if no row failed."""
    stated = [table.columns[entry.theirs] for entry in entries if entry.ours == "failure"]
    causes = [column.map(_stated_failure) for column in stated]
    for rule in mapping.failed:
        causes.append(table.columns[rule.column].map(partial(_failure_by_rule, rule, decimal)))
    if not any(cause.has_text() for cause in causes):
        return None
    failures, *later_causes = causes
    for cause in later_causes:
        failures = failures.replaced(failures.is_empty(), cause)
    return failures


def _stated_failure(text: str) -> str:
    """Return a cell of the column `failure`, empty if it says `no`, `0` or the like."""
    denies_failure = is_missing(text) or TRUTH_VALUES.get(text.lower()) is False
    return "" if denies_failure else text


def _failure_by_rule(rule: Rule, decimal: str, text: str) -> str:
    if not rule.holds(text, decimal):
        return ""
    return f"{rule.column} is {text or 'empty'}"


def _without_unmapped_columns(
    frame: pd.DataFrame, mapping: Columns, table: TextTable
) -> pd.DataFrame:
    """Return the frame without unmapped columns, except those that may tell conditions apart.

    Such a column has few values, and still varies among runs that agree in those kept so far.
    """
    named = KNOWN_COLUMNS | {entry.ours for entry in mapping.mapped}
    measured = {name for name in frame if name in METRICS or _stands_beside_ours(name, frame)}
    named |= measured
    not_conditions = {*VERBATIM_COLUMNS, *measured, "repetition"}
    conditions = [name for name in frame if name in named and name not in not_conditions]
    good = frame[frame["failure"].isna()] if "failure" in frame else frame
    level_counts = {name: good[name].nunique() for name in frame if name not in named}
    for name in sorted(level_counts, key=lambda name: level_counts[name]):
        has_words = not pd.api.types.is_numeric_dtype(frame[name])
        has_recurring_words = has_words and level_counts[name] <= len(good) / 2
        has_few_levels = level_counts[name] <= MAX_LEVELS or has_recurring_words
        if has_few_levels and not is_summary(name) and _varies_within(good, name, conditions):
            conditions.append(name)
    unused = [name for name in level_counts if name not in conditions]
    if not unused:
        return frame
    text = (
        f"Left out the unmapped columns {listing(unused, 10, plain=True)}; "
        f"to keep one, add it to the columns option, as {unused[0]}={unused[0]}."
    )
    table.note(text, "columns")
    return frame.drop(columns=unused)


def _stands_beside_ours(name: str, frame: pd.DataFrame) -> bool:
    meaning = meaning_of(name)
    return meaning is not None and meaning.ours in frame


def _varies_within(frame: pd.DataFrame, name: str, conditions: list[str]) -> bool:
    if not conditions:
        return bool(frame[name].nunique() > 1)
    return bool(frame.groupby(conditions, dropna=False)[name].nunique().max() > 1)
