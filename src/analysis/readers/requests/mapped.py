"""Someone else's per-request table, in our terms by way of the `columns=` option."""

from collections.abc import Iterator

import polars as pl

from analysis.errors import Caveat
from analysis.readers.columns import Columns, Mapped, Rule
from analysis.readers.requests.cells import epoch_us, typed
from analysis.readers.requests.reducer import Log
from analysis.readers.requests.rows import has_error, outcome, since_first
from analysis.readers.requests.table import Table, headings
from analysis.readers.source import ForeignFile, Source

_KINDS = {
    **dict.fromkeys(("start_s", "end_s", "latency_s", "bytes"), float),
    **dict.fromkeys(("connection", "protocol", "error"), str),
    "status": int,
}
_CLOCKS = ("start_s", "end_s")
_CARRIED = ("connection", "protocol", "status", "name")


def mapped_log(source: Source, columns: Columns) -> Log:
    """A column that `columns` leaves out is taken under our own name, if the table has it."""
    kinds = {**_KINDS, **source.extras("name")}
    stated = {entry.ours: entry for entry in columns.mapped if entry.ours in kinds}
    taken = {entry.theirs for entry in stated.values()}
    entries = {name: Mapped(name, name) for name in kinds if name not in taken} | stated
    wanted = [entry.theirs for entry in entries.values()] + [r.column for r in columns.failed]
    if "line" in wanted:
        raise source.error("a column named line cannot be mapped; rename it")
    table = _mapped_table(source, columns, wanted, taken)
    entries = {ours: entry for ours, entry in entries.items() if entry.theirs in table.kinds}
    if "latency_s" not in entries and not {"start_s", "end_s"} <= set(entries):
        raise source.error("columns should give latency_s, or both start_s and end_s")

    warnings: list[str] = []
    if rounded := _rounded_clock(table, entries):
        cause = f"a spreadsheet has rounded the times in {rounded}"
        if "latency_s" not in entries:
            raise source.error(f"{cause}; use the original file", table.layout.header_line + 1)
        entries = {ours: entry for ours, entry in entries.items() if ours not in _CLOCKS}
        text = f"{cause}, from line {table.layout.header_line + 1} on, so they give no rates"
        warnings.append(Caveat(f"{text}; use the original file, or give duration_s", "rates.clock"))

    def in_our_names() -> Iterator[pl.DataFrame]:
        for cells in table:
            yield _renamed(source, cells, entries, columns, table.layout.decimal)

    def batches() -> Iterator[pl.DataFrame]:
        return (_timed(rows, entries) for rows in since_first(in_our_names(), "clock"))

    if not ({"status", "error"} & set(entries) or columns.failed):
        warnings.append(
            "every row counts as a success; to tell failures, add status, error or failed "
            "to the columns option"
        )
    return Log(source, "table", batches, warnings=warnings)


def _mapped_table(source: Source, columns: Columns, wanted: list[str], taken: set[str]) -> Table:
    needed = taken | {rule.column for rule in columns.failed}
    if not any(headings(source, [name]) for name in needed or wanted):
        cause = "no known tool wrote it, and it has none of the columns in the columns option"
        raise ForeignFile(cause, source.path)
    table = Table.with_header(source, dict.fromkeys(wanted, str), columns.decimal)
    if missing := sorted(needed - set(table.kinds)):
        found = ", ".join(table.layout.names)
        raise source.error(f"has no column {missing[0]}, only {found}", table.layout.header_line)
    return table


def _rounded_clock(table: Table, entries: dict[str, Mapped]) -> str | None:
    """The column whose times are written as `1.76001E+12`, an epoch without its last digits."""
    first = next(iter(table), None)
    for name in (entries[ours].theirs for ours in _CLOCKS if ours in entries):
        if first is not None and first[name].drop_nulls().len():
            short = first[name].str.contains(r"^\s*\d(?:[.,]\d{1,7})?[eE]\+?(?:0?9|1\d)\s*$")
            if short.all():
                return name
    return None


def _renamed(
    source: Source,
    cells: pl.DataFrame,
    entries: dict[str, Mapped],
    columns: Columns,
    decimal: str,
) -> pl.DataFrame:
    """Typed columns under our names and in their units, with `ok` and a `clock`."""
    failed = pl.repeat(False, cells.height, eager=True)
    for rule in columns.failed:
        failed |= _holds(rule, cells[rule.column], decimal)
    theirs = {entry.theirs: _KINDS.get(ours, str) for ours, entry in entries.items()}
    clocks = [entries[ours].theirs for ours in _CLOCKS if ours in entries]
    dates = [name for name in clocks if cells[name].str.contains(r"^\s*\d{4}-\d\d-\d\d").any()]
    rows = typed(source, cells, theirs | dict.fromkeys(dates, str), decimal)
    for ours, entry in entries.items():
        if entry.theirs in dates and ours in _CLOCKS:
            rows = rows.with_columns(epoch_us(source, rows, entry.theirs) / 1e6 / entry.scale)
    ok = ~failed
    if "status" in entries:
        ok &= outcome(source, rows, entries["status"].theirs).fill_null(False)
    if "error" in entries:
        ok &= ~has_error(rows[entries["error"].theirs])
    named = {ours: rows[entry.theirs] for ours, entry in entries.items()}
    clock = named.get("start_s", named.get("end_s", rows["line"]))
    return pl.DataFrame({"line": rows["line"], "ok": ok, "clock": clock, **named})


def _holds(rule: Rule, cells: pl.Series, decimal: str) -> pl.Series:
    cells = cells.fill_null("")
    return cells.is_in([cell for cell in cells.unique() if rule.holds(cell, decimal)])


def _timed(rows: pl.DataFrame, entries: dict[str, Mapped]) -> pl.DataFrame:
    """Any two of start, end and latency give the third."""
    scaled = {
        ours: rows[ours] * entries[ours].scale
        for ours in ("start_s", "end_s", "latency_s", "bytes")
        if ours in entries
    }
    latency = scaled["latency_s"] if "latency_s" in scaled else scaled["end_s"] - scaled["start_s"]
    latency = latency.set(~rows["ok"] & (latency < 0).fill_null(False), 0)  # often -1: none
    found = {name: rows[name] for name in _CARRIED if name in entries} | scaled
    if "start_s" in entries:
        start = rows["clock"] * entries["start_s"].scale
        found |= {"start_s": start, "end_s": start + latency}
    elif "end_s" in entries:
        end = rows["clock"] * entries["end_s"].scale
        found |= {"start_s": end - latency.fill_null(0), "end_s": end}
    return pl.DataFrame({"line": rows["line"], "ok": rows["ok"], **found, "latency_s": latency})
