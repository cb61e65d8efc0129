"""The cells of a table, from CSV as people save it, a workbook, JSON, Parquet or a DataFrame."""

import codecs
import csv
import io
import re
import warnings
import zipfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from numpy.typing import NDArray

from analysis.errors import DataError
from analysis.readers.columns import Columns
from analysis.readers.delimited import column_name, find_header
from analysis.readers.source import COLOUR, MIB, Source
from analysis.runs.cells import KNOWN, Cells, Column, is_missing, may_be_number
from analysis.runs.export import unescaped
from analysis.vocabulary import METRICS
from analysis.wording import listing

MAX_ROWS = 1_000_000
MAX_CELLS = 20_000_000
MAX_BYTES = 256 * MIB

_TOO_LARGE = (
    f"over the limit of {MAX_ROWS:,} rows, {MAX_CELLS:,} cells or {MAX_BYTES // MIB} MiB for a "
    "table of runs; if each row is a request, map latency_s with the columns option"
)


def is_binary_table(source: Source) -> bool:
    """Whether the file is Parquet or an Excel workbook."""
    workbook = source.path.suffix.lower() in (".xlsx", ".xlsm") and source.start.startswith(b"PK")
    return workbook or (source.start.startswith(b"PAR1") and not source.gzipped)


def is_json(source: Source) -> bool:
    """Whether the text starts as an object does, or a list of them."""
    return bool(re.match(r'\s*(?:\[\s*)?\{\s*"', source.head))


def header(source: Source, wanted: Collection[str]) -> tuple[str, int, list[str]]:
    """As `find_header`, also for a table with none of `wanted`."""
    with suppress(DataError):
        return find_header(source, wanted)
    return find_header(source, ())


def check_size(rows: int, width: int, path: Path | None) -> None:
    """Refuse a table that is over the limits."""
    if rows > MAX_ROWS or rows * width > MAX_CELLS:
        raise DataError(_TOO_LARGE, path)


def read_cells(source: Source, columns: Columns) -> Cells:
    """The rows of a file, whatever its format."""
    if is_binary_table(source):
        if source.start.startswith(b"PK"):
            return _workbook(source, columns)
        return frame_cells(_parquet(source), columns, source.path)
    if is_json(source):
        return frame_cells(_records(source), columns, source.path)
    return _delimited(source, columns)


def frame_cells(frame: pd.DataFrame, columns: Columns, path: Path | None = None) -> Cells:
    """The rows of a DataFrame. An index that has a name is a column too."""
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named)
    if frame.empty:
        raise DataError("the table has no rows", path)
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    given = [
        (name, values)
        for name, (_, values) in zip(names, frame.items(), strict=True)
        if name not in METRICS or values.notna().any() or name in columns.theirs
    ]
    check_size(len(frame), len(given), path)
    texts = []
    for _, values in given:
        codes, distinct = pd.factorize(
            values.mask(values.notna(), values.astype(str)) if values.dtype == object else values
        )
        texts.append(
            Column([*(_text(value, columns) for value in distinct), ""]).take(
                codes % (len(distinct) + 1)
            )
        )
    cells = _named([name for name, _ in given], texts, path, np.arange(len(frame)) + 1)
    return replace(cells, numbered="row")


def joined(parts: Sequence[Cells]) -> Cells:
    """Tables one below the other."""
    headings = {name: text for part in parts for name, text in part.headings.items()}
    names = dict.fromkeys(name for part in parts for name in part.columns)
    check_size(sum(map(len, parts)), len(names), parts[-1].paths[0])
    whole = replace(parts[0], columns={}, paths=[], headings=headings, notes=[])
    places = []
    for part in parts:
        places.append(part.places + np.array([len(whole.paths), 0]))
        whole.paths = [*whole.paths, *part.paths]
        whole.notes += part.notes
    whole.places = np.concatenate(places)
    for name in names:
        texts = [
            p.columns[name].texts if name in p.columns else pa.repeat("", len(p)) for p in parts
        ]
        whole.columns[name] = Column(pa.concat_arrays(texts))
        if lacking := [p.paths[0].name for p in parts if name not in p.columns and p.paths[0]]:
            whole.note(
                f"There is no column {name} in {listing(lacking, 5, plain=True)}.", "columns"
            )
    return whole


def _text(value: Any, columns: Columns) -> str:
    text = str(value).strip()
    return text.replace(".", columns.decimal or ".") if isinstance(value, float) else text


def _parquet(source: Source) -> pd.DataFrame:
    try:
        with source.open_bytes() as stream:
            stored = pq.ParquetFile(stream)
            check_size(stored.metadata.num_rows, stored.metadata.num_columns, source.path)
            frame = stored.read().to_pandas(ignore_metadata=True, integer_object_nulls=True)
    except (pa.ArrowException, OSError) as fault:
        raise source.error(f"the Parquet file is cut or damaged: {fault}") from None
    return frame.loc[:, ~frame.columns.str.startswith("__index_level_")]


