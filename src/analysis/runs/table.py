"""A table with one row per run: CSV as people save it, or Parquet."""

import csv
import re
from collections.abc import Iterator
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.errors import DataError
from analysis.readers.columns import REQUEST_FIELDS, Columns
from analysis.readers.delimited import column_name, decimal_mark, find_header, parse_number
from analysis.readers.source import Source
from analysis.runs.cells import KNOWN, NUMERIC, VERBATIM, Cells, is_missing, split_unit
from analysis.runs.export import unescaped
from analysis.vocabulary import METRICS
from analysis.wording import listing

MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_LEVELS = 20  # an unmapped column of numbers with more values is not taken for a factor

_SUMMARY_ROW = re.compile(r"(?i)(?:(?:grand )?totals?|sum|mean|average|avg|median):?")
_TOO_LARGE = (
    f"over the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells for a table of runs; "
    "if each row is a request, map latency_s with the columns option"
)


def is_run_table(source: Source, columns: Columns) -> bool:
    """Whether a file says by its headings, or the user by `columns`, that its rows are runs."""
    if _is_parquet(source):
        return True
    if columns.theirs:
        return not columns.describes_requests
    return not {"run", *METRICS}.isdisjoint(map(column_name, headings(source)))


def is_export(source: Source) -> bool:
    """Whether a file may be an earlier export, and is no tool's output."""
    return _is_parquet(source) or "reduced_by" in headings(source)


def headings(source: Source) -> list[str]:
    """The headings of a text table; none if it has no row of words."""
    for wanted in (KNOWN, ()):
        try:
            return find_header(source, wanted)[2]
        except DataError:
            continue
    return []


def read_table(source: Source, columns: Columns) -> tuple[pd.DataFrame, list[str]]:
    """The typed table under our names, and notes on how it was read."""
    cells = _parquet_cells(source) if _is_parquet(source) else _text_cells(source, columns)
    mapping = applicable(columns, cells, source)
    table = cells.frame(mapping)
    if "reduced_by" not in table and any(entry.ours in METRICS for entry in mapping.mapped):
        unused = _unused(table, mapping)
        table = table.drop(columns=unused)
        if unused:
            cells.notes.append(
                f"Left out the unmapped columns {listing(unused, 10, plain=True)}; "
                f"to keep one, add it to the columns option, as {unused[0]}={unused[0]}."
            )
    return table, cells.notes


def applicable(columns: Columns, cells: Cells, source: Source) -> Columns:
    """The part of `columns` that is about runs, all of which must be found."""
    if "reduced_by" in cells.columns:
        return Columns()
    if columns.describes_requests:
        mapped = [entry for entry in columns.mapped if entry.ours not in REQUEST_FIELDS]
        columns = Columns(
            tuple(e for e in mapped if e.ours != "protocol" or e.theirs in cells.columns)
        )
    for name in columns.theirs:
        if name not in cells.columns:
            backwards = [e for e in columns.mapped if e.theirs == name and e.ours in cells.columns]
            hint = f"; our name comes first: {name}={backwards[0].ours}" if backwards else ""
            raise source.error(
                f"no column {name} among {listing([*cells.columns], 30, plain=True)}{hint}"
            )
    return columns


def _unused(table: pd.DataFrame, mapping: Columns) -> list[str]:
    """Unmapped columns, except those that may tell two conditions apart."""
    named = {entry.ours for entry in mapping.mapped} | KNOWN
    factors = [name for name in table if name in named - VERBATIM - {*METRICS, "repetition"}]
    good = table[table["failure"].isna()] if "failure" in table else table
    levels = good[table.columns.difference(list(named), sort=False)].nunique()
    for name, count in levels.sort_values(kind="stable").items():
        few = count <= MAX_LEVELS or (table[name].dtype == "str" and count <= len(good) / 2)
        if few and good.groupby(factors or (lambda _: 0), dropna=False)[name].nunique().max() > 1:
            factors.append(name)
    return [name for name in levels.index if name not in factors]


def _text_cells(source: Source, columns: Columns) -> Cells:
    wanted = KNOWN | set(columns.theirs)
    try:
        separator, header_line, _ = find_header(source, wanted)
    except DataError:
        separator, header_line, _ = find_header(source, ())
    rows = _rows(source, separator, header_line)
    _, header = next(rows)
    lines, body = _body(source, header, rows)
    texts = _named(source, header, [list(column) for column in zip(*body, strict=True)])
    if "reduced_by" in texts:
        texts = {unescaped(name): list(map(unescaped, column)) for name, column in texts.items()}
    cells = Cells(texts, lambda row, cause: source.error(cause, lines[row]))
    decimal = columns.decimal or decimal_mark(source, _numbers(texts, lines, columns), separator)
    return replace(cells, decimal=decimal)


