"""A table with one row per run: CSV as people save it, or Parquet."""

import csv
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.errors import Caveat, DataError
from analysis.readers.columns import Columns
from analysis.readers.delimited import column_name, decimal_mark, find_header
from analysis.readers.source import Source
from analysis.runs.cells import KNOWN, VERBATIM, Cells, is_missing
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


def is_table(source: Source) -> bool:
    """Whether a file that no tool wrote has columns."""
    structured = source.head.lstrip().startswith(("{", "[", "<")) or "\0" in source.head
    return not structured and len(headings(source)) > 1


def is_export(source: Source) -> bool:
    """Whether a file may be an earlier export, and is no tool's output."""
    return _is_parquet(source) or "reduced_by" in headings(source)


def headings(source: Source) -> list[str]:
    """The headings of a text table; none if it has no row of words."""
    with suppress(DataError):
        return _header(source, KNOWN)[2]
    return []


def read_table(source: Source, columns: Columns) -> tuple[pd.DataFrame, list[Caveat], list[int]]:
    """The typed table under our names, notes on how it was read, and each row's line if any."""
    lines: list[int] = []
    if _is_parquet(source):
        texts = _named(source, *_parquet_texts(source))
        cells = Cells(texts, lambda row, cause: source.error(f"row {row + 1}: {cause}"))
    else:
        separator, header_line, _ = _header(source, KNOWN | set(columns.theirs))
        rows = _rows(source, separator, header_line)
        _, header = next(rows)
        lines, body = _body(source, header, rows)
        texts = _named(source, header, list(zip(*body, strict=True)))
        if "reduced_by" in texts:
            texts = {unescaped(name): list(map(unescaped, each)) for name, each in texts.items()}
        cells = Cells(texts, lambda row, cause: source.error(cause, lines[row]))
        figures = cells.figures(columns, lines)
        cells.decimal = columns.decimal or decimal_mark(source, figures, separator)
    mapping = cells.applicable(columns, source.path)
    table = cells.frame(mapping).drop(columns="table_line", errors="ignore")
    if any(entry.ours in METRICS for entry in mapping.mapped) and (
        unused := _unused(table, mapping)
    ):
        table = table.drop(columns=unused)
        text = (
            f"Left out the unmapped columns {listing(unused, 10, plain=True)}; "
            f"to keep one, add it to the columns option, as {unused[0]}={unused[0]}."
        )
        cells.notes.append(Caveat(text, "columns"))
    return table, cells.notes, lines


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


def _header(source: Source, wanted: Collection[str]) -> tuple[str, int, list[str]]:
    with suppress(DataError):
        return find_header(source, wanted)
    return find_header(source, ())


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


def _named(
    source: Source, header: list[str], texts: Sequence[Sequence[str]]
) -> dict[str, list[str]]:
    named = {}
    for position, (heading, column) in enumerate(zip(header, map(list, texts), strict=True), 1):
        row_numbers = ([str(row + start) for row in range(len(column))] for start in (0, 1))
        if not heading and (not any(column) or column in row_numbers):
            continue
        name = column_name(heading.lstrip("#") if position == 1 else heading)
        name = name or f"column_{position}"
        if name in named:
            raise source.error(f"two columns are called {name}; rename one")
        named[name] = column
    return named


def _is_parquet(source: Source) -> bool:
    return source.head.startswith("PAR1") and not source.gzipped


def _parquet_texts(source: Source) -> tuple[list[str], list[list[str]]]:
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
    return header, [
        ["" if value is None or value != value else str(value).strip() for value in values]
        for values in (table.column(table.column_names.index(name)).to_pylist() for name in header)
    ]
