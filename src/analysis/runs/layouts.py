"""Finding a study's runs and their files: from a table, from names, or from one file."""

import posixpath
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.errors import Caveat, DataError
from analysis.files import REPORT_LIST, json_object
from analysis.readers.columns import REQUEST_FIELDS, Columns, Mapped
from analysis.readers.source import Source
from analysis.runs.cells import KNOWN, Cells, is_size, number, text_column
from analysis.runs.folder import OUTSIDE, Entry, Folder
from analysis.runs.pattern import Fields, Pattern, natural
from analysis.runs.table import read_table
from analysis.vocabulary import METRICS
from analysis.wording import listing

TABLE_NAMES = ("runs.csv", "runs.tsv", "runs.csv.gz", "runs.tsv.gz", "runs.parquet")


@dataclass
class Study:
    """Runs before their files are read. `files` has an item per row, empty if none is due."""

    folder: Folder
    table: pd.DataFrame
    files: list[list[Entry]]
    notes: list[Caveat] = field(default_factory=list)
    unmatched: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)  # each row's, in a text table


def table_name(folder: Folder) -> str | None:
    """The name of the folder's run table, in whatever letter case."""
    folder.mode(".")
    names = {path.name.lower(): path.name for path in folder.root.iterdir()}
    return next((names[name] for name in TABLE_NAMES if name in names), None)


def from_file(folder: Folder, name: str, columns: Columns) -> Study:
    """One raw file as a study of one run."""
    if stray := sorted({entry.ours for entry in columns.mapped} - REQUEST_FIELDS - {"protocol"}):
        raise DataError(
            f"the columns option takes this file as the requests of one run, in which {stray[0]} "
            "cannot vary; if each row is a run, map latency_mean_s in place of latency_s",
            folder.root / name,
        )
    folder.mode(name)
    return Study(folder, pd.DataFrame({"run": text_column([name])}), [[Entry(name)]])


def from_frame(frame: pd.DataFrame, columns: Columns) -> Study:
    """The rows of a DataFrame, which is complete: it has no folder for `run` to point into."""
    texts = frame.astype(object).where(frame.notna(), "").map(str).to_dict("list")
    cells = Cells(texts, lambda row, cause: DataError(f"row {row + 1}: {cause}"))
    table = cells.frame(cells.applicable(columns, Path()))
    return Study(Folder(Path()), table, [[]] * len(table), cells.notes)


def from_table(folder: Folder, name: str, columns: Columns) -> Study:
    """The runs of a table, whose `run` column names their folders unless it is complete."""
    folder.mode(name)
    table, notes, lines = read_table(Source(folder.root / name), columns)
    study = Study(folder, table, [[] for _ in range(len(table))], notes, lines=lines)
    if "run" not in table or "reduced_by" in table:
        return study
    runs = [
        posixpath.normpath(run.replace("\\", "/")) if run else "" for run in _texts(table, "run")
    ]
    ready = table.reindex(columns=list(METRICS)).notna().any(axis=1)
    if ready.any() and not any("/" in run or (run and folder.mode(run)) for run in runs):
        text = "The values of run name no folders, so only the table's own metrics are used."
        notes.append(Caveat(text, "columns"))
        return study
    places = [folder.locate(run) if run else None for run in runs]
    taken = {name, *filter(None, places)}
    seen: set[str] = set()
    for row, failure in enumerate(_texts(table, "failure")):
        run, place = runs[row], places[row]
        if failure or (not run and ready[row]):
            continue
        if not run:
            which, line = ("the run", lines[row]) if lines else (f"run {row + 1}", None)
            study.files[row] = [Entry(name, f"{which} has neither a folder nor a metric", line)]
        elif place is None:
            study.files[row] = [Entry(posixpath.basename(run), f"this run {OUTSIDE}")]
        elif place in seen:
            study.files[row] = [Entry(run, "is listed twice, and would count twice")]
        else:
            seen.add(place)
            empty = [] if ready[row] else [Entry(run, "the folder holds no files")]
            study.files[row] = list(folder.files(run, taken)) or empty
    return study


