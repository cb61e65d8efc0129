"""Someone else's per-request table, in our terms by way of the `columns=` option."""

from collections.abc import Iterator

import polars as pl

from analysis.doubts import Doubt
from analysis.readers.columns import Columns, Mapped, Rule
from analysis.readers.requests.conversion import epoch_us, typed
from analysis.readers.requests.csv_header import headings
from analysis.readers.requests.csv_log import CsvLog
from analysis.readers.requests.log import Log
from analysis.readers.requests.rows import has_error, outcome, since_first
from analysis.readers.source import ForeignFile, Source

_TYPES = {
    "start_s": float,
    "end_s": float,
    "latency_s": float,
    "bytes": float,
    "connection": str,
    "protocol": str,
    "error": str,
    "status": int,
}
_CLOCKS = ("start_s", "end_s")
_CARRIED = ("connection", "protocol", "status", "name")
_DATE = r"^\s*\d{4}-\d\d-\d\d"
_ROUNDED_EPOCH = r"^\s*\d(?:[.,]\d{1,7})?[eE]\+?(?:0?9|1\d)\s*$"  # such as 1.76001E+12
_NO_OUTCOME = Doubt(
    "failures are unknown, and every row counts as a success; add status, error or failed "
    "to the columns option",
    "file",
)

_Entries = dict[str, Mapped]  # by our name


def mapped_log(source: Source, columns: Columns) -> Log:
    """Return the table's requests. A column that `columns` leaves out goes by our own name."""
    table, entries = _open_table(source, columns)
    if "latency_s" not in entries and not all(clock in entries for clock in _CLOCKS):
        raise source.error("columns should give latency_s, or both start_s and end_s")

    warnings = []
    rounded = _rounded_clock(table, entries)
    if rounded:
        cause = f"a spreadsheet has rounded the times in {rounded}"
        line = table.layout.header_line + 1
        if "latency_s" not in entries:
            raise source.error(f"{cause}; use the original file", line)
        entries = {ours: entry for ours, entry in entries.items() if ours not in _CLOCKS}
        text = f"{cause}, from line {line} on, so they give no rates"
        warnings.append(Doubt(f"{text}; use the original file, or give duration_s", "rates.clock"))
    tells_failures = "status" in entries or "error" in entries or bool(columns.failed)
    if not tells_failures:
        warnings.append(_NO_OUTCOME)

    def batches() -> Iterator[pl.DataFrame]:
        renamed = (_in_our_names(table, cells, entries, columns.failed) for cells in table)
        for rows in since_first(renamed, "clock"):
            yield _in_our_units(rows, entries)

    return Log(source, "table", batches, warnings, tells_failures=tells_failures)


def _open_table(source: Source, columns: Columns) -> tuple[CsvLog, _Entries]:
    """Return the table as text, and the entry for each of our columns that it has."""
    our_names = [*_TYPES, *source.extra_columns("name")]
    stated = {entry.ours: entry for entry in columns.mapped if entry.ours in our_names}
    taken = {entry.theirs for entry in stated.values()}
    by_our_name = {name: Mapped(name, name) for name in our_names if name not in taken}
    entries = by_our_name | stated
    tested = [rule.column for rule in columns.failed]
    wanted = [entry.theirs for entry in entries.values()] + tested
    if "line" in wanted:
        raise source.error("a column named line cannot be mapped; rename it")
    needed = taken.union(tested)
    if not any(headings(source, [name]) for name in needed or wanted):
        cause = "no known tool wrote it, and it has none of the columns in the columns option"
        raise ForeignFile(cause, source.path)
    table = CsvLog.with_header(source, dict.fromkeys(wanted, str), columns.decimal)
    missing = needed.difference(table.types)
    if missing:
        cause = f"has no column {min(missing)}, only {', '.join(table.layout.names)}"
        raise source.error(cause, table.layout.header_line)
    return table, {ours: entry for ours, entry in entries.items() if entry.theirs in table.types}


def _clock_entries(entries: _Entries) -> list[Mapped]:
    return [entries[ours] for ours in _CLOCKS if ours in entries]


def _rounded_clock(table: CsvLog, entries: _Entries) -> str | None:
    """Return the column whose first times are all epochs without their last digits, if any is."""
    for first_batch in table:
        for clock in _clock_entries(entries):
            times = first_batch[clock.theirs]
            if times.count() and times.str.contains(_ROUNDED_EPOCH).all():
                return clock.theirs
        break
    return None


def _in_our_names(
    table: CsvLog, cells: pl.DataFrame, entries: _Entries, rules: tuple[Rule, ...]
) -> pl.DataFrame:
    """Return typed columns under our names but in their units, with `ok` and a `clock`."""
    rows = _typed(table, cells, entries)
    ok = pl.repeat(True, cells.height, eager=True)
    for rule in rules:
        ok &= ~_holds(rule, cells[rule.column], table.layout.decimal)
    if "status" in entries:
        ok &= outcome(table.source, rows, entries["status"].theirs).fill_null(False)
    if "error" in entries:
        ok &= ~has_error(rows[entries["error"].theirs])
    clocks = _clock_entries(entries)
    clock = rows[clocks[0].theirs if clocks else "line"]
    renamed = {ours: rows[entry.theirs] for ours, entry in entries.items()}
    return pl.DataFrame({"line": rows["line"], "ok": ok, "clock": clock, **renamed})


def _typed(table: CsvLog, cells: pl.DataFrame, entries: _Entries) -> pl.DataFrame:
    """Return the cells as numbers where due. Dates become numbers in their entry's unit."""
    types = {entry.theirs: _TYPES.get(ours, str) for ours, entry in entries.items()}
    dated = [
        clock for clock in _clock_entries(entries) if cells[clock.theirs].str.contains(_DATE).any()
    ]
    for clock in dated:
        types[clock.theirs] = str
    rows = typed(table.source, cells, types, table.layout.decimal)
    for clock in dated:
        rows = rows.with_columns(epoch_us(table.source, rows, clock.theirs) / 1e6 / clock.scale)
    return rows


def _holds(rule: Rule, cells: pl.Series, decimal: str) -> pl.Series:
    cells = cells.fill_null("")
    return cells.is_in([cell for cell in cells.unique() if rule.holds(cell, decimal)])


def _in_our_units(rows: pl.DataFrame, entries: _Entries) -> pl.DataFrame:
    """Return the common shape. Any two of start, end and latency give the third."""

    def scaled(ours: str) -> pl.Series:
        return rows[ours] * entries[ours].scale

    latency_s = (
        scaled("latency_s") if "latency_s" in entries else scaled("end_s") - scaled("start_s")
    )
    untimed_failure = ~rows["ok"] & (latency_s < 0).fill_null(False)  # often written as -1
    latency_s = latency_s.set(untimed_failure, 0)

    columns = {"line": rows["line"], "ok": rows["ok"], "latency_s": latency_s}
    columns |= {name: rows[name] for name in _CARRIED if name in entries}
    if "bytes" in entries:
        columns["bytes"] = scaled("bytes")
    if "start_s" in entries:
        columns["start_s"] = rows["clock"] * entries["start_s"].scale
        columns["end_s"] = columns["start_s"] + latency_s
    elif "end_s" in entries:
        columns["end_s"] = rows["clock"] * entries["end_s"].scale
        columns["start_s"] = columns["end_s"] - latency_s.fill_null(0)
    return pl.DataFrame(columns)
