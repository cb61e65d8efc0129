"""The header of a delimited log, found quickly where a tool wrote it and with care elsewhere."""

import csv
import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any

from analysis.errors import DataError
from analysis.readers.delimited import (
    MAX_HEADER_LINE,
    SEPARATORS,
    Layout,
    Row,
    column_name,
    find_header,
    find_layout,
)
from analysis.readers.source import MAX_LINE_LENGTH, Source

_SEPARATOR = re.compile(f"[{SEPARATORS}]")
_CHARACTERS_SEARCHED = 8192


def csv_reader(lines: Iterable[str], separator: str) -> Any:
    """Return a `csv.reader` that takes fields as long as a line, since vegeta logs bodies."""
    csv.field_size_limit(max(csv.field_size_limit(), 2 * MAX_LINE_LENGTH))
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def headings(source: Source, required: Collection[str]) -> tuple[str, ...]:
    """Return the names in the file's header if it has all of `required`, and otherwise none."""
    start = column_name(source.head[:_CHARACTERS_SEARCHED])
    if not all(name in start for name in required):  # searching a long line of JSON is slow
        return ()
    names = _names_in_first_line(source)
    if set(required) <= set(names):
        return names
    try:
        header = find_header(source, required)
    except (DataError, csv.Error):
        return ()
    names = tuple(column_name(heading) for heading in header.cells)
    return names if set(required) <= set(names) else ()


def first_row(source: Source) -> Row:
    """Return the first line with several cells, since a title has only one."""
    *whole_lines, rest = source.head.split("\n", MAX_HEADER_LINE)
    for number, line in enumerate(whole_lines or [rest], 1):
        if match := _SEPARATOR.search(line):
            separator = match[0]
            cells = [cell.strip() for cell in next(csv_reader([line], separator))]
            if len([cell for cell in cells if cell]) > 1:
                return Row(separator, number, cells)
    return Row(separator=",", line=0, cells=[])


def layout_with_header(source: Source, wanted: Collection[str], decimal: str | None) -> Layout:
    """Return the layout of a log whose header names some of `wanted`, and none of them twice."""
    names = _names_in_first_line(source)
    as_tools_write = '"' not in source.head and decimal is None
    if as_tools_write and _is_header(names, source, wanted):
        layout = Layout(separator=",", decimal=".", header_line=1, names=names)
    else:
        layout = find_layout(source, wanted, decimal)
    for name in wanted:
        if layout.names.count(name) > 1:
            raise source.error(f"two columns are named {name}", layout.header_line)
    return layout


def layout_without_header(source: Source, names: Sequence[str]) -> Layout:
    """Return the layout of a log whose first columns are `names`. Its first row sets the width."""
    separator, line, cells = first_row(source)
    if source.head.count("\n") < line:  # the row may run on past the head
        whole_row = next(text for number, text in source.lines() if number == line)
        cells = next(csv_reader([whole_row], separator))
    width = len(cells)
    unnamed = [f"column_{number}" for number in range(len(names) + 1, width + 1)]
    return Layout(separator, decimal=".", header_line=line - 1, names=(*names[:width], *unnamed))


def _names_in_first_line(source: Source) -> tuple[str, ...]:
    first_line, _, _ = source.head.partition("\n")
    return tuple(column_name(heading) for heading in first_line.split(","))


def _is_header(names: Collection[str], source: Source, wanted: Collection[str]) -> bool:
    """Return whether `names` has some of `wanted`, and no other line could name more."""
    lacking = set(wanted) - set(names)
    if not lacking:
        return True
    if lacking == set(wanted):
        return False
    head = column_name(source.head)
    return not any(name in head for name in lacking)
