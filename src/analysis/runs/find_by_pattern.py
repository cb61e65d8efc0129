"""The runs of a folder that has no table, with the factors that a pattern finds in their names."""

import posixpath
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.files import REPORT_LIST, json_object
from analysis.readers import reader_of
from analysis.readers.columns import Columns, Mapped
from analysis.readers.source import Source
from analysis.runs.companions import companions_among
from analysis.runs.folder import Entry, Folder
from analysis.runs.inventory import Inventory
from analysis.runs.pattern import Fields, Pattern, natural_order
from analysis.runs.tables.convert import convert_table, mapping_for, typed_frame
from analysis.runs.tables.formats import is_binary_table, read_table
from analysis.runs.tables.one_row import is_summary_table
from analysis.runs.tables.sample_table import sample_table_in
from analysis.runs.tables.text_column import TextColumn, text_series
from analysis.runs.tables.text_table import TextTable, stacked
from analysis.runs.tables.values import KNOWN_COLUMNS, is_size, parse_protocol, parse_quantity
from analysis.vocabulary import METRICS
from analysis.wording import listing

_FILES_JUDGED = 10


@dataclass
class _Found:
    """A file or folder that the pattern matches, with the files that it is or holds."""

    name: str
    fields: Fields
    entries: list[Entry]


def runs_by_pattern(folder: Folder, pattern: Pattern, columns: Columns) -> Inventory:
    """Return the runs that the pattern finds, in the natural order of its fields.

    Files whose fields agree are one run. If the files are tables, each of their rows is a run.
    """
    found, unmatched = _match_files(folder, pattern)
    fields = _table_of_fields(folder, found, columns)
    unmatched = _without_reports(folder, unmatched)
    if _are_tables(folder, found, columns):
        return replace(_runs_in_tables(folder, found, fields, columns), unmatched=unmatched)
    if columns.theirs and any(_is_table(s, columns) for s in _first_files(folder, found, columns)):
        columns = _without_entries_for_summaries(columns, fields)

    factors, notes = _factors(folder, fields, columns)
    distinguishing = factors
    if columns.renamed or columns.ignored:  # these never join the files of two runs
        distinguishing, _ = _factors(folder, fields, replace(columns, renamed=(), ignored=()))
    groups = _rows_that_agree(distinguishing)
    table = factors.iloc[[rows[0] for rows in groups]].reset_index(drop=True)
    run_names, entries = [], []
    for rows in groups:
        first = found[rows[0]]
        run_names.append(first.name if len(rows) == 1 else pattern.fill(first.fields))
        entries.append([entry for row in rows for entry in found[row].entries])
    table.insert(0, "run", text_series(run_names))
    return Inventory(folder, table, entries, notes, unmatched)


def _match_files(folder: Folder, pattern: Pattern) -> tuple[list[_Found], list[str]]:
    """Return what matches and the names of the files that do not, both in natural order."""
    found: dict[str, _Found] = {}
    unmatched = []
    for entry in folder.files("."):
        if match := pattern.match(entry.name):
            found.setdefault(match.name, _Found(match.name, match.fields, [])).entries.append(entry)
        else:
            unmatched.append(entry.name)
    companions = companions_among([*found, *unmatched], results=found)
    found = {name: match for name, match in found.items() if name not in companions}
    unmatched = sorted(set(unmatched) - companions, key=natural_order)
    if not found:
        held = f"it holds {listing(unmatched, 5, plain=True)}" if unmatched else "it is empty"
        raise DataError(f"no file matches the pattern {pattern.text}; {held}", folder.root)
    return [found[name] for name in sorted(found, key=natural_order)], unmatched


def _without_reports(folder: Folder, names: list[str]) -> list[str]:
    """Return the names without those of a report, which is nothing for a pattern to have missed."""
    reported = set()
    for place in {posixpath.dirname(name) for name in names}:
        for name in json_object(folder.real / place / REPORT_LIST):
            reported.add(posixpath.join(place, name))
    return [name for name in names if name not in reported]


def _table_of_fields(folder: Folder, found: list[_Found], columns: Columns) -> TextTable:
    """Return a row for each match, with a column for each field."""
    texts = {
        field: TextColumn([each.fields[field].strip() for each in found])
        for field in found[0].fields
    }
    paths = [folder.root / each.name for each in found]
    table = TextTable(texts, paths, np.arange(len(found)), lines=np.zeros(len(found), int))
    for field in found[0].fields:
        if field not in KNOWN_COLUMNS and field not in columns.theirs:
            table.columns[field] = _sizes_in_kb(table, field)
    return table


def _sizes_in_kb(table: TextTable, field: str) -> TextColumn:
    """Return a field of the user's own in kB if its values are sizes, and otherwise as it is."""
    column = table.columns[field]
    if field.endswith(("_kb", "_kib")) or not any(map(is_size, column.samples)):
        return column
    as_size = Mapped("size_kb", field)
    sizes_kb = {text: parse_quantity(as_size, text) for text in column.distinct.texts}
    if None in sizes_kb.values():
        return column
    for text, row in column.samples.items():
        if sizes_kb[text] and text[-1].isdigit():
            raise table.error(
                f"{field} {text} has no unit, unlike the other sizes; "
                f"state it in the columns option, as file_size_kb={field}:B",
                row,
            )
    return column.map(lambda text: str(sizes_kb[text]))


