"""Finding a study's runs and their files: from a table, from names, or from one file."""

import posixpath
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.errors import Caveat, DataError
from analysis.files import REPORT_LIST, json_object
from analysis.readers import reader_of
from analysis.readers.columns import REQUEST_FIELDS, Columns, Mapped
from analysis.readers.source import ForeignFile, Source
from analysis.runs import sheets
from analysis.runs.cells import KNOWN, Cells, Column, is_size, number, protocol, text_column
from analysis.runs.folder import OUTSIDE, Entry, Folder
from analysis.runs.pattern import Fields, Pattern, natural
from analysis.runs.table import has_metric, is_table, typed_table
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
    table, notes, _ = typed_table(sheets.frame_cells(frame, columns), columns)
    return Study(Folder(Path()), table, [[]] * len(table), notes)


def from_table(folder: Folder, name: str, columns: Columns) -> Study:
    """The runs of a table, whose `run` column names their folders unless it is complete."""
    folder.mode(name)
    source = Source(folder.root / name, encoding=columns.encoding)
    table, notes, lines = typed_table(sheets.read_cells(source, columns), columns)
    study = Study(folder, table, [[]] * len(table), notes, lines=lines)
    if "run" not in table or "reduced_by" in table:
        return study
    runs = [
        posixpath.normpath(run.replace("\\", "/")) if run else "" for run in _texts(table, "run")
    ]
    ready = table.filter(list(METRICS)).notna().any(axis=1)
    if ready.any() and not any("/" in run or (run and folder.mode(run)) for run in set(runs)):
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
    fields = _fields(folder, {name: found[name][0] for name in names}, columns)
    unmatched = _without_reports(folder, unmatched)
    plain = all(entries == [Entry(name)] for name, (_, entries) in found.items())
    alike = len({Path(name.removesuffix(".gz")).suffix for name in names}) == 1
    if plain and alike and _holds_runs(folder.root / names[0], columns):
        table, notes, _ = typed_table(_tables(fields, columns), columns)
        return Study(folder, table, [[]] * len(table), notes, unmatched)
    table, notes = _factors(folder, fields, columns)
    # Renaming or ignoring a field never joins the files of two runs.
    changes = columns.renamed or columns.ignored
    keys = (
        _factors(folder, fields, replace(columns, renamed=(), ignored=()))[0] if changes else table
    )
    groups: dict[tuple[Any, ...], list[int]] = {}
    for row, values in enumerate(keys.astype(object).where(keys.notna(), "").to_numpy().tolist()):
        groups.setdefault(tuple(values), []).append(row)
    members = [groups[key] for key in sorted(groups, key=_natural_row)]
    table = table.iloc[[rows[0] for rows in members]].reset_index(drop=True)
    firsts = [(names[rows[0]], len(rows) > 1) for rows in members]
    runs = [pattern.fill(found[name][0]) if several else name for name, several in firsts]
    table.insert(0, "run", text_column(runs))
    files = [[entry for row in rows for entry in found[names[row]][1]] for rows in members]
    return Study(folder, table, files, notes, unmatched)


def _holds_runs(path: Path, columns: Columns) -> bool:
    """Whether a file among others is a table with metrics, and no tool's output."""
    source = Source(path, encoding=columns.encoding)
    with suppress(DataError):
        if sheets.is_binary_table(source):
            return True
        if not columns.describes_requests and has_metric(source, columns) and is_table(source):
            try:
                reader_of(source)
            except ForeignFile:
                return True
    return False


def _tables(fields: Cells, columns: Columns) -> Cells:
    """The rows of every file, each with the fields of its file's name."""
    parts = []
    for index, path in enumerate(filter(None, fields.paths)):
        part = sheets.read_cells(Source(path, encoding=columns.encoding), columns)
        for key, values in fields.take(np.full(len(part), index)).columns.items():
            own = part.columns.setdefault(key, values).distinct[0]
            if {protocol(text).casefold() for text in own} != {protocol(values[0]).casefold()}:
                cause = f"its column {key} differs from its name's {values[0]}"
                raise DataError(f"{cause}; call the pattern's field something else", path)
        parts.append(part)
    return sheets.joined(parts)


def _without_reports(folder: Folder, names: list[str]) -> list[str]:
    """A report that was written into the study is nothing for the pattern to have missed."""
    reported = {
        posixpath.join(place, name)
        for place in set(map(posixpath.dirname, names))
        for name in json_object(folder.real / place / REPORT_LIST)
    }
    return [name for name in names if name not in reported]


def _fields(folder: Folder, found: dict[str, Fields], columns: Columns) -> Cells:
    """A row for each name."""
    keys = next(iter(found.values()))
    texts = {key: Column([fields[key].strip() for fields in found.values()]) for key in keys}
    places = np.column_stack([np.arange(len(found)), np.zeros(len(found), int)])
    cells = Cells(texts, [folder.root / name for name in found], places)
    for key in texts.keys() - KNOWN - set(columns.theirs):
        texts[key] = _in_kb(cells, key)
    return cells


def _factors(folder: Folder, fields: Cells, columns: Columns) -> tuple[pd.DataFrame, list[Caveat]]:
    cells, texts = replace(fields, notes=[]), fields.columns
    mapping = cells.applicable(columns, folder.root) if texts else Columns()
    if "run" in texts and "run" not in mapping.theirs:  # `run` is the run's path
        ours = "run_id" if "repetition" in texts else "repetition"
        mapping = replace(mapping, mapped=(*mapping.mapped, Mapped(ours, "run")))
        cells.notes.append(Caveat(f"The pattern's field run is the column {ours}.", "columns"))
    return cells.frame(mapping, measured=True), cells.notes


def _in_kb(cells: Cells, name: str) -> Column:
    """A field of the user's own as kB, if its values are sizes."""
    column = cells.columns[name]
    if name.endswith(("_kb", "_kib")) or not any(map(is_size, column.samples)):
        return column
    sizes = {text: number(Mapped("size_kb", name), text) for text in column.distinct[0]}
    if None in sizes.values():
        return column
    for text, row in column.samples.items():
        if sizes[text] and text[-1].isdigit():
            raise cells.error(
                f"{name} {text} has no unit, unlike the other sizes; "
                f"state it in the columns option, as file_size_kb={name}:B",
                row,
            )
    return column.map(lambda text: str(sizes[text]))


def _natural_row(values: tuple[Any, ...]) -> list[tuple[float, list[tuple[int, str]]]]:
    return [(-1, natural(value)) if isinstance(value, str) else (value, []) for value in values]


def _texts(table: pd.DataFrame, name: str) -> list[str]:
    return (
        table[name].astype(object).where(table[name].notna(), "").tolist()
        if name in table
        else [""] * len(table)
    )
