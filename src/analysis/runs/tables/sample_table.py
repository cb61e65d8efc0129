"""A table whose rows are samples of a process in time, which must not pass for as many runs."""

import re

import numpy as np
import pandas as pd

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.headings import meaning_of
from analysis.readers.columns import Columns
from analysis.readers.reading import Reading
from analysis.readers.source import Source
from analysis.runs.tables import sample_values
from analysis.runs.tables.formats import headings_of, is_binary_table, read_table
from analysis.runs.tables.sample_headings import (
    FDS,
    MEMORY,
    NUMBER,
    PID,
    PROCESS,
    TIME,
    Heading,
    sample_headings,
)
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import may_be_number, split_unit
from analysis.vocabulary import FACTORS, LEAST_SAMPLES, METRICS

_OF_A_RUN = ("requests_", "failed_", "goodput_", "latency_", "page_", "cpu_s_", "memory_delta_")
_ID = re.compile(r"(?:run|rep|repetition|trial|build|commit|version|soak)(?:_(?:id|no|number))?")
_LONGEST_STEP_S = 6 * 3600  # rows further apart are nightly runs
_STEADY_SHARE, _STEADY_FACTOR = 0.6, 4  # so many of the steps are that near to the usual one
# Beside a rate or a latency, rows are samples only if they come quicker, or are more, than runs.
_QUICKER_THAN_RUNS_S, _MORE_THAN_RUNS = 5, 100

_READ_AS_SAMPLES = Doubt(
    "the rows are read as samples of one run; if each is a run, number them in a column repetition",
    "tool",
)


def sample_table_in(source: Source, columns: Columns) -> TextTable | None:
    """Return a file's rows if they are samples, and None for any other file."""
    try:
        if not is_binary_table(source):
            headings = {heading: heading for heading in headings_of(source)}
            has_gauge = columns.get(MEMORY) or _has_gauge(sample_headings(headings, columns))
            if not has_gauge:
                return None
        table = read_table(source, columns)
    except DataError:
        return None
    return table if holds_samples(table, columns) else None


def holds_samples(table: TextTable, columns: Columns) -> bool:
    """Return whether the rows follow a few processes' memory or descriptors at a steady pace.

    They do if the columns option maps `time_s` beside one of those. They do not if labels, such as
    a commit or a repetition, part them into short series.
    """
    found = _headings(table, columns)
    if table.is_export or not _has_gauge(found):
        return False
    if TIME not in found:
        is_all_known = len(found) == len(table.columns) and PROCESS not in found
        return is_all_known and (NUMBER in found or len(table) >= _MORE_THAN_RUNS)
    if found[TIME].is_mapped:
        return True
    labels = _labels(table, found)
    series = _series(table, labels)
    is_only_by_process = all(PROCESS in found and name == found[PROCESS].name for name in labels)
    least = 2 if is_only_by_process else LEAST_SAMPLES
    if series.map(series.value_counts()).median() < least:
        return False
    step_s = _steady_step_s(table, found, series)
    if step_s is None or step_s > _LONGEST_STEP_S:
        return False
    if not _has_metric_of_runs(table):
        return True
    return is_only_by_process and (step_s < _QUICKER_THAN_RUNS_S or len(table) >= _MORE_THAN_RUNS)


def read_sample_table(table: TextTable, columns: Columns) -> Reading:
    """Return each row's time, memory and descriptors, with what its labels call its process."""
    found = _headings(table, columns)
    series = _series(table, _labels(table, found))
    samples = pd.DataFrame(index=series.index)
    doubts = [_READ_AS_SAMPLES]
    if series.nunique() > 1:
        samples[PROCESS] = series
    if PID in found:
        samples["pids"] = table.columns[found[PID].name].to_series().fillna("")
    for ours in (MEMORY, FDS):
        if ours in found:
            values, remarks = sample_values.gauge(table, ours, found[ours], columns)
            samples = samples.assign(**values)
            doubts += remarks
    if TIME in found:
        samples[TIME], remarks = sample_values.times_s(table, found, series, columns)
        doubts += remarks
        samples = samples.sort_values(TIME, kind="stable")
    values = samples.astype(object).where(samples.notna(), None).to_dict("list")
    return Reading("samples", "samples in a table", values, tuple(doubts))


def _headings(table: TextTable, columns: Columns) -> dict[str, Heading]:
    headings = {name: table.headings.get(name, name) for name in table.columns}
    return sample_headings(headings, columns)


def _has_gauge(found: dict[str, Heading]) -> bool:
    return MEMORY in found or FDS in found


def _labels(table: TextTable, found: dict[str, Heading]) -> list[str]:
    """Return the columns that vary and tell series apart: words, ids, and a load that was set."""
    measured = {heading.name for ours, heading in found.items() if ours != PROCESS}
    labels = []
    for name, column in table.columns.items():
        texts = column.distinct.texts
        if name in measured or len(texts) < 2 or "" in texts:  # one with gaps holds remarks
            continue
        has_words = not all(may_be_number(split_unit(text)[0] or text) for text in column.samples)
        if has_words or _ID.fullmatch(name) or (name in FACTORS and all(map(_is_round, texts))):
            labels.append(name)
    if PID in found and TIME in found:  # pids that are listed at one time are no restart
        times = table.columns[found[TIME].name].to_series()
        rows = pd.DataFrame({"series": _series(table, labels), "time": times})
        pids = table.columns[found[PID].name].to_series()
        if rows.assign(pid=pids).drop_duplicates().duplicated(list(rows)).mean() > 0.1:
            labels.append(found[PID].name)
    return labels


def _is_round(text: str) -> bool:
    """Return whether someone may have set this value, where a count of the moment is any number."""
    return not text.isdecimal() or int(text) % 5 == 0 or int(text).bit_count() == 1


def _series(table: TextTable, labels: list[str]) -> pd.Series:
    """Return the name of each row's series."""
    names = pd.Series("", range(len(table)))
    for label in labels:
        texts = table.columns[label].to_series()
        names += ", " + texts.mask(texts.str.isdecimal(), f"{label} " + texts)
    return names.str.removeprefix(", ")


def _steady_step_s(table: TextTable, found: dict[str, Heading], series: pd.Series) -> float | None:
    """Return the usual time between the rows of a series, unless they keep no steady pace."""
    seconds = sample_values.clock_s(table, found, Columns())
    if seconds.isna().mean() > 0.5:
        return None
    is_a_clock = seconds.min() > 1e6  # and no run's duration, so the rows may be in any order
    steps_s = (seconds.sort_values() if is_a_clock else seconds).groupby(series).diff().dropna()
    steps_s = steps_s[steps_s != 0]
    if steps_s.empty:
        return None
    usual_s = float(steps_s.median())
    with np.errstate(all="ignore"):
        is_near = (steps_s / usual_s).between(1 / _STEADY_FACTOR, _STEADY_FACTOR)
    is_one_way = max((steps_s > 0).mean(), (steps_s < 0).mean()) >= 0.8
    return abs(usual_s) if is_one_way and is_near.mean() >= _STEADY_SHARE else None


def _has_metric_of_runs(table: TextTable) -> bool:
    meanings = [meaning_of(table.headings.get(name, name)) for name in table.columns]
    names = {*table.columns, *(meaning.ours for meaning in meanings if meaning)}
    return any(name in METRICS and name.startswith(_OF_A_RUN) for name in names)