def _first_files(folder: Folder, found: list[_Found], columns: Columns) -> list[Source]:
    """Return a few files to judge all by. One would not do, since it may be bad."""
    entries = (entry for each in found for entry in each.entries if not entry.refusal)
    first = islice(entries, _FILES_JUDGED)
    return [Source(folder.root / entry.name, encoding=columns.encoding) for entry in first]


def _are_tables(folder: Folder, found: list[_Found], columns: Columns) -> bool:
    """Return whether the matches are files of one type, among them tables and no tool's output."""
    are_files = all(each.entries == [Entry(each.name)] for each in found)
    suffixes = {Path(each.name.removesuffix(".gz")).suffix for each in found}
    if not are_files or len(suffixes) > 1:
        return False
    sources = _first_files(folder, found, columns)
    if not any(_is_table(source, columns) for source in sources):
        return False
    return not any(map(_is_a_tools_output, sources))


def _is_table(source: Source, columns: Columns) -> bool:
    try:
        is_table = is_binary_table(source) or (
            is_summary_table(source, columns) and not _is_a_tools_output(source)
        )
        return is_table and sample_table_in(source, columns) is None
    except DataError:
        return False


def _without_entries_for_summaries(columns: Columns, fields: TextTable) -> Columns:
    """Return `columns` without the metrics and rules that are about no field of the pattern."""
    mapped = [e for e in columns.mapped if e.theirs in fields.columns or e.ours not in METRICS]
    failed = [rule for rule in columns.failed if rule.column in fields.columns]
    return replace(columns, mapped=tuple(mapped), failed=tuple(failed))


def _is_a_tools_output(source: Source) -> bool:
    try:
        reader_of(source)
    except DataError:
        return False
    return True


def _runs_in_tables(
    folder: Folder, found: list[_Found], fields: TextTable, columns: Columns
) -> Inventory:
    """Return the rows of every file. A bad file gives one row, with its fields and a `failure`."""
    paths = [folder.root / each.name for each in found]
    tables: dict[int, TextTable] = {}
    faults: dict[int, DataError] = {}
    for row, path in enumerate(paths):
        try:
            source = Source(path, encoding=columns.encoding)
            tables[row] = _with_fields(read_table(source, columns), fields, row)
        except DataError as fault:
            faults[row] = fault
    while tables:
        names = list(next(iter(tables.values())).columns)
        parts = tables | {row: _failed_row(fields, row, names, faults[row]) for row in faults}
        whole = stacked([parts[row] for row in sorted(parts)])
        try:
            typed = convert_table(whole, columns, set(fields.columns) - {"run"})
        except DataError as fault:
            blamed = [row for row in tables if str(fault.path).startswith(str(paths[row]))]
            if not (blamed and fault.line):  # the fault is the option's, and no file's
                raise
            faults[blamed[0]] = fault
            del tables[blamed[0]]
        else:
            bad_tables = [faults[row] for row in sorted(faults)]
            return Inventory(folder, typed.frame, notes=typed.notes, bad_tables=bad_tables)
    raise faults[0]


def _with_fields(table: TextTable, fields: TextTable, row: int) -> TextTable:
    """Return a file's table with the fields of its name, which are this row of `fields`."""
    for field, values in fields.columns.items():
        named = values[row]
        column = table.columns.setdefault(field, TextColumn.repeated(named, len(table)))
        if any(_comparable(text) != _comparable(named) for text in column.distinct.texts):
            cause = f"its column {field} differs from its name's {named}"
            raise DataError(f"{cause}; call the pattern's field something else", fields.paths[row])
    return table


def _failed_row(fields: TextTable, row: int, names: list[str], fault: DataError) -> TextTable:
    """Return the one row of a bad file, which is empty in the other files' columns."""
    path = fields.paths[row]
    failure = str(DataError(fault.cause, path and path.name, fault.line))
    texts = dict.fromkeys(names, "") | {name: cells[row] for name, cells in fields.columns.items()}
    columns = {name: TextColumn([text]) for name, text in (texts | {"failure": failure}).items()}
    return TextTable.of_file(columns, path, np.zeros(1, int))


def _comparable(level: str) -> str:
    return parse_protocol(level).casefold()


def _factors(
    folder: Folder, fields: TextTable, columns: Columns
) -> tuple[pd.DataFrame, list[Doubt]]:
    """Return the fields as typed columns under our names, and the notes on them."""
    table = replace(fields, notes=[])
    mapping = mapping_for(table, columns, folder.root) if table.columns else Columns()
    if "run" in table.columns and "run" not in mapping.theirs:  # our `run` is the run's path
        ours = "run_id" if "repetition" in table.columns else "repetition"
        mapping = replace(mapping, mapped=(*mapping.mapped, Mapped(ours, "run")))
        if ours != "repetition":
            table.note(f"The pattern's field run is the column {ours}.", "columns")
    return typed_frame(table, mapping, metrics_in_files=True), table.notes


def _rows_that_agree(factors: pd.DataFrame) -> list[list[int]]:
    """Return the positions of the rows of each combination of levels, in its natural order."""
    groups: dict[tuple[Any, ...], list[int]] = {}
    levels_by_row = factors.astype(object).where(factors.notna(), "").to_numpy().tolist()
    for row, levels in enumerate(levels_by_row):
        groups.setdefault(tuple(levels), []).append(row)
    in_order = sorted(groups, key=lambda levels: [_level_order(level) for level in levels])
    return [groups[levels] for levels in in_order]


def _level_order(level: str | float) -> tuple[float, list[tuple[int, str]]]:
    """Return a sort key under which texts and numbers can be compared."""
    return (-1, natural_order(level)) if isinstance(level, str) else (level, [])
