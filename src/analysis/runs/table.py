"""A table with one row per run: which files are one, and which of their cells are runs."""

import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from analysis.errors import Caveat, DataError
from analysis.readers.columns import FIELD, Columns, Mapped
from analysis.readers.delimited import column_name
from analysis.readers.source import Source
from analysis.runs import sheets
from analysis.runs.cells import KNOWN, NUMERIC, VERBATIM, Cells, Column, may_be_number, split_unit
from analysis.vocabulary import FACTORS, METRICS
from analysis.wording import listing

MAX_LEVELS = 20  # an unmapped column of numbers with more values is not taken for a factor

_STATISTIC = (
    r"(?:grand |sub)?totals?|(?:geo)?means?|averages?|avg|median|variance|overall|summary"
    r"|sd|std|st(?:d|andard)?[._ ]*(?:dev(?:iation)?|err(?:or)?)(?:\.?[sp])?"
)
_SUMMARY = re.compile(rf"(?i)(?:\S+ )?\(?(?:{_STATISTIC})[.:)]?(?: \S+){{0,2}}")
# These are levels as often as not, unless a sure word keeps them company.
_PERHAPS = re.compile(
    r"(?i)(?:sum|min(?:imum)?|max(?:imum)?|count|range|var|cv|sem?|(?:95% )?ci)[.:]?"
)


def is_run_table(source: Source, columns: Columns) -> bool:
    """Whether a file says by its headings, or the user by `columns`, that its rows are runs."""
    if sheets.is_binary_table(source):
        return True
    if columns.theirs:
        return not columns.describes_requests
    return not {"run", *METRICS}.isdisjoint(map(column_name, headings(source)))


def is_table(source: Source) -> bool:
    """Whether a file that no tool wrote has columns."""
    if sheets.is_json(source):
        return source.head.lstrip().startswith("[") or has_metric(source, Columns())
    structured = source.head.lstrip().startswith(("{", "[", "<")) or "\0" in source.head
    return not structured and len(headings(source)) > 1


def has_metric(source: Source, columns: Columns) -> bool:
    """Whether a text table names a metric, or `columns` maps one."""
    names = (
        re.findall(r'"([^"]*)"\s*:', source.head) if sheets.is_json(source) else headings(source)
    )
    return not METRICS.keys().isdisjoint(
        [*map(column_name, names), *(e.ours for e in columns.mapped)]
    )


def is_export(source: Source) -> bool:
    """Whether a file may be an earlier export, and is no tool's output."""
    return source.start.startswith(b"PAR1") or "reduced_by" in headings(source)


def headings(source: Source) -> list[str]:
    """The headings of a text table; none if it has no row of words."""
    with suppress(DataError):
        return [] if sheets.is_json(source) else sheets.header(source, KNOWN)[2]
    return []


def is_summary(text: str) -> bool:
    """Whether a label or a heading names a statistic, such as a mean."""
    return bool(_SUMMARY.fullmatch(text) or _PERHAPS.fullmatch(text))


def typed_table(cells: Cells, columns: Columns) -> tuple[pd.DataFrame, list[Caveat], list[int]]:
    """The typed table under our names, notes on how it was read, and each row's line if any."""
    cells.columns.pop("table_line", None)
    if "reduced_by" not in cells.columns:
        ours = {entry.theirs: entry.ours for entry in columns.mapped}
        names = {
            name: ours.get(name, name) for name in cells.columns if name not in columns.ignored
        }
        cells = _without_summaries(cells, names)
        _note_merged(cells, names)
        cells, columns = _melted(cells, columns)
    mapping = cells.applicable(columns, cells.paths[0])
    cells.settle_decimal(mapping)
    table = cells.frame(mapping)
    if any(entry.ours in METRICS for entry in mapping.mapped) and (
        unused := _unused(table, mapping)
    ):
        table = table.drop(columns=unused)
        text = (
            f"Left out the unmapped columns {listing(unused, 10, plain=True)}; "
            f"to keep one, add it to the columns option, as {unused[0]}={unused[0]}."
        )
        cells.note(text, "columns")
    lined = cells.numbered == "line" and len(cells.paths) == 1
    return table, cells.notes, cells.places[:, 1].tolist() if lined else []


def _without_summaries(cells: Cells, names: dict[str, str]) -> Cells:
    """A row called a mean is one if a number or a protocol was due there, or it lacks a label."""
    labels = {
        h: cells.columns[h] for h, name in names.items() if name == "run" or name not in VERBATIM
    }
    called = {h: c.where(is_summary) for h, c in labels.items() if any(map(is_summary, c.samples))}
    found = np.zeros(len(cells), bool)
    for heading, rows in called.items():
        column, others = labels[heading], ~np.logical_or.reduce(list(called.values()))
        if not others.any():
            continue
        counted = column.where(lambda text: re.fullmatch(r"(?i)(?:run|rep|#)?[ _]?[\d.,]+", text))
        sure = column.where(_SUMMARY.fullmatch)
        due = names[heading] in NUMERIC | {"protocol"} or (sure.any() and counted[others].all())
        blanks = (
            c.where(lambda text: not text) for h, c in labels.items() if names[h] not in METRICS
        )
        lacks = np.logical_or.reduce([blank for blank in blanks if not blank[others].any()])
        found |= rows & (due | lacks)
        if (doubted := np.flatnonzero(sure & ~found)).size:
            row = int(doubted[0])
            cause = f"{column[row]!r} looks like a summary"
            if (
                row > np.flatnonzero(others)[-1]
                and (column.distinct[1] == column.distinct[1][row]).sum() == 1
            ):
                raise cells.error(f"{cause}; remove it, or move it up if it is a run", row)
            cells.note(f"At {cells.place(row)}, {cause}, but counts as a run.", "rows")
    if not found.any():
        return cells
    places = listing([cells.place(int(row)) for row in np.flatnonzero(found)], 5, plain=True)
    cells.note(f"Left out as means, totals or other summaries of runs: {places}.", "rows")
    return cells.take(np.flatnonzero(~found))


