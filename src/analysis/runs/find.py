"""Finding a study's runs and their files: in a table, by a pattern, or as one raw file."""

import posixpath
from contextlib import suppress
from itertools import islice
from pathlib import Path

import pandas as pd

from analysis.errors import DataError
from analysis.files import REPORT_LIST
from analysis.readers.columns import REQUEST_FIELDS, Columns
from analysis.readers.reading import SAMPLERS
from analysis.readers.source import Source
from analysis.readers.split import starts_with_runs
from analysis.runs.companions import companions_among
from analysis.runs.find_by_pattern import runs_by_pattern
from analysis.runs.folder import OUTSIDE, Entry, Folder, why_absent
from analysis.runs.inventory import Inventory
from analysis.runs.pattern import Pattern
from analysis.runs.run_files import is_named_as_no_measurement
from analysis.runs.samples import kind_of_file
from analysis.runs.tables.convert import convert_table
from analysis.runs.tables.formats import is_run_table, read_table
from analysis.runs.tables.sample_table import holds_samples
from analysis.runs.tables.text_column import text_series
from analysis.runs.tables.text_table import TextTable
from analysis.vocabulary import METRICS

# Of those that a folder has, the first is its run table.
TABLE_NAMES = ("runs.csv", "runs.tsv", "runs.csv.gz", "runs.tsv.gz", "runs.parquet")
_RUNS_LOOKED_FOR = 20
_MOST_FILES_OF_A_RUN = 20


class NoPatternError(DataError):
    """A folder has no run table, and no pattern was given."""


def find_runs(path: Path, pattern: str | None, columns: Columns) -> Inventory:
    """Return the runs at `path`, in whichever layout, with no raw file read yet."""
    if not path.exists():
        raise DataError(why_absent(path), path)
    if not path.is_dir():
        if pattern:
            raise DataError("a pattern applies to a folder, and this is a file", path)
        source = Source(path, encoding=columns.encoding)
        if not starts_with_runs(source) and is_run_table(source, columns):
            return runs_in_table(Folder(path.parent), path.name, columns)
        return _lone_run(Folder(path.parent), path.name, columns)
    folder = Folder(path)
    if pattern:
        return runs_by_pattern(folder, Pattern(pattern), columns)
    name = table_name(folder)
    if name is None:
        only_result = _only_result(folder)
        if only_result:
            return _lone_run(folder, only_result, columns)
        sampled = files_of_sampled_run(folder, columns)
        if sampled:
            return Inventory(folder, pd.DataFrame({"run": text_series(["."])}), [sampled])
        raise NoPatternError(
            "no runs.csv here; give a pattern that takes the factors from the names of files, "
            "which `httpstudy inspect` on this folder proposes",
            path,
        )
    if folder.locate(name) is None:
        raise DataError(OUTSIDE, path / name)
    return runs_in_table(folder, name, columns)


def table_name(folder: Folder) -> str | None:
    """Return the name of the folder's run table, in whatever letter case, if it has one."""
    folder.look_at(".")
    names = {path.name.lower(): path.name for path in folder.root.iterdir()}
    for name in TABLE_NAMES:
        if name in names:
            return names[name]
    return None


def files_of_sampled_run(folder: Folder, columns: Columns) -> list[Entry]:
    """Return a folder's files if they are one run's: samples in time, and no two of a kind."""
    reports = [path.parent.name for path in folder.root.glob(f"*/{REPORT_LIST}")]
    entries = list(islice(folder.files(".", reports), _MOST_FILES_OF_A_RUN + 1))
    names = [entry.name for entry in entries]
    if len(entries) > _MOST_FILES_OF_A_RUN:
        return []
    companions = companions_among(names, names)
    kinds = []
    for entry in entries:
        if entry.refusal or entry.name in companions or is_named_as_no_measurement(entry.name):
            continue
        source = Source(folder.real / entry.name, encoding=columns.encoding)
        with suppress(DataError):  # reading the run will say what is wrong with the file
            kind = kind_of_file(source, columns)
            if kind and "/" in entry.name:
                return []
            if kind:
                kinds.append(kind)
    is_one_run = len(set(kinds)) == len(kinds) and not set(kinds).isdisjoint(SAMPLERS)
    return entries if is_one_run else []


def runs_in_frame(cells: TextTable, columns: Columns) -> Inventory:
    """Return the rows of a DataFrame, which has no folder for `run` to point into."""
    typed = convert_table(cells, columns)
    return Inventory(Folder(Path()), typed.frame, notes=typed.notes)


