"""A delimited log as batches of typed columns.

polars parses a block whose rows are all regular. Any other block goes through the csv module,
which is slower but knows the line of every row.
"""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import polars as pl

from analysis.errors import DataError
from analysis.readers.delimited import (
    MAX_HEADER_LINE,
    SEPARATORS,
    Layout,
    column_name,
    find_header,
    find_layout,
)
from analysis.readers.requests.blocks import Block, blocks, count, parsed
from analysis.readers.requests.cells import Kinds, typed
from analysis.readers.source import MAX_LINE_LENGTH, Source

_DTYPES = {int: pl.Int64, object: pl.Int64, float: pl.Float64, str: pl.String}
_SEPARATOR = re.compile(f"[{SEPARATORS}]")


def headings(source: Source, required: Collection[str]) -> tuple[str, ...]:
    """The names in the file's header if it has all of `required`, and otherwise none."""
    lowered = source.head[:8192].lower()
    if not all(word in lowered for name in required for word in name.split("_")):
        return ()
    names = _first_line(source)
    if not set(required) <= set(names):
        try:
            names = tuple(map(column_name, find_header(source, required)[2]))
        except (DataError, csv.Error):
            return ()
    return names if set(required) <= set(names) else ()


def first_row(source: Source) -> tuple[int, str, list[str]]:
    """Line, separator and cells of the first line with several cells: a title has only one."""
    for number, line in enumerate(
        source.head.split("\n", MAX_HEADER_LINE)[:-1] or [source.head], 1
    ):
        if mark := _SEPARATOR.search(line):
            cells = next(csv.reader([line], delimiter=mark[0], skipinitialspace=True))
            if sum(bool(cell.strip()) for cell in cells) > 1:
                return number, mark[0], [cell.strip() for cell in cells]
    return 0, ",", []


def _first_line(source: Source) -> tuple[str, ...]:
    return tuple(map(column_name, source.head.partition("\n")[0].split(",")))