def _note_merged(cells: Cells, names: dict[str, str]) -> None:
    """A spreadsheet saves a merged cell's value in its first row alone."""
    for position, (heading, name) in enumerate(names.items()):
        column = cells.columns[heading]
        words = name not in KNOWN and not (position and all(map(may_be_number, column.samples)))
        row, scenario = column.samples.get("", 0), cells.columns.get("scenario", column)
        # Another scenario may have no use for a factor.
        if (name in FACTORS or words) and row and scenario[row] in ("", scenario[row - 1]):
            codes, blank = column.distinct[1], column.where(lambda text: not text)
            if not ((codes[1:] == codes[:-1]) & ~blank[1:]).any():
                text = (
                    f"{name} is empty in {blank.sum():,} of {len(blank):,} rows, first at "
                    f"{cells.place(row)}; if those are merged cells, "
                    "unmerge them and fill in every row."
                )
                cells.note(text, "rows")


def _melted(cells: Cells, columns: Columns) -> tuple[Cells, Columns]:
    """A row for each cell under the headings that an entry such as `run{repetition}` matches."""
    wide = [entry for entry in columns.mapped if FIELD.search(entry.theirs)]
    if not wide:
        return cells, columns
    free = [
        name for name in cells.columns if name not in {*KNOWN, *columns.theirs, *columns.ignored}
    ]
    groups: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
    for entry in wide:
        matches = {name: found for name in free if (found := _match(entry.theirs, cells, name))}
        fields = set(FIELD.findall(entry.theirs))
        if (
            not matches
            or fields & cells.columns.keys()
            or fields != set(FIELD.findall(wide[0].theirs))
        ):
            among = listing(list(cells.columns), 30, plain=True)
            cause = f"cannot melt {entry.theirs} from {among}; it must match columns of numbers"
            raise DataError(
                f"{cause}, and all such entries need the same new fields", cells.paths[0]
            )
        for name, found in matches.items():
            groups.setdefault(found, {})[entry.theirs] = name
            free.remove(name)
    used = [name for group in groups.values() for name in group.values()]
    sheets.check_size(
        len(cells) * len(groups), len(cells.columns) - len(used) + len(wide), cells.paths[0]
    )
    rows, which = np.divmod(np.arange(len(cells) * len(groups)), len(groups))
    long = replace(cells, columns={n: c for n, c in cells.columns.items() if n not in used}).take(
        rows
    )
    for field in sorted(fields):
        long.columns[field] = Column([dict(found)[field] for found in groups]).take(which)
    filled: NDArray[Any] = np.zeros(len(rows), bool)
    for entry in wide:
        names = [group.get(entry.theirs) for group in groups.values()]
        parts = [cells.columns[name].texts if name else pa.repeat("", len(cells)) for name in names]
        long.columns[entry.theirs] = Column(pa.concat_arrays(parts)).take(which * len(cells) + rows)
        filled |= long.columns[entry.theirs].where(bool)
    long.note(f"Each cell of {listing(used, 20, plain=True)} is a run.", "columns")
    kept = [Mapped(name, name) for name in sorted(fields) if name not in columns.theirs]
    return long.take(np.flatnonzero(filled)), replace(columns, mapped=(*columns.mapped, *kept))


def _match(template: str, cells: Cells, name: str) -> tuple[tuple[str, str], ...]:
    """The fields of a heading, if it fits the template and its column holds numbers."""
    pieces = FIELD.split(template)
    fixed = [re.escape(piece).replace("_", r"[\s_]+") for piece in pieces[::2]]
    match = re.fullmatch("(.+?)".join(fixed), cells.headings.get(name, ""), re.IGNORECASE)
    numbers = (split_unit(text)[0] for text in cells.columns[name].samples)
    if not match or is_summary(match[0]) or not any(t and may_be_number(t) for t in numbers):
        return ()
    return tuple(sorted(zip(pieces[1::2], match.groups(), strict=True)))


def _unused(table: pd.DataFrame, mapping: Columns) -> list[str]:
    """Unmapped columns, except those that may tell two conditions apart."""
    named = {entry.ours for entry in mapping.mapped} | KNOWN
    factors = [name for name in table if name in named - VERBATIM - {*METRICS, "repetition"}]
    good = table[table["failure"].isna()] if "failure" in table else table
    levels = good[table.columns.difference(list(named), sort=False)].nunique()
    for name, count in levels.sort_values(kind="stable").items():
        words = not pd.api.types.is_numeric_dtype(table[name])
        few = (count <= MAX_LEVELS or (words and count <= len(good) / 2)) and not is_summary(name)
        if few and good.groupby(factors or (lambda _: 0), dropna=False)[name].nunique().max() > 1:
            factors.append(name)
    return [name for name in levels.index if name not in factors]
