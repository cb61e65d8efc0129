"""A delimited log as batches of typed columns.

polars parses a block whose rows are all regular. Any other block goes through the csv module,
which is slower but knows the line of every row.
"""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from analysis.errors import DataError
from analysis.readers.delimited import Layout, column_name
from analysis.readers.requests.blocks import (
    Block,
    Counts,
    count_marks,
    parse_ahead,
    read_blocks,
)
from analysis.readers.requests.conversion import ColumnTypes, typed
from analysis.readers.requests.csv_header import (
    csv_reader,
    layout_with_header,
    layout_without_header,
)
from analysis.readers.source import Source

_POLARS_TYPES = {int: pl.Int64, object: pl.Int64, float: pl.Float64, str: pl.String}
_END_MARK = "."
_LAST_LINES_COMPARED = 20
_NOTHING = Counts(0, 0, 0)


@dataclass(frozen=True)
class CsvLog:
    """The columns in `types` of one file. Iterating gives frames of them, with `line`."""

    source: Source
    layout: Layout
    types: ColumnTypes

    @classmethod
    def with_header(
        cls, source: Source, types: ColumnTypes, decimal: str | None = None
    ) -> "CsvLog":
        """Return the log with those of `types` that its header names."""
        return cls._of_present_columns(source, layout_with_header(source, types, decimal), types)

    @classmethod
    def without_header(cls, source: Source, names: Sequence[str], types: ColumnTypes) -> "CsvLog":
        """Return the log whose first columns are `names`."""
        return cls._of_present_columns(source, layout_without_header(source, names), types)

    @classmethod
    def _of_present_columns(cls, source: Source, layout: Layout, types: ColumnTypes) -> "CsvLog":
        return cls(source, layout, {name: types[name] for name in types if name in layout.names})

    def __iter__(self) -> Iterator[pl.DataFrame]:
        blocks = read_blocks(self.source, self.layout.header_line, self.layout.separator)
        for frame in parse_ahead(blocks, self._parse):
            if frame.height:
                yield frame

    def _parse(self, block: Block) -> pl.DataFrame:
        """Return the block's rows, by the quickest of three ways that can read them."""
        frame = self._by_polars(block, self.types)
        if frame is None:
            frame = self._by_polars_as_text(block)
        if frame is None or _needs_closer_look(frame):
            frame = self._typed(self._by_csv_module(block))
        if not block.data.endswith(b"\n"):
            self._check_last_cell(block)
        return frame

    def _typed(self, cells: pl.DataFrame) -> pl.DataFrame:
        return typed(self.source, cells, self.types, self.layout.decimal)

    def _by_polars(self, block: Block, types: ColumnTypes) -> pl.DataFrame | None:
        """Return the rows, or None unless every line is one full row whose cells have their types.

        polars pads a short row, and notices a long one only when it parses every column. Once
        the separators add up, though, ruling out either kind rules out the other.
        """
        if self.layout.decimal == "," and float in types.values():
            return None
        # Columns that are not wanted go by their place, since their names may repeat.
        names = [
            name if name in types else f" {place}" for place, name in enumerate(self.layout.names)
        ]
        counts = _outside_quotes(block, self.layout.separator)
        if counts.separators != block.lines * (len(names) - 1):
            return None
        rows = pl.scan_csv(
            block.data,
            has_header=False,
            separator=self.layout.separator,
            quote_char='"' if block.quoted else None,
            schema={name: _POLARS_TYPES[types.get(name, str)] for name in names},
        )
        try:
            frame = _collect(rows, names, list(types), counts.open_ended_lines)
        except pl.exceptions.PolarsError:
            return None
        if frame.height != block.lines:
            return None
        lines = pl.Series("line", np.arange(block.first_line, block.first_line + block.lines))
        return pl.DataFrame([lines, *(frame[name] for name in types)])

    def _by_polars_as_text(self, block: Block) -> pl.DataFrame | None:
        """Return regular rows whose numbers polars cannot read, as with a decimal comma."""
        cells = self._by_polars(block, dict.fromkeys(self.types, str))
        if cells is not None:
            with suppress(DataError):  # the csv module's pass finds the fault again
                return self._typed(cells)
        return None

    def _by_csv_module(self, block: Block) -> pl.DataFrame:
        """Return the rows as text, or raise at the first that is cut, too long or a header."""
        names = self.layout.names
        places = [names.index(name) for name in self.types]
        first_place = places[0]
        width = max(number for number, name in enumerate(names, 1) if name)
        rows = []
        for line, cells in self._split_rows(block):
            surplus = "".join(cells[len(names) :]).strip()
            if len(cells) < width or surplus:
                cause = f"the row has {len(cells)} fields, not {width}: it is cut or damaged"
                raise self.source.error(cause, line)
            if column_name(cells[first_place].lstrip("\ufeff")) == names[first_place]:
                cause = "the header repeats, so the file holds several logs; keep one in each file"
                raise self.source.error(cause, line)
            rows.append((line, *(cells[place] for place in places)))
        schema = {"line": pl.Int64} | dict.fromkeys(self.types, pl.String)
        return pl.DataFrame(rows, schema, orient="row")

    def _split_rows(self, block: Block) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that is not empty, with the line on which it starts."""
        with self.source.refusing_bad_bytes():
            text = block.data.decode()
        # The mark after the last line stays a row of its own unless a quote is left open.
        lines = io.StringIO(f"{text}\n{_END_MARK}", newline="")
        reader = csv_reader(lines, self.layout.separator)
        line = block.first_line
        cells = next(reader)
        following_line = block.first_line + reader.line_num
        for following_cells in reader:
            if "".join(cells).strip():
                yield line, cells
            line, cells = following_line, following_cells
            following_line = block.first_line + reader.line_num
        if cells != [_END_MARK]:
            raise self.source.error("a quote is never closed: the row is cut or damaged", line)

    def _check_last_cell(self, block: Block) -> None:
        """Raise if a last line with no line end has a shorter last number than those before.

        It may have lost digits. But editors save whole lines without an end too.
        """
        name = self.layout.names[-1]
        if self.types.get(name) not in (int, float):
            return
        lines = block.data.rsplit(b"\n", _LAST_LINES_COMPARED)[-_LAST_LINES_COMPARED:]
        separator = self.layout.separator.encode()
        lengths = [len(line.split(separator)[-1].strip()) for line in lines]
        if lines[-1].strip() and lengths[-1] < max(lengths):
            cause = f"the last line has no line end and its {name} looks cut"
            last_line = block.first_line + block.lines - 1
            raise self.source.error(f"{cause}; if it is whole, add a line end", last_line)


def _outside_quotes(block: Block, separator: str) -> Counts:
    """Return the counts less quoted text; all 0 if a quote is open, padded or spans lines."""
    if not block.quoted:
        return block.counts
    codes = np.frombuffer(block.data, np.uint8)
    in_quotes = np.logical_xor.accumulate(codes == ord('"'))
    left_open = in_quotes[-1]
    padded = f'{separator} "'.encode() in block.data
    if left_open or padded:
        return _NOTHING
    counts = count_marks(codes[~in_quotes].tobytes(), separator)
    return counts if counts.line_ends == block.lines else _NOTHING


def _collect(
    rows: pl.LazyFrame, names: list[str], wanted: list[str], open_ended_lines: int
) -> pl.DataFrame:
    """Return the `wanted` columns if they show that no row is short, and otherwise all."""
    last_two = names[-2:]
    if len(last_two) == 2 and all(name in wanted for name in last_two):
        frame = rows.select(wanted).collect()
        if not _may_have_short_row(frame[names[-2]], frame[names[-1]], open_ended_lines):
            return frame
    return rows.collect()


def _may_have_short_row(next_to_last: pl.Series, last: pl.Series, open_ended_lines: int) -> bool:
    """Return False if each row has its last cell, or the one before it and then a separator."""
    both_empty = next_to_last.has_nulls() and (next_to_last.is_null() & last.is_null()).any()
    return both_empty or last.null_count() != open_ended_lines


def _needs_closer_look(frame: pl.DataFrame) -> bool:
    """Return whether there may be NaN, infinity, an empty row or a second header."""
    columns = [column for column in frame.get_columns() if column.name != "line"]
    numeric = [column for column in columns if column.dtype.is_numeric()]
    if not numeric:
        first = columns[0]
        cells = first.fill_null("").str.strip_chars().str.to_lowercase()
        return bool(cells.str.replace_all(r"\s+", "_").is_in(["", first.name]).any())
    floats = [column for column in numeric if column.dtype.is_float()]
    if not all(math.isfinite(column.sum()) for column in floats):
        return True
    return all(column.has_nulls() for column in numeric)