def _rows(source: Source, separator: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    # Spaces after a closing quote are no fault, so the reader is lenient, and an open quote
    # shows by swallowing a last line of our own.
    def lines() -> Iterator[str]:
        yield from (f"{text}\n" for number, text in source.lines() if number >= header_line)
        yield "\0"

    reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
    line = header_line
    try:
        for row in reader:
            if row == ["\0"]:
                return
            if row and row[-1].endswith("\0"):
                raise source.error("a quote is never closed; the file may be cut short", line)
            yield line, [cell.strip() for cell in row]
            line = header_line + reader.line_num
    except csv.Error as fault:
        raise source.error(f"not a table: {fault}", line) from None


def _body(
    source: Source, header: list[str], rows: Iterator[tuple[int, list[str]]]
) -> tuple[list[int], list[list[str]]]:
    width = len(header)
    needed = max(index for index, heading in enumerate(header, 1) if heading)
    lines, body = [], []
    for line, row in rows:
        comment = row and row[0].startswith("#") and (len(row) < needed or not any(row[1:]))
        if not any(row) or row == header or (comment and not is_missing(row[0])):
            continue
        if len(row) < needed or any(row[width:]):
            hint = "it may be cut short" if len(row) < needed else "quote text with a separator"
            raise source.error(f"the row has {len(row)} cells, the header {width}; {hint}", line)
        lines.append(line)
        body.append(row[:width] + [""] * (width - len(row)))
        if len(body) > MAX_ROWS or len(body) * width > MAX_CELLS:
            raise source.error(_TOO_LARGE, line)
    if not body:
        raise source.error("the table has a header but no rows")
    column, label = next(found for found in enumerate(body[-1]) if found[1])
    if _SUMMARY_ROW.fullmatch(label) and sum(row[column] == label for row in body) < 2:
        cause = f"{label!r} looks like a summary; remove it, or move it up if it is a run"
        raise source.error(cause, lines[-1])
    return lines, body


def _named(source: Source, header: list[str], texts: list[list[str]]) -> dict[str, list[str]]:
    named = {}
    for position, (heading, column) in enumerate(zip(header, texts, strict=True), 1):
        row_numbers = ([str(row + start) for row in range(len(column))] for start in (0, 1))
        if not heading and (not any(column) or column in row_numbers):
            continue
        name = column_name(heading.lstrip("#") if position == 1 else heading)
        name = name or f"column_{position}"
        if name in named:
            raise source.error(f"two columns are called {name}; rename one")
        named[name] = column
    return named


def _numbers(
    texts: dict[str, list[str]], lines: list[int], columns: Columns
) -> Iterator[tuple[int, str]]:
    """The cells that have a say in the decimal mark: not `1.1` as a protocol or a version."""
    renamed = {entry.theirs: entry.ours for entry in columns.mapped}
    for heading, column in texts.items():
        name = renamed.get(heading, heading)
        if name in VERBATIM or name == "protocol" or "version" in name:
            continue
        distinct = dict(zip(reversed(column), reversed(lines), strict=True))
        if name in NUMERIC:
            yield from ((line, split_unit(text)[0]) for text, line in reversed(distinct.items()))
        elif all(map(_may_be_number, distinct)):
            yield from ((line, text) for text, line in reversed(distinct.items()))


def _may_be_number(text: str) -> bool:
    return is_missing(text) or any(parse_number(text, mark) is not None for mark in ".,")


def _is_parquet(source: Source) -> bool:
    return source.head.startswith("PAR1") and not source.gzipped


def _parquet_cells(source: Source) -> Cells:
    try:
        with source.open() as stream:
            stored = pq.ParquetFile(stream)
            rows = stored.metadata.num_rows
            if rows > MAX_ROWS or rows * stored.metadata.num_columns > MAX_CELLS:
                raise source.error(_TOO_LARGE)
            table = stored.read()
    except (pa.ArrowException, OSError) as fault:
        raise source.error(f"the Parquet file is cut or damaged: {fault}") from None
    if not rows:
        raise source.error("the table has no rows")
    header = [name for name in table.column_names if not name.startswith("__index_level_")]
    texts = [
        ["" if value is None or value != value else str(value).strip() for value in values]
        for values in (table.column(table.column_names.index(name)).to_pylist() for name in header)
    ]
    named = _named(source, header, texts)
    return Cells(named, lambda row, cause: source.error(f"row {row + 1}: {cause}"))
