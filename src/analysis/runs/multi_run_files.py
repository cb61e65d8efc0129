"""A row for each run of a file that holds several, with the load that each of them printed."""

import re
from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.doubts import Doubt
from analysis.runs.inventory import Inventory
from analysis.runs.run_files import RunFile
from analysis.runs.tables.text_column import text_series
from analysis.runs.tables.text_table import renumbered
from analysis.vocabulary import FACTS, METRICS
from analysis.wording import count, level

RUN_IN_FILE = "run_in_file"
WARM_UP = "warm_up"
TEST = "test"

_PRINTED_NUMBERS = ["connections", "threads", "pipeline"]
_UNNAMED = "unnamed"
_URL_ORIGIN = re.compile(r"^((?:\w+://)?[^/]*)")


def with_a_row_for_each_run(
    inventory: Inventory, files: list[list[RunFile]]
) -> tuple[Inventory, list[list[RunFile]]]:
    """Return the runs and their files, with those that share a file set apart.

    A study in which no file holds several runs stays as it is.
    """
    if not any(file.part for run in files for file in run):
        return inventory, files
    rows, runs = [], []
    for row, row_files in enumerate(files):
        for run in _runs_among(row_files):
            rows.append(row)
            runs.append(run)
    table = inventory.table.iloc[rows].reset_index(drop=True)
    notes = _add_columns(table, runs, stated_row=pd.Series(rows))
    apart = replace(
        inventory,
        table=table,
        entries=[inventory.entries[row] for row in rows],
        lines=None if inventory.lines is None else inventory.lines[rows],
        notes=[*renumbered(inventory.notes, np.array(rows)), *notes],
    )
    return apart, runs


def without_warm_ups(runs: pd.DataFrame, selected_by: Collection[str]) -> pd.DataFrame:
    """Return the runs less those that a script calls a warm-up, unless the user chose for these."""
    columns = {RUN_IN_FILE, WARM_UP}
    if not columns <= set(runs) or not columns.isdisjoint(selected_by):
        return runs
    return runs[~runs[WARM_UP].isin(["yes"])]


def _runs_among(files: list[RunFile]) -> list[list[RunFile]]:
    """Return the files of each run, given those of one row of the study."""
    if not any(file.part for file in files):
        return [files]
    clients, others = [], []
    for file in files:
        if file.part or file.load or (file.reading and file.reading.kind == "client"):
            clients.append(file)
        elif file.state in ("read", "bad"):
            cause = "it lies beside a file of several runs, and cannot be shared out among them"
            others.append(replace(file, state="doubted", reading=None, cause=cause))
        else:
            others.append(file)
    return [[client, *others] for client in clients]


def _add_columns(
    table: pd.DataFrame, runs: list[list[RunFile]], stated_row: pd.Series
) -> list[Doubt]:
    """Add what tells the runs of a file apart, and return the notes on that.

    `stated_row` gives each run's row in the study as it was stated, which its file's runs share.
    """
    position = stated_row.groupby(stated_row).cumcount() + 1
    shares_file = stated_row.duplicated(keep=False)
    table["run"] = table["run"].mask(shares_file, table["run"] + "#" + position.astype(str))
    summaries = [_summary_among(run) for run in runs]
    loads = [summary.load if summary else {} for summary in summaries]
    printed = pd.DataFrame(loads, columns=[*_PRINTED_NUMBERS, "url", WARM_UP, TEST])
    is_warm_up = printed[WARM_UP].eq(True)
    # If every run follows such a line, the warm-ups themselves were not kept.
    is_warm_up &= ~is_warm_up.groupby(stated_row).transform("all")
    load = _printed_load(printed, stated_row)
    overruled = _add_printed_load(table, load, stated_row)
    tests = _test_names(printed[TEST], load[overruled])
    conditions = [stated_row, *(table[name] for name in load if name in table)]
    tests_by_condition = tests.mask(is_warm_up).groupby(conditions, dropna=False).nunique()
    if tests_by_condition.max() > 1:
        table[f"{TEST}_in_file" if TEST in table else TEST] = tests
    table[RUN_IN_FILE] = position

    notes = []
    if is_warm_up.any() and WARM_UP not in table:
        table[WARM_UP] = text_series(["yes" if warms_up else "no" for warms_up in is_warm_up])
        text = (
            f"The lines before {count(int(is_warm_up.sum()), 'run')} speak of a warm-up. "
            f"Answers leave warm-ups out, unless select has {WARM_UP}=yes."
        )
        notes.append(Doubt(text, "warm-up"))

    if "repetition" not in table:  # also if all are 1, which shows that the tests are no ids
        table["repetition"] = _count_repetitions(table, summaries, is_warm_up)
    return notes


def _summary_among(files: list[RunFile]) -> RunFile | None:
    """Return the file in which a load generator printed the run's load."""
    return next((file for file in files if file.load), None)


def _printed_load(printed: pd.DataFrame, stated_row: pd.Series) -> pd.DataFrame:
    """Return those of the connections, threads, pipeline depth and URL that some run printed."""
    load = printed[_PRINTED_NUMBERS].apply(pd.to_numeric)
    load["url"] = text_series([url if isinstance(url, str) else "" for url in printed["url"]])
    origins = load["url"].str.extract(_URL_ORIGIN, expand=False)
    if _differs_only_between_files(origins, stated_row):
        load["url"] = load["url"].str.replace(_URL_ORIGIN, "", regex=True)
    return load.dropna(axis=1, how="all")


def _add_printed_load(table: pd.DataFrame, load: pd.DataFrame, stated_row: pd.Series) -> list[str]:
    """Add the load, and return the columns of it that differ in a file although they are stated.

    What the study states wins. What differs only from file to file is left out, since the files'
    own factors tell it.
    """
    overruled = []
    for name, values in load.items():
        if name not in table:
            if not _differs_only_between_files(values, stated_row):
                table[name] = values
            continue
        is_stated = table[name].notna()
        if (is_stated & (values.groupby(stated_row).transform("nunique") > 1)).any():
            overruled.append(name)
        if not is_stated.all():
            table[name] = table[name].astype(object).where(is_stated, values).infer_objects()
    return overruled


def _test_names(headings: pd.Series, overruled_load: pd.DataFrame) -> pd.Series:
    """Return each run's heading, with any of its load that no other column tells."""
    names = []
    for row, heading in headings.fillna("").items():
        load = overruled_load.loc[row].dropna()
        words = [heading, *(f"{name} {level(value)}" for name, value in load.items())]
        names.append(", ".join(filter(None, words)) or _UNNAMED)
    return text_series(names)


def _differs_only_between_files(values: pd.Series, stated_row: pd.Series) -> bool:
    return bool(values.nunique() > 1 and values.groupby(stated_row).nunique().max() <= 1)


def _count_repetitions(
    table: pd.DataFrame, summaries: list[RunFile | None], is_warm_up: pd.Series
) -> pd.Series:
    """Return each run's number among those of its tool that are alike in all that is stated.

    Warm-ups come last, so that the runs which are left without them still pair up.
    """
    facts = {*FACTS, RUN_IN_FILE, WARM_UP}
    conditions = table[[name for name in table if name not in METRICS and name not in facts]]
    tools = pd.Series([file.reading.tool if file and file.reading else None for file in summaries])
    conditions = conditions.assign(tool=tools.ffill().bfill())  # a bad run has its neighbour's
    warm_ups_last = conditions.loc[is_warm_up.sort_values(kind="stable").index]
    earlier_runs = warm_ups_last.groupby(list(conditions), dropna=False).cumcount()
    return earlier_runs.sort_index() + 1