def _records(source: Source) -> pd.DataFrame:
    """A list of objects, by itself or as the only one in an object, or an object on each line."""
    if re.match(r"\s*\{.*\}\s*\n\s*\{", source.head):
        found = [source.parse_json(text, line) for line, text in source.lines() if text.strip()]
    elif isinstance(found := source.json(), dict):
        lists = [v for v in found.values() if isinstance(v, list) and v and isinstance(v[0], dict)]
        found = lists[0] if len(lists) == 1 else [found]
    if not all(isinstance(record, dict) for record in found):
        raise source.error("expected a list of JSON objects, one for each run")
    check_size(len(found), len({key for record in found for key in record}), source.path)
    return pd.json_normalize(found, sep="_")


class _Sheet(Source):
    """A workbook's sheet as the CSV that it would be saved as, with a line for each row."""

    def __init__(self, path: Path, rows: pd.DataFrame, columns: Columns) -> None:
        super().__init__(path)
        texts = rows.fillna("").map(lambda value: " ".join(_text(value, columns).splitlines()))
        self._content: bytes = texts.to_csv(header=False, index=False).encode()

    def open_bytes(self) -> BinaryIO:
        return io.BytesIO(self._content)


def _workbook(source: Source, columns: Columns) -> Cells:
    """The sheet that has most of the names we seek, and any others with the same headings."""
    wanted = KNOWN | set(columns.theirs)
    sheets, names = {}, {}
    for title, rows in _sheets(source).items():
        sheets[title] = _Sheet(Path(f"{source.path}[{title}]"), rows, columns)
        with suppress(DataError):
            names[title] = set(map(column_name, header(sheets[title], wanted)[2])) - {""}
    if not names:
        raise source.error("no sheet has a header row")
    best = max(names.values(), key=lambda found: len(found & wanted))
    parts = {title: _delimited(sheets[title], columns) for title in names if names[title] == best}
    for title, part in parts.items() if len(parts) > 1 else ():
        part.columns.setdefault("sheet", Column(pa.repeat(title, len(part))))
    cells = joined(list(parts.values()))
    if others := [title for title in names if title not in parts]:
        cells.note(f"Left out the sheets with other headings: {listing(others)}.", "columns")
    return cells


def _sheets(source: Source) -> dict[str, pd.DataFrame]:
    try:
        with source.open_bytes() as stream, warnings.catch_warnings(action="ignore"):
            if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_BYTES:
                raise source.error(_TOO_LARGE)
            with pd.ExcelFile(stream, engine="openpyxl") as book:
                for sheet in book.book.worksheets:
                    check_size(sheet.max_row or 0, sheet.max_column or 0, source.path)
                return dict(book.parse(None, header=None, dtype=object, na_filter=False))
    except (DataError, ImportError):
        raise
    except Exception as fault:  # openpyxl passes on whatever its zip and XML parsers raise
        raise source.error(f"the workbook is cut or damaged: {fault}") from None


def _delimited(source: Source, columns: Columns) -> Cells:
    separator, line, _ = header(source, KNOWN | set(columns.theirs))
    data = bytearray()
    with source.open() as stream:
        while block := stream.read(MIB):
            data += block
            if len(data) > MAX_BYTES:
                raise source.error(_TOO_LARGE)
    text = bytes(data)
    if not text.isascii():  # files that were joined keep their marks
        text = text.replace(codecs.BOM_UTF8, b"")
    if b"\x1b" in text:
        text = COLOUR.sub("", text.decode()).encode()
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    text = text.split(b"\n", line - 1)[-1].rstrip(b"\n")
    _, headings = next(_rows(source, text, separator, line))
    rows = text.count(b"\n")
    check_size(rows, len(headings), source.path)
    if texts := _regular(text, separator, len(headings), rows):
        lines = np.arange(rows) + line + 1
    else:
        texts, lines = _irregular(source, _rows(source, text, separator, line))
    cells = Cells(
        dict(zip(map(str, range(len(texts))), texts, strict=True)), [source.path], _places(lines)
    )
    if len(cells) and (idle := _idle_rows(cells, headings)).any():
        cells = cells.take(np.flatnonzero(~idle))
    if not len(cells):
        raise source.error("the table has a header but no rows")
    texts = list(cells.columns.values())
    if "reduced_by" in headings:
        headings, texts = list(map(unescaped, headings)), [each.map(unescaped) for each in texts]
    named = _named(headings, texts, source.path, cells.places[:, 1])
    return replace(named, separator=separator, notes=cells.notes)