@dataclass(frozen=True)
class Table:
    """The columns in `kinds` of one file. Iterating gives frames of them, with `line`."""

    source: Source
    layout: Layout
    kinds: Kinds

    @classmethod
    def with_header(cls, source: Source, kinds: Kinds, decimal: str | None = None) -> "Table":
        """Those of `kinds` that the header names."""
        names = _first_line(source)
        if set(kinds) <= set(names) and '"' not in source.head and decimal is None:
            layout = Layout(",", ".", 1, names)  # as a tool writes it: nothing to work out
        else:
            layout = find_layout(source, kinds, decimal)
        for name in kinds:
            if layout.names.count(name) > 1:
                raise source.error(f"two columns are named {name}", layout.header_line)
        return cls(source, layout, {name: kinds[name] for name in kinds if name in layout.names})

    @classmethod
    def without_header(cls, source: Source, names: Sequence[str], kinds: Kinds) -> "Table":
        """A table whose first columns are `names`, and whose first row sets the width."""
        line, separator, cells = first_row(source)
        names = [*names, *(f"column_{place + 1}" for place in range(len(names), len(cells)))]
        layout = Layout(separator, ".", line - 1, tuple(names[: len(cells)]))
        return cls(source, layout, {name: kinds[name] for name in kinds if name in layout.names})

    def __iter__(self) -> Iterator[pl.DataFrame]:
        frames = parsed(blocks(self.source, self.layout.header_line), self._parse)
        return (frame for frame in frames if frame.height)

    def _parse(self, block: Block) -> pl.DataFrame:
        as_text = partial(typed, self.source, kinds=self.kinds, decimal=self.layout.decimal)
        frame = None
        if self._is_regular(block):
            frame = self._by_polars(block, self.kinds)
            if frame is None:
                cells = self._by_polars(block, dict.fromkeys(self.kinds, str))
                try:
                    frame = None if cells is None else as_text(cells)
                except DataError:
                    frame = None  # the slow way finds the first fault, and words it best
        if frame is None or _may_have_empty_row(frame):
            frame = as_text(self._by_csv(block))
        if not block.data.endswith(b"\n"):
            self._check_last_cell(block)
        return frame

    def _is_regular(self, block: Block) -> bool:
        """Whether there are as many separators as full rows have, and no row spans lines."""
        data = block.data
        if b'"' in data:
            data = b"".join(data.split(b'"')[::2])
            if count(data, "\n") != block.lines:
                return False
        return count(data, self.layout.separator) == block.lines * (len(self.layout.names) - 1)

    def _by_polars(self, block: Block, kinds: Kinds) -> pl.DataFrame | None:
        names, comma = self.layout.names, self.layout.decimal == ","
        if comma and float in kinds.values():
            return None
        # Every column is parsed, since polars notices a row that is too long only then.
        schema = {
            name if name in kinds else f" {place}": _DTYPES[kinds.get(name, str)]
            for place, name in enumerate(names)
        }
        try:
            frame = pl.scan_csv(
                block.data, has_header=False, separator=self.layout.separator, schema=schema
            ).collect(engine="in-memory")
        except pl.exceptions.PolarsError:
            return None
        columns = [frame[name] for name in kinds]
        if frame.height != block.lines or not all(map(_is_clean, columns)):
            return None
        last = block.first_line + block.lines
        lines = pl.int_range(block.first_line, last, eager=True).alias("line")
        return pl.DataFrame([lines, *columns])

    def _by_csv(self, block: Block) -> pl.DataFrame:
        names = self.layout.names
        places = [names.index(name) for name in self.kinds]
        named = max(place for place, name in enumerate(names, 1) if name)
        rows = []
        for line, cells in self._rows(block):
            if len(cells) < named or "".join(cells[len(names) :]).strip():
                cause = f"the row has {len(cells)} fields, not {named}: it is cut or damaged"
                raise self.source.error(cause, line)
            if column_name(cells[places[0]].lstrip("\ufeff")) == names[places[0]]:
                cause = "the header repeats, so the file holds several logs; keep one in each file"
                raise self.source.error(cause, line)
            rows.append((line, *(cells[place] for place in places)))
        schema = {"line": pl.Int64} | dict.fromkeys(self.kinds, pl.String)
        return pl.DataFrame(rows, schema, orient="row")

    def _rows(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, with the line on which it starts."""
        csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_LENGTH))
        # The mark after the last line stays a row of its own unless a quote is left open.
        text = io.StringIO(block.data.decode(errors="replace") + "\n.", newline="")
        reader = csv.reader(text, delimiter=self.layout.separator, skipinitialspace=True)
        line, cells = block.first_line, next(reader)
        after = block.first_line + reader.line_num
        for following in reader:
            if "".join(cells).strip():
                yield line, cells
            line, cells, after = after, following, block.first_line + reader.line_num
        if cells != ["."]:
            raise self.source.error("a quote is never closed: the row is cut or damaged", line)

    def _check_last_cell(self, block: Block) -> None:
        """A last line with no line end may have lost digits. Editors save whole ones like that."""
        name = self.layout.names[-1]
        if self.kinds.get(name) not in (int, float):
            return
        lines = block.data.rsplit(b"\n", 20)[-20:]
        *before, last = (line.rpartition(self.layout.separator.encode())[2] for line in lines)
        if lines[-1].strip() and any(len(cell.strip()) > len(last.strip()) for cell in before):
            cause = f"the last line has no line end and its {name} looks cut"
            line = block.first_line + block.lines - 1
            raise self.source.error(f"{cause}; if it is whole, add a line end", line)


def _is_clean(column: pl.Series) -> bool:
    """Whether a parsed column needs no closer look. Text is tidied by whoever uses it."""
    return column.dtype != pl.Float64 or bool(column.is_finite().all())


def _may_have_empty_row(frame: pl.DataFrame) -> bool:
    columns = frame.get_columns()[1:]
    numbers = [column for column in columns if column.dtype != pl.String]
    if numbers:
        return all(column.has_nulls() for column in numbers)
    return all((column.fill_null("").str.strip_chars() == "").any() for column in columns)
