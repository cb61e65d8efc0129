"""What a spreadsheet leaves among the runs: rows of means or totals, and merged cells."""

import re

import numpy as np

from analysis.headings import meaning_of
from analysis.runs.tables.text_column import Mask, Positions, TextColumn
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import (
    KNOWN_COLUMNS,
    NUMERIC_COLUMNS,
    VERBATIM_COLUMNS,
    may_be_number,
)
from analysis.vocabulary import FACTORS, METRICS

_STATISTIC = (
    r"(?:grand |sub)?totals?|(?:geo)?means?|averages?|avg|median|variance|overall|summary"
    r"|sd|std|st(?:d|andard)?[._ ]*(?:dev(?:iation)?|err(?:or)?)(?:\.?[sp])?"
)
_SURE_SUMMARY = re.compile(rf"(?i)(?:\S+ )?\(?(?:{_STATISTIC})[.:)]?(?: \S+){{0,2}}")
# These are levels as often as not, unless a sure word keeps them company.
_POSSIBLE_SUMMARY = re.compile(
    r"(?i)(?:sum|min(?:imum)?|max(?:imum)?|count|range|var|cv|sem?|(?:95% )?ci)[.:]?"
)
_RUN_NUMBER = re.compile(r"(?i)(?:run|rep|#)?[ _]?[\d.,]+")


def is_summary(text: str) -> bool:
    """Return whether a label or a heading names a statistic, such as a mean."""
    return bool(_SURE_SUMMARY.fullmatch(text) or _POSSIBLE_SUMMARY.fullmatch(text))


def without_summaries(table: TextTable, our_names: dict[str, str]) -> TextTable:
    """Return the table without its rows of means, totals and the like.

    A row that is called so is one if a number or a protocol was due in that cell, or if it lacks
    a label that all runs have. `our_names` gives our name for each column that is used.
    """
    searched = {
        theirs: table.columns[theirs]
        for theirs, ours in our_names.items()
        if ours == "run" or ours not in VERBATIM_COLUMNS
    }
    called_summary = {
        theirs: column.where(is_summary)
        for theirs, column in searched.items()
        if any(map(is_summary, column.samples))
    }
    if not called_summary:
        return table
    plain_runs = ~np.logical_or.reduce(list(called_summary.values()))
    if not plain_runs.any():
        return table

    labels = [column for theirs, column in searched.items() if not _is_metric(our_names[theirs])]
    lacks_label = _lacks_a_label(labels, plain_runs)
    summaries = np.zeros(len(table), bool)
    for theirs, called in called_summary.items():
        column = searched[theirs]
        if _takes_no_words(our_names[theirs], column, plain_runs):
            summaries |= called
        else:
            summaries |= called & lacks_label
        _doubt_summaries(table, column, ~summaries, plain_runs)
    if not summaries.any():
        return table
    places = table.places(np.flatnonzero(summaries))
    table.note(f"Left out as means, totals or other summaries of runs: {places}.", "rows")
    return table.take(np.flatnonzero(~summaries))


def fill_merged_cells(table: TextTable, our_names: dict[str, str], *, only_note: bool) -> None:
    """Repeat each label in the empty cells below it, where a column looks merged.

    Only a merged cell's first row is saved. Such columns stand to the left of the figures.
    """
    to_the_left: list[TextColumn] = []
    for theirs, ours in our_names.items():
        column = table.columns[theirs]
        if ours in KNOWN_COLUMNS:
            holds_labels = ours in FACTORS
        else:
            has_words = not all(map(may_be_number, column.samples))
            holds_labels = meaning_of(ours) is None and (has_words or not to_the_left)
        if not holds_labels:
            if ours in VERBATIM_COLUMNS or ours == "repetition":
                continue
            return
        if _looks_merged(column, to_the_left, table):
            empty = f"{ours} is empty in {column.is_empty().sum():,} of {len(column):,} rows"
            where = f"{empty}, first at {table.place(column.samples[''])}"
            if only_note:
                table.note(f"{where}; if those are merged cells, fill in every row.", "rows")
            else:
                table.columns[theirs] = column.take(_rows_of_labels(column))
                done = "As merged cells, they repeat the one above; write none for no label."
                table.note(f"{where}. {done}", "rows")
        to_the_left.append(table.columns[theirs])


def _is_metric(name: str) -> bool:
    meaning = meaning_of(name)
    return name in METRICS or (meaning is not None and meaning.ours in METRICS)


def _lacks_a_label(labels: list[TextColumn], plain_runs: Mask) -> Mask:
    """Return which rows are empty in a column that all plain runs fill."""
    lacking = np.zeros(len(plain_runs), bool)
    for column in labels:
        empty = column.is_empty()
        if not empty[plain_runs].any():
            lacking |= empty
    return lacking


def _takes_no_words(ours: str, column: TextColumn, plain_runs: Mask) -> bool:
    """Return whether a word such as `mean` cannot be a level of this column."""
    if ours in NUMERIC_COLUMNS or ours == "protocol":
        return True
    numbers_the_runs = column.where(_RUN_NUMBER.fullmatch)[plain_runs].all()
    return bool(numbers_the_runs and column.where(_SURE_SUMMARY.fullmatch).any())


def _doubt_summaries(table: TextTable, column: TextColumn, kept: Mask, plain_runs: Mask) -> None:
    """Note the kept rows that a sure word calls summaries. Refuse a lone one below all runs."""
    doubted = np.flatnonzero(column.where(_SURE_SUMMARY.fullmatch) & kept).tolist()
    if not doubted:
        return
    first = doubted[0]
    cause = f"{column[first]!r} looks like a summary"
    codes = column.distinct.codes
    is_lone = np.count_nonzero(codes == codes[first]) == 1
    if is_lone and not plain_runs[first:].any():
        raise table.error(f"{cause}; remove it, or move it up if it is a run", first)
    table.note(f"At {table.place(first)}, {cause}, but counts as a run.", "rows", doubted)


def _looks_merged(column: TextColumn, to_the_left: list[TextColumn], table: TextTable) -> bool:
    """Return whether empty cells follow a label, and no label is ever written twice in a row."""
    if not column.samples.get(""):
        return False
    empty = column.is_empty()
    rows = _rows_of_labels(column)
    if (table.path_numbers[rows] != table.path_numbers).any():
        return False
    for other in to_the_left:  # another scenario or protocol may have no use for a factor
        if (other.distinct.codes[rows] != other.distinct.codes).any():
            return False
    labels = column.distinct.codes[~empty]
    if len(labels) == 1:  # further right, it may be a remark on the first run
        return not to_the_left
    return bool(np.diff(labels).all())


def _rows_of_labels(column: TextColumn) -> Positions:
    """Return for each row the nearest one, at or above it, that has text."""
    return np.maximum.accumulate(np.where(column.is_empty(), 0, np.arange(len(column))))
