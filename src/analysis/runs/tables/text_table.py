"""A table whose cells are still text, and which knows where each row came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.readers.delimited import column_name
from analysis.readers.source import MIB
from analysis.runs.tables.text_column import Positions, TextColumn
from analysis.wording import listing

MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_BYTES = 256 * MIB

TOO_LARGE = (
    f"over the limit of {MAX_ROWS:,} rows, {MAX_CELLS:,} cells or {MAX_BYTES // MIB} MiB for a "
    "table of runs; if each row is a request, map latency_s with the columns option"
)


@dataclass
class TextTable:
    """Columns of text by name.

    Attributes
    ----------
    paths
        The files that the rows came from. A DataFrame has the one path None.
    path_numbers
        For each row, the position of its file in `paths`.
    lines
        For each row, its line in that file, or 0 if it stands for the whole file.
    has_lines
        False for a format without lines, such as Parquet. Then `lines` counts rows from 1.
    headings
        Each column's heading as it was written.
    notes
        Remarks on how the table was read.
    """

    columns: dict[str, TextColumn]
    paths: Sequence[Path | None]
    path_numbers: Positions
    lines: Positions
    has_lines: bool = True
    separator: str = ","
    headings: dict[str, str] = field(default_factory=dict)
    notes: list[Doubt] = field(default_factory=list)

    @classmethod
    def of_file(
        cls, columns: dict[str, TextColumn], path: Path | None, lines: Positions
    ) -> "TextTable":
        """Return a table whose rows all come from one file."""
        return cls(columns, [path], np.zeros(len(lines), np.int32), lines)

    def __len__(self) -> int:
        return len(self.lines)

    @property
    def is_export(self) -> bool:
        """Whether `write_table` wrote it, so that it has our names and nothing but runs."""
        return "reduced_by" in self.columns

    def take(self, rows: Positions) -> "TextTable":
        """Return these rows, by position."""
        return replace(
            self,
            columns={name: column.take(rows) for name, column in self.columns.items()},
            path_numbers=self.path_numbers[rows],
            lines=self.lines[rows],
            notes=renumbered(self.notes, rows),
        )

    def place(self, row: int) -> str:
        """Return where a row came from, such as `line 3 of a.csv`."""
        parts = []
        if self.lines[row]:
            noun = "line" if self.has_lines else "row"
            parts.append(f"{noun} {self.lines[row]}")
        path = self.paths[self.path_numbers[row]]
        if path and len(self.paths) > 1:
            parts.append(path.name)
        return " of ".join(parts)

    def places(self, rows: Positions) -> str:
        """Return where the first few of these rows came from."""
        return listing([self.place(row) for row in rows.tolist()], 5, plain=True)

    def error(self, cause: str, row: int) -> DataError:
        """Return the error to raise about a row."""
        path = self.paths[self.path_numbers[row]]
        line = int(self.lines[row])
        if self.has_lines:
            return DataError(cause, path, line or None)
        return DataError(f"row {line}: {cause}", path)

    def note(self, text: str, kind: str, rows: Iterable[int] = ()) -> None:
        """Add a remark on how the table was read. Give `rows` if it bears on their estimates."""
        self.notes.append(Doubt(text, kind, rows))


def renumbered(notes: Sequence[Doubt], rows: Positions) -> list[Doubt]:
    """Return the notes for a table that is made of these rows of their own table."""
    moved = []
    for note in notes:
        if note.runs:
            touched = np.flatnonzero(np.isin(rows, np.array(note.runs)))
            moved.append(Doubt(note, note.kind, touched.tolist()))
        else:
            moved.append(note)
    return moved


def check_size(rows: int, width: int, path: Path | None) -> None:
    """Refuse a table that is over the limits."""
    if rows > MAX_ROWS or rows * width > MAX_CELLS:
        raise DataError(TOO_LARGE, path)


def heading_name(heading: str) -> str:
    """Return a heading's name, without the `#` that some scripts put before a header."""
    return column_name(heading.lstrip("#"))


def under_headings(table: TextTable, headings: Sequence[str]) -> TextTable:
    """Return the table with its columns, in their order, named after these headings.

    A column without a heading is left out if it is empty or merely numbers the rows.
    """
    named = replace(table, columns={}, headings={})
    for position, (heading, column) in enumerate(
        zip(headings, table.columns.values(), strict=True), 1
    ):
        if not heading and (not column.has_text() or _numbers_the_rows(column)):
            continue
        name = heading_name(heading) if position == 1 else column_name(heading)
        name = name or f"column_{position}"
        if name in named.columns:
            raise DataError(f"two columns are called {name}; rename one", table.paths[0])
        named.columns[name] = column
        named.headings[name] = heading
    return named


def stacked(parts: Sequence[TextTable]) -> TextTable:
    """Return the tables one below the other, with a note on each column that some lack."""
    names = dict.fromkeys(name for part in parts for name in part.columns)
    check_size(sum(map(len, parts)), len(names), parts[-1].paths[0])
    paths: list[Path | None] = []
    path_numbers = []
    for part in parts:
        path_numbers.append(part.path_numbers + len(paths))
        paths += part.paths
    whole = replace(
        parts[0],
        columns={name: _stacked_column(parts, name) for name in names},
        paths=paths,
        path_numbers=np.concatenate(path_numbers),
        lines=np.concatenate([part.lines for part in parts]),
        headings={name: text for part in parts for name, text in part.headings.items()},
        notes=[note for part in parts for note in part.notes],
    )
    for name in names:
        lacking = [part.paths[0] for part in parts if name not in part.columns]
        files = listing([path.name for path in lacking if path], 5, plain=True)
        if files and name != "failure":
            whole.note(f"There is no column {name} in {files}.", "columns")
    return whole


def _stacked_column(parts: Sequence[TextTable], name: str) -> TextColumn:
    pieces = [part.columns.get(name) or TextColumn.repeated("", len(part)) for part in parts]
    return TextColumn.concatenated(pieces)


def _numbers_the_rows(column: TextColumn) -> bool:
    """Return whether the column counts from 0 or 1, as a saved index of pandas or R does."""
    from_zero = np.arange(len(column))
    return any(
        column.array.equals(pa.array(numbers).cast(pa.string()))
        for numbers in (from_zero, from_zero + 1)
    )