def _regular(text: bytes, separator: str, width: int, rows: int) -> list[Column]:
    """The columns if each line is one full row, which Arrow reads fast; otherwise none."""
    if b'"' in text and (text.count(b'"') % 2 or f'{separator} "'.encode() in text):
        return []
    names = list(map(str, range(width)))
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(text),
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, skip_rows=1),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid:
        return []
    return [_stripped(each.combine_chunks()) for each in table.columns if 0 < len(table) == rows]


def _irregular(
    source: Source, rows: Iterator[tuple[int, list[str]]]
) -> tuple[list[Column], NDArray[Any]]:
    _, headings = next(rows)
    width = len(headings)
    needed = max(index for index, heading in enumerate(headings, 1) if heading)
    lines, cells = [], []
    for line, row in rows:
        if len(row) < needed or any(row[width:]):
            if not any(row) or _is_comment(row[0]):
                continue
            hint = "it may be cut short" if len(row) < needed else "quote text with a separator"
            raise source.error(f"the row has {len(row)} cells, the header {width}; {hint}", line)
        lines.append(line)
        cells += row[:width] + [""] * (width - len(row))
    return [Column(pa.array(cells[at::width], pa.string())) for at in range(width)], np.array(
        lines, int
    )


def _stripped(texts: pa.Array) -> Column:
    column = Column(texts)
    padded = any(text != text.strip() for text in column.samples)
    return Column(pc.utf8_trim_whitespace(texts)) if padded else column


def _rows(
    source: Source, text: bytes, separator: str, first: int
) -> Iterator[tuple[int, list[str]]]:
    # Spaces after a closing quote are no fault, so the reader is lenient, and an open quote
    # shows by swallowing a last line of our own.
    lines = io.TextIOWrapper(io.BytesIO(text + b"\n\0"), encoding="utf-8")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = first
    try:
        for row in reader:
            if row and row[-1].endswith("\n\0"):
                raise source.error("a quote is never closed; the file may be cut short", line)
            yield line, [] if row == ["\0"] else [cell.strip() for cell in row]
            line = first + reader.line_num
    except csv.Error as fault:
        raise source.error(f"not a table: {fault}", line) from None


def _idle_rows(cells: Cells, headings: list[str]) -> NDArray[np.bool_]:
    """Empty rows, comments, and the header where it comes again."""
    first, *rest = columns = list(cells.columns.values())
    names = list(map(_heading_name, headings))
    alone = np.logical_and.reduce([column.where(lambda text: not text) for column in rest])
    idle: NDArray[np.bool_] = alone & first.where(lambda text: not text or _is_comment(text))
    shapes = {re.sub(r"\d", "0", name) for name in names}
    like = [
        c.where(lambda text: re.sub(r"\d", "0", _heading_name(text)) in shapes) for c in columns
    ]
    for row in np.flatnonzero(np.logical_and.reduce(like) & ~idle).tolist():
        found = [_heading_name(column[row]) for column in columns]
        if found != names and sorted(found) == sorted(names):
            raise cells.error("the header comes again in another order; put all rows in one", row)
        idle[row] = found == names
    # #12 is a label among words, or where all rows start so, and a comment among numbers.
    marked = first.where(_is_comment) & ~idle
    if marked.any() and not (marked | idle).all() and "reduced_by" not in names:
        if (first.where(lambda text: not may_be_number(text)) & ~marked & ~idle).any():
            marked &= ~first.where(re.compile(r"#\d+").fullmatch)
        if places := [cells.place(row) for row in np.flatnonzero(marked).tolist()]:
            cells.note(f"Left out as comments: {listing(places, 5, plain=True)}.", "rows")
        idle |= marked
    return idle


def _is_comment(text: str) -> bool:
    return text.startswith(("#", "//")) and not is_missing(text)


def _heading_name(text: str) -> str:
    return column_name(text.lstrip("#"))


def _places(lines: NDArray[Any]) -> NDArray[Any]:
    return np.column_stack([np.zeros_like(lines), lines])


def _named(
    headings: list[str], texts: list[Column], path: Path | None, lines: NDArray[Any]
) -> Cells:
    cells = Cells({}, [path], _places(lines))
    for position, (heading, column) in enumerate(zip(headings, texts, strict=True), 1):
        row_numbers = (
            pa.array(np.arange(len(column)) + start).cast(pa.string()) for start in (0, 1)
        )
        if not heading and (not any(column.samples) or column.texts in row_numbers):
            continue
        name = (_heading_name if position == 1 else column_name)(heading) or f"column_{position}"
        if name in cells.columns:
            raise DataError(f"two columns are called {name}; rename one", path)
        cells.columns[name], cells.headings[name] = column, heading
    return cells