def runs_in_table(folder: Folder, name: str, columns: Columns) -> Inventory:
    """Return the rows of a table, with the files of the folders that its column `run` names."""
    folder.look_at(name)
    source = Source(folder.root / name, encoding=columns.encoding)
    cells = read_table(source, columns)
    if holds_samples(cells, columns):
        return _file_as_run(folder, name)
    labels = list(cells.columns) if _names_folders(cells, folder) else []
    table, notes, lines = convert_table(cells, columns, labels)
    inventory = Inventory(folder, table, notes=notes, lines=lines)
    if "run" not in table or "reduced_by" in table:
        return inventory
    paths = [_run_path(run) for run in table["run"].tolist()]
    has_metric = table[[name for name in table if name in METRICS]].notna().any(axis=1).tolist()
    if not any(has_metric) or any(_may_be_folder(path, folder) for path in set(paths)):
        inventory.entries = _entries_of_rows(inventory, name, paths, has_metric)
    return inventory


def _only_result(folder: Folder) -> str | None:
    """Return the file of results, if the folder holds just the files that a tool wrote at once."""
    names = [path.name for path in folder.root.iterdir() if not path.name.startswith(".")]
    companions = companions_among(names, names)
    others = [name for name in names if name not in companions]
    results = [name for name in others if not is_named_as_no_measurement(name)]
    if companions and len(results) == 1 and folder.locate(results[0]):
        return results[0]
    return None


def _names_folders(table: TextTable, folder: Folder) -> bool:
    """Return whether the first values of `run` are paths, so that raw files hold the metrics."""
    if "run" not in table.columns:
        return False
    first = islice(table.columns["run"].samples, _RUNS_LOOKED_FOR)
    return any(_may_be_folder(_run_path(run), folder) for run in first if run)


def _lone_run(folder: Folder, name: str, columns: Columns) -> Inventory:
    """Return one raw file as a study of one run."""
    about_runs = {entry.ours for entry in columns.mapped} - REQUEST_FIELDS - {"protocol"}
    if about_runs:
        raise DataError(
            "the columns option takes this file as the requests of one run, in which "
            f"{min(about_runs)} cannot vary; if each row is a run, map latency_mean_s in place "
            "of latency_s",
            folder.root / name,
        )
    return _file_as_run(folder, name)


def _file_as_run(folder: Folder, name: str) -> Inventory:
    folder.look_at(name)
    return Inventory(folder, pd.DataFrame({"run": text_series([name])}), [[Entry(name)]])


def _run_path(run: object) -> str:
    """Return a cell of `run` as a plain path with `/`, or empty if it has none."""
    return posixpath.normpath(run.replace("\\", "/")) if isinstance(run, str) else ""


def _may_be_folder(path: str, folder: Folder) -> bool:
    """Return whether a value of `run` is meant as a path, and not as a mere id."""
    return "/" in path or (path != "" and folder.look_at(path) is not None)


def _entries_of_rows(
    inventory: Inventory, table_file: str, paths: list[str], has_metric: list[bool]
) -> list[list[Entry]]:
    """Return each row's files. A row that needs files and has none gets a refusal instead."""
    folder, table = inventory.folder, inventory.table
    has_failed = table["failure"].notna().tolist() if "failure" in table else [False] * len(table)
    places = [folder.locate(path) if path else None for path in paths]
    spoken_for = {table_file, *(place for place in places if place)}
    seen = set()
    entries: list[list[Entry]] = []
    for row, (path, place) in enumerate(zip(paths, places, strict=True)):
        if has_failed[row] or (has_metric[row] and not path):
            entries.append([])
        elif not path:
            entries.append([_row_without_anything(inventory, table_file, row)])
        elif place is None:
            entries.append([Entry(posixpath.basename(path), f"this run {OUTSIDE}")])
        elif place in seen:
            entries.append([Entry(path, "is listed twice, and would count twice")])
        else:
            seen.add(place)
            files = list(folder.files(path, spoken_for))
            if not files and not has_metric[row]:
                files = [Entry(path, "the folder holds no files")]
            entries.append(files)
    return entries


def _row_without_anything(inventory: Inventory, table_file: str, row: int) -> Entry:
    lack = "has neither a folder nor a metric"
    if inventory.lines is None:
        return Entry(table_file, f"run {row + 1} {lack}")
    return Entry(table_file, f"the run {lack}", int(inventory.lines[row]))