def from_pattern(folder: Folder, pattern: Pattern, columns: Columns) -> Study:
    """The runs that the pattern finds, in the natural order of its fields."""
    found: dict[str, tuple[Fields, list[Entry]]] = {}
    unmatched = []
    for entry in folder.files("."):
        if match := pattern.match(entry.name):
            found.setdefault(match[0], (match[1], []))[1].append(entry)
        else:
            unmatched.append(entry.name)
    unmatched.sort(key=natural)
    if not found:
        held = f"it holds {listing(unmatched, 5, plain=True)}" if unmatched else "it is empty"
        raise DataError(f"no file matches the pattern {pattern.text}; {held}", folder.root)
    names = sorted(found, key=natural)
    table, notes = _factors(folder, {name: found[name][0] for name in names}, columns)
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row, values in enumerate(table.astype(object).fillna("").to_numpy().tolist()):
        groups.setdefault(tuple(values), []).append(row)
    members = [groups[key] for key in sorted(groups, key=_natural_row)]
    table = table.iloc[[rows[0] for rows in members]].reset_index(drop=True)
    firsts = [(names[rows[0]], len(rows) > 1) for rows in members]
    runs = [pattern.fill(found[name][0]) if several else name for name, several in firsts]
    table.insert(0, "run", text_column(runs))
    files = [[entry for row in rows for entry in found[names[row]][1]] for rows in members]
    return Study(folder, table, files, notes, _without_reports(folder, unmatched))


def _without_reports(folder: Folder, names: list[str]) -> list[str]:
    """A report that was written into the study is nothing for the pattern to have missed."""
    reported = {
        posixpath.join(place, name)
        for place in set(map(posixpath.dirname, names))
        for name in json_object(folder.real / place / REPORT_LIST)
    }
    return [name for name in names if name not in reported]


def _factors(
    folder: Folder, found: dict[str, Fields], columns: Columns
) -> tuple[pd.DataFrame, list[Caveat]]:
    names = list(found)
    texts = {key: [fields[key].strip() for fields in found.values()] for key in found[names[0]]}
    if not texts:
        return pd.DataFrame(index=range(len(names))), []
    cells = Cells(texts, lambda row, cause: DataError(cause, folder.root / names[row]))
    mapping = cells.applicable(columns, folder.root)
    for key in texts.keys() - KNOWN - set(mapping.theirs):
        texts[key] = _in_kb(cells, key)
    if "run" in texts and "run" not in mapping.theirs:  # `run` is the run's path
        ours = "run_id" if "repetition" in texts else "repetition"
        mapping = replace(mapping, mapped=(*mapping.mapped, Mapped(ours, "run")))
        cells.notes.append(Caveat(f"The pattern's field run is the column {ours}.", "columns"))
    return cells.frame(mapping), cells.notes


def _in_kb(cells: Cells, name: str) -> list[str]:
    """A field of the user's own as kB, if its values are sizes."""
    texts = cells.columns[name]
    if name.endswith(("_kb", "_kib")) or not any(map(is_size, texts)):
        return texts
    sizes = [number(Mapped("size_kb", name), text) for text in texts]
    if None in sizes:
        return texts
    for row, text in enumerate(texts):
        if sizes[row] and text[-1].isdigit():
            raise cells.error(
                row,
                f"{name} {text} has no unit, unlike the other sizes; "
                f"state it in the columns option, as file_size_kb={name}:B",
            )
    return [str(size) for size in sizes]


def _natural_row(values: tuple[Any, ...]) -> list[tuple[float, list[tuple[int, str]]]]:
    return [(-1, natural(value)) if isinstance(value, str) else (value, []) for value in values]


def _texts(table: pd.DataFrame, name: str) -> list[str]:
    return table[name].fillna("").tolist() if name in table else [""] * len(table)
