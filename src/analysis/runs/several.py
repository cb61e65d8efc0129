"""A row for each run of a file that holds several."""

import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd

from analysis.errors import Caveat
from analysis.runs.cells import text_column
from analysis.runs.files import File
from analysis.runs.layouts import Study
from analysis.vocabulary import FACTS, METRICS
from analysis.wording import count

PLACE, WARM_UP = "run_in_file", "warm_up"
_LOAD = ["connections", "threads", "pipeline", "url"]
_ORIGIN = re.compile(r"^(?:\w+://)?[^/]*")


def a_row_each(study: Study, files: list[list[File]]) -> tuple[Study, list[list[File]]]:
    """The study and its files, with such runs apart. A study without any stays as it is."""
    if not any(file.part for run in files for file in run):
        return study, files
    found = [(row, apart) for row, run in enumerate(files) for apart in _apart(run)]
    rows, files = [row for row, _ in found], [run for _, run in found]
    stated = pd.Series(rows)
    table = study.table.iloc[rows].reset_index(drop=True)
    place = stated.groupby(stated).cumcount() + 1
    shared = stated.duplicated(keep=False)
    table["run"] = table["run"].mask(shared, table["run"] + "#" + place.astype(str))
    loads = [next((file.load for file in run if file.load), {}) for run in files]
    printed = pd.DataFrame(loads, columns=[*_LOAD, WARM_UP])
    notes = list(_add_load(table, printed, stated))
    table[PLACE] = place
    warm = printed[WARM_UP].eq(True)
    warm &= ~warm.groupby(stated).transform("all")  # then the warm-ups themselves were not kept
    if warm.any() and WARM_UP not in table:
        table[WARM_UP] = text_column(["yes" if is_one else "no" for is_one in warm])
        text = (
            f"The lines before {count(int(warm.sum()), 'run')} speak of a warm-up. "
            f"They get answers of their own, unless select has {WARM_UP}=no."
        )
        notes.append(Caveat(text, "warm-up"))
    notes += _add_repetitions(table, files, warm)
    apart = replace(
        study,
        table=table,
        files=[study.files[row] for row in rows],
        lines=[study.lines[row] for row in rows] if study.lines else [],
        notes=[*study.notes, *notes],
    )
    return apart, files


def _apart(files: list[File]) -> list[list[File]]:
    if not any(file.part for file in files):
        return [files]
    own = [f for f in files if f.part or f.load or (f.reading and f.reading.kind == "client")]
    cause = "it lies beside a file of several runs, and cannot be shared out among them"
    others = [
        replace(file, state="doubted", reading=None, cause=cause)
        if file.state in ("read", "bad")
        else file
        for file in files
        if file not in own
    ]
    return [[file, *others] for file in own]


def _add_load(table: pd.DataFrame, printed: pd.DataFrame, stated: pd.Series) -> Iterator[Caveat]:
    """What differs only from file to file is left out, since the files' own factors tell it."""

    def only_between_files(values: pd.Series) -> bool:
        return bool(values.nunique() > 1 and values.groupby(stated).nunique().max() <= 1)

    urls = text_column(printed["url"].astype(object).where(printed["url"].notna(), "").tolist())
    paths = urls.str.replace(_ORIGIN, "", regex=True)
    origins = urls.str.extract(f"({_ORIGIN.pattern})", expand=False)
    numbers = printed[_LOAD[:-1]].apply(pd.to_numeric)
    load = numbers.assign(url=paths if only_between_files(origins) else urls)
    for name, values in load.dropna(axis=1, how="all").items():
        if name not in table:
            if not only_between_files(values):
                table[name] = values
            continue
        if values.groupby(stated).nunique()[stated[table[name].notna()]].max() > 1:
            text = (
                f"The runs of one file differ in {name}, but all keep the value that the study "
                f"states; choose among them by {PLACE}, or do not state it."
            )
            yield Caveat(text, "several runs")
        if table[name].hasnans:
            table[name] = table[name].astype(object).where(table[name].notna(), values)
            table[name] = table[name].infer_objects()


def _add_repetitions(table: pd.DataFrame, files: list[list[File]], warm: pd.Series) -> list[Caveat]:
    """Warm-ups come last, so that the runs which are left without them still pair up."""
    tools = [next((f.reading.tool for f in run if f.load and f.reading), None) for run in files]
    factors = [n for n in table if n not in METRICS and n not in (*FACTS, PLACE, WARM_UP)]
    cells = table[factors].assign(tool=pd.Series(tools).ffill().bfill())
    cells = cells.loc[warm.sort_values(kind="stable").index]
    number = cells.groupby(list(cells), dropna=False).cumcount().sort_index() + 1
    if "repetition" in table or number.max() == 1:
        return []
    table["repetition"] = number
    text = (
        "Runs of one file that print the same load count as repetitions. If the script changed "
        "anything else between them, give each condition a file of its own."
    )
    return [Caveat(text, "several runs")] if number[~warm].max() > 1 else []
