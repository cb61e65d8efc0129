"""An Excel workbook, whose sheets are read as the CSV that they would be saved as."""

import csv
import io
import re
import warnings
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

from analysis.errors import DataError
from analysis.headings import meaning_of
from analysis.readers.columns import Columns
from analysis.readers.delimited import column_name
from analysis.readers.source import Source
from analysis.runs.tables.csv_file import locate_header, read_csv
from analysis.runs.tables.frames import value_as_text
from analysis.runs.tables.text_column import TextColumn
from analysis.runs.tables.text_table import MAX_BYTES, TOO_LARGE, TextTable, check_size, stacked
from analysis.runs.tables.values import KNOWN_COLUMNS, NUMERIC_COLUMNS, rescaled
from analysis.units import is_unit
from analysis.vocabulary import METRICS
from analysis.wording import listing

_LITERAL_IN_FORMAT = re.compile(r'"([^"]*)"|\\(.)')
_FIXED_DECIMALS = re.compile(r"0\.(0+)")
_PER_CENT_SIGN = re.compile(r"(?<=\d)%$")


class _Cells(NamedTuple):
    """A sheet's cells as text, and the numbers of the hidden rows, which were left empty."""

    rows: list[list[str]]
    hidden_rows: list[int]


class _Sheet(Source):
    """A sheet as CSV with one line for each row, so that errors give the row's number."""

    def __init__(self, path: Path, rows: list[list[str]]) -> None:
        super().__init__(path)
        text = io.StringIO()
        csv.writer(text, lineterminator="\n").writerows(rows)
        self._content = text.getvalue().encode()

    def open_bytes(self) -> BinaryIO:
        return io.BytesIO(self._content)


def read_workbook(source: Source, columns: Columns) -> TextTable:
    """Return the sheet that has most of the names we seek, and any others with its headings."""
    wanted = KNOWN_COLUMNS | set(columns.theirs)
    visible, hidden = _cells_by_sheet(source, columns)
    sheets, names = {}, {}
    for title, cells in visible.items():
        sheets[title] = _Sheet(Path(f"{source.path}[{title}]"), cells.rows)
        try:
            header = locate_header(sheets[title], wanted)
        except DataError:
            continue
        names[title] = {column_name(heading) for heading in header.headings} - {""}
    if not names:
        raise source.error("no sheet has a header row")
    best = max(
        names.values(),
        key=lambda found: sum(name in wanted or meaning_of(name) is not None for name in found),
    )
    parts = {title: read_csv(sheets[title], columns) for title in names if names[title] == best}
    for title, part in parts.items():
        if len(parts) > 1:
            part.columns.setdefault("sheet", TextColumn.repeated(title, len(part)))
        if visible[title].hidden_rows:
            rows = listing(visible[title].hidden_rows, 10)
            part.note(f"Left out the hidden rows of the sheet {title}: {rows}.", "left out")
    table = stacked(list(parts.values()))
    _drop_per_cent_signs(table, columns)
    others = [title for title in names if title not in parts]
    if others:
        table.note(f"Left out the sheets with other headings: {listing(others)}.", "columns")
    if hidden:
        table.note(f"Left out the hidden sheets: {listing(hidden)}.", "columns")
    return table


def _drop_per_cent_signs(table: TextTable, columns: Columns) -> None:
    """Make 85 of `85%` in the user's own columns, in which it would otherwise be a label."""
    numeric = NUMERIC_COLUMNS | {e.theirs for e in columns.mapped if e.ours in NUMERIC_COLUMNS}
    for name, column in table.columns.items():
        takes_unit = name in numeric or meaning_of(name) is not None
        if not takes_unit and any(map(_PER_CENT_SIGN.search, column.samples)):
            table.columns[name] = column.map(lambda text: _PER_CENT_SIGN.sub("", text))


def _cells_by_sheet(source: Source, columns: Columns) -> tuple[dict[str, _Cells], list[str]]:
    """Return the cells of each visible sheet, and the titles of the hidden ones."""
    import openpyxl

    try:
        with source.open_bytes() as stream, warnings.catch_warnings(action="ignore"):
            unpacked_bytes = sum(part.file_size for part in zipfile.ZipFile(stream).infolist())
            if unpacked_bytes > MAX_BYTES:
                raise source.error(TOO_LARGE)
            formulas = openpyxl.load_workbook(stream, read_only=True)
            for sheet in formulas.worksheets:
                check_size(sheet.max_row or 0, sheet.max_column or 0, source.path)
            visible, hidden = {}, []
            # Only a workbook that is loaded whole knows what is merged or hidden.
            for sheet in openpyxl.load_workbook(stream, data_only=True).worksheets:
                check_size(sheet.max_row, sheet.max_column, source.path)
                if sheet.sheet_state == "visible":
                    visible[sheet.title] = _cells(sheet, formulas[sheet.title], columns)
                else:
                    hidden.append(sheet.title)
            return visible, hidden
    except DataError:
        raise
    except Exception as fault:  # openpyxl passes on whatever its zip and XML parsers raise
        raise source.error(f"the workbook is cut or damaged: {fault}") from None


def _cells(sheet: Any, formulas: Any, columns: Columns) -> _Cells:
    """Return a sheet as it is shown. A formula that was never worked out stands as its text."""
    rows = [[_shown(cell, columns) for cell in row] for row in sheet.iter_rows()]
    if not all(map(all, rows)):
        for cell in (cell for row in formulas.iter_rows() for cell in row if cell.data_type == "f"):
            stored = sheet.cell(cell.row, cell.column)
            if stored.value is None and stored.data_type == "n":
                rows[cell.row - 1][cell.column - 1] = str(cell.value)
    for merged in sheet.merged_cells.ranges:
        top, place = merged.min_row - 1, merged.min_col - 1
        if not any(_names_metric(row[place]) for row in rows[:top]):  # one figure is one run
            for row in rows[top + 1 : merged.max_row]:
                row[place] = rows[top][place]
    hidden = [number for number, row in sheet.row_dimensions.items() if row.hidden]
    hidden = sorted(number for number in hidden if number <= len(rows) and any(rows[number - 1]))
    for number in hidden:
        rows[number - 1] = [""] * sheet.max_column
    return _Cells(rows, hidden)


def _names_metric(text: str) -> bool:
    if not text[:1].isalpha():
        return False
    meaning = meaning_of(text)
    return column_name(text) in METRICS or (meaning is not None and meaning.ours in METRICS)


def _shown(cell: Any, columns: Columns) -> str:
    """Return a cell on one line, with all its digits and the unit that its format shows."""
    value = cell.value
    if value is None:
        return ""
    if cell.data_type != "n":
        return " ".join(value_as_text(value, columns).splitlines())
    number_format = cell.number_format.partition(";")[0]
    if "%" in _LITERAL_IN_FORMAT.sub("", number_format):
        return f"{value_as_text(float(rescaled(value, 100)), columns)}%"
    fixed = _FIXED_DECIMALS.fullmatch(number_format)
    if fixed and round(value, len(fixed[1])) == value:  # the build 1.10
        return f"{value:.{len(fixed[1])}f}".replace(".", columns.decimal or ".")
    unit = "".join(map("".join, _LITERAL_IN_FORMAT.findall(number_format))).strip()
    text = value_as_text(value, columns)
    is_scaled = "," in number_format.rpartition("0")[2]  # it shows thousands of what is stored
    return f"{text} {unit}" if is_unit(unit) and not is_scaled else text
