"""Which files are tables, and reading one in whichever format it has."""

import re

from analysis.errors import DataError
from analysis.headings import meaning_of
from analysis.readers.columns import Columns
from analysis.readers.delimited import column_name
from analysis.readers.source import Source
from analysis.runs.tables.csv_file import locate_header, read_csv
from analysis.runs.tables.frames import frame_as_text, read_json, read_parquet
from analysis.runs.tables.text_table import TextTable
from analysis.runs.tables.values import KNOWN_COLUMNS
from analysis.runs.tables.workbook import read_workbook
from analysis.vocabulary import METRICS

_PARQUET_MAGIC = b"PAR1"
_ZIP_MAGIC = b"PK"
_START_OF_RECORDS = re.compile(r'\s*(?:\[\s*)?\{\s*"')
_JSON_KEY = re.compile(r'"([^"]*)"\s*:')


def read_table(source: Source, columns: Columns) -> TextTable:
    """Return the rows of a file as text, whatever its format."""
    if _is_workbook(source):
        return read_workbook(source, columns)
    if _is_parquet(source):
        return frame_as_text(read_parquet(source), columns, source.path)
    if _is_json(source):
        return frame_as_text(read_json(source), columns, source.path)
    return read_csv(source, columns)


def is_binary_table(source: Source) -> bool:
    """Return whether the file is Parquet or an Excel workbook."""
    return _is_workbook(source) or _is_parquet(source)


def is_run_table(source: Source, columns: Columns) -> bool:
    """Return whether a file says by its headings, or the user by `columns`, that rows are runs."""
    if is_binary_table(source):
        return True
    if columns.theirs:
        return not columns.describes_requests
    names = {column_name(heading) for heading in _headings(source)}
    return "run" in names or not names.isdisjoint(METRICS)


def has_columns(source: Source) -> bool:
    """Return whether a file that no tool wrote is a table of some kind."""
    head = source.head.lstrip()
    if _is_json(source):
        return head.startswith("[") or has_metric(source, Columns())
    if head.startswith(("{", "[", "<")) or "\0" in head:
        return False
    return len(_headings(source)) > 1 or has_metric(source, Columns())


def has_metric(source: Source, columns: Columns) -> bool:
    """Return whether a text table names a metric, or `columns` maps one."""
    headings = headings_of(source)
    names = {column_name(heading) for heading in headings}
    names.update(entry.ours for entry in columns.mapped)
    meanings = [meaning for meaning in map(meaning_of, headings) if meaning]
    names.update(meaning.ours for meaning in meanings if meaning.is_surely_of_runs)
    return not names.isdisjoint(METRICS)


def headings_of(source: Source) -> list[str]:
    """Return the headings of delimited text, or the keys near the start of JSON."""
    return _JSON_KEY.findall(source.head) if _is_json(source) else _headings(source)


def may_be_export(source: Source) -> bool:
    """Return whether a file may be an earlier export, and so is no tool's output."""
    return source.start.startswith(_PARQUET_MAGIC) or "reduced_by" in _headings(source)


def _headings(source: Source) -> list[str]:
    """Return the headings of delimited text, or none if it has no row of words."""
    try:
        if _is_json(source):
            return []
        return locate_header(source, KNOWN_COLUMNS).headings
    except DataError:
        return []


def _is_workbook(source: Source) -> bool:
    return source.path.suffix.lower() in (".xlsx", ".xlsm") and source.start.startswith(_ZIP_MAGIC)


def _is_parquet(source: Source) -> bool:
    return source.start.startswith(_PARQUET_MAGIC) and not source.gzipped


def _is_json(source: Source) -> bool:
    """Return whether the text starts as an object does, or a list of them."""
    return bool(_START_OF_RECORDS.match(source.head))
