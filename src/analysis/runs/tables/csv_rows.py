"""Splitting delimited text into cells, with the line on which each row starts.

Arrow is the only parser. It hands back the rows that have another width than the header. Those
are left out, refused or mended, and it then parses the mended ones too.
"""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from analysis.readers.source import Source
from analysis.runs.tables.text_column import Positions, TextColumn
from analysis.runs.tables.text_table import check_size
from analysis.runs.tables.values import is_missing

_OPEN_QUOTE = "a quote is never closed; the file may be cut short"


class Header(NamedTuple):
    """A table's header. `headings` holds only what stands on its first line."""

    separator: str
    line: int
    headings: list[str]


class Rows(NamedTuple):
    """A table's headings, its cells by column, and each row's line."""

    headings: list[str]
    columns: list[TextColumn]
    lines: Positions


class _Parsed(NamedTuple):
    """The rows that have the expected width, and each other's position, width and text."""

    full: pa.Table
    ragged_positions: list[int]
    ragged_widths: list[int]
    ragged_texts: list[str]

    @property
    def row_count(self) -> int:
        return len(self.full) + len(self.ragged_positions)

    def positions_of_full_rows(self) -> Positions:
        return np.delete(np.arange(self.row_count), self.ragged_positions)


class _Mended(NamedTuple):
    """Ragged rows that were brought to the header's width: their positions, and their text."""

    positions: list[int]
    text: bytearray


def split_rows(text: bytes, header: Header, source: Source) -> Rows:
    """Return the rows of UTF-8 text that starts with its header and has `\\n` for line ends."""
    # A quote that is never closed shows by swallowing this empty last line.
    text = _without_spaces_before_quotes(text, header.separator).rstrip(b"\n") + b"\n\n"
    line_count = text.count(b"\n")
    row_count = line_count - 2  # all but the header and the empty line
    check_size(row_count, len(header.headings), source.path)
    parsed = _parse(text, header.separator, len(header.headings))
    if 0 in parsed.ragged_positions:  # a heading runs on over several lines
        width = parsed.ragged_widths[0]
        check_size(row_count, width, source.path)
        parsed = _parse(text, header.separator, width)
    lines = header.line + _line_offsets(parsed, line_count)
    if len(lines) == 1:  # the header has swallowed all
        raise source.error(_OPEN_QUOTE, header.line)

    headings = [str(column[0]).strip() for column in parsed.full.columns]
    mended = _mend_ragged_rows(parsed, headings, lines, header.separator, source)
    last_line = header.line + line_count - 1
    if lines[-1] != last_line:
        raise source.error(_OPEN_QUOTE, int(lines[-1]))

    table, positions = _with_mended_rows(parsed, mended, header.separator)
    body = slice(1, len(table) - 1)
    columns = [TextColumn(column[body].combine_chunks()).stripped() for column in table.columns]
    return Rows(headings, columns, lines[positions[body]])


def is_comment(text: str) -> bool:
    """Return whether a row's first cell starts a comment. A spreadsheet's `#N/A` does not."""
    return text.startswith(("#", "//")) and not is_missing(text)


def _parse(text: bytes, separator: str, width: int) -> _Parsed:
    """Return the rows as text. An empty line is a full row of empty cells."""
    positions, widths, texts = [], [], []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        positions.append(row.number - 1)
        widths.append(row.actual_columns)
        texts.append(row.text)
        return "skip"

    names = [str(position) for position in range(width)]
    full = pyarrow.csv.read_csv(
        pa.py_buffer(text),
        # Only a single thread knows a row's number, and no row may be longer than a block.
        pyarrow.csv.ReadOptions(use_threads=False, block_size=len(text) + 1, column_names=names),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()), check_utf8=False
        ),
    )
    return _Parsed(full, positions, widths, texts)


def _without_spaces_before_quotes(text: bytes, separator: str) -> bytes:
    """Return `a,"b, c"` for `a, "b, c"`, in which Arrow would take the quotes for text."""
    if b'"' not in text:
        return text
    cell_start = rb"(?:^|(?<=%b))" % re.escape(separator.encode())
    candidates = (b'  "', b'\n "', f'{separator} "'.encode())
    if not (text.startswith(b' "') or any(candidate in text for candidate in candidates)):
        return text
    # A match takes the whole quoted text, so that nothing inside it can start another.
    padded_quote = re.compile(cell_start + rb' *+("(?:[^"]++|"")*+"?)', re.MULTILINE)
    return padded_quote.sub(rb"\1", text)


def _line_offsets(parsed: _Parsed, line_count: int) -> Positions:
    """Return how many lines come before each row. A quoted cell may hold line breaks."""
    if parsed.row_count == line_count:
        return np.arange(line_count)
    heights = np.ones(parsed.row_count, int)
    full_rows = parsed.positions_of_full_rows()
    for column in parsed.full.columns:
        heights[full_rows] += pc.count_substring(column, "\n").to_numpy()
    for position, text in zip(parsed.ragged_positions, parsed.ragged_texts, strict=True):
        heights[position] += text.count("\n")
    offsets: Positions = np.cumsum(heights) - heights
    return offsets


def _mend_ragged_rows(
    parsed: _Parsed, headings: list[str], lines: Positions, separator: str, source: Source
) -> _Mended:
    """Return the ragged rows at full width. Refuse a run that cannot be mended."""
    mended = _Mended([], bytearray())
    last_position = parsed.row_count - 1  # only an open quote makes that row ragged
    ragged = zip(parsed.ragged_positions, parsed.ragged_widths, parsed.ragged_texts, strict=True)
    for position, width, text in ragged:
        if position == last_position:
            break
        full_text = _at_full_width(text, width, headings, separator)
        if full_text is not None:
            mended.positions.append(position)
            mended.text.extend(f"{full_text}\n".encode())
        elif not _is_blank_or_comment(text, separator):
            hint = "it may be cut short" if width < len(headings) else "quote text with a separator"
            cause = f"the row has {width} cells, the header {len(headings)}; {hint}"
            raise source.error(cause, int(lines[position]))
    return mended


def _at_full_width(text: str, width: int, headings: list[str], separator: str) -> str | None:
    """Return a row at the header's width, or None if that would lose or make up a value."""
    surplus = width - len(headings)
    if surplus < 0:
        lacks_named_cell = any(headings[width:])
        return None if lacks_named_cell else text + separator * -surplus
    if text.endswith(separator * surplus):
        return text[:-surplus]
    kept, *surplus_cells = text.rsplit(separator, surplus)
    return kept if all(map(_is_blank, surplus_cells)) else None


def _is_blank_or_comment(text: str, separator: str) -> bool:
    cells = text.split(separator)
    return is_comment(cells[0].replace('"', "").strip()) or all(map(_is_blank, cells))


def _is_blank(cell: str) -> bool:
    return "".join(cell.split()) in ("", '""')


def _with_mended_rows(
    parsed: _Parsed, mended: _Mended, separator: str
) -> tuple[pa.Table, Positions]:
    """Return the full and the mended rows in their order, with each one's position among all."""
    positions = parsed.positions_of_full_rows()
    if not mended.positions:
        return parsed.full, positions
    added = _parse(bytes(mended.text), separator, parsed.full.num_columns).full
    positions = np.append(positions, mended.positions)
    order = np.argsort(positions, kind="stable")
    return pa.concat_tables([parsed.full, added]).take(order), positions[order]
