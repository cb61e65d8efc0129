"""The columns `warnings` and `warning_kinds`, which hold each run's doubts, one on each line."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import pandas as pd

from analysis.doubts import Doubt
from analysis.runs.metrics import FILE_DOUBT, Measurement
from analysis.runs.tables.text_column import TextColumn, text_series
from analysis.vocabulary import METRICS, PROTOCOLS

# How far the table may differ from the files without a warning, as a share of the files' value.
_METRIC_TOLERANCE = 0.01
_DURATION_TOLERANCE = 0.1

_STATED = ["warnings", "warning_kinds", "protocol", "connections", "duration_s"]


class WarningColumns(NamedTuple):
    """Each run's warnings, and the kind of each of their lines."""

    texts: pd.Series
    kinds: pd.Series


def warning_columns(
    table: pd.DataFrame, measured: Sequence[Measurement], notes: Sequence[Doubt]
) -> WarningColumns:
    """Return what the table states, what the files add, and the notes that touch each run.

    `measured` is empty if the study has no raw files.
    """
    if measured or ("warnings" in table and table["warnings"].notna().any()):
        doubts = _doubts_by_run(table, measured)
        texts = text_series(["\n".join(of_run) for of_run in doubts])
        kinds = text_series([_kinds(of_run) for of_run in doubts])
    else:  # a long table is spared the visit to each row
        texts = kinds = TextColumn.repeated("", len(table)).to_series()
    for note in notes:
        if note.runs:
            text = str(note)
            is_warned = texts.str.contains(text, regex=False, na=False)  # as an export is
            is_touched = table.index.isin(note.runs) & ~is_warned
            texts = _with_line(texts, text, is_touched)
            kinds = _with_line(kinds, note.kind, is_touched)
    return WarningColumns(texts, kinds)


def _with_line(column: pd.Series, line: str, rows: pd.Series) -> pd.Series:
    extended = (column[rows].fillna("") + f"\n{line}").str.removeprefix("\n")
    return column.mask(rows, extended)


def _doubts_by_run(table: pd.DataFrame, measured: Sequence[Measurement]) -> list[list[Doubt]]:
    if not measured:
        return [_stated_doubts(row) for row in table.reindex(columns=_STATED).to_dict("records")]
    stated_metrics = [name for name in table if name in METRICS]
    rows = table.reindex(columns=[*stated_metrics, *_STATED]).to_dict("records")
    return [
        [*_stated_doubts(row), *run.warnings, *_contradictions(row, run)]
        for row, run in zip(rows, measured, strict=True)
    ]


def _stated_doubts(row: dict[str, Any]) -> list[Doubt]:
    """Return the warnings that the table has for a run, with their kinds if it has those too."""
    texts, kinds = _lines(row["warnings"]), _lines(row["warning_kinds"])
    if len(kinds) != len(texts):
        kinds = [FILE_DOUBT] * len(texts)
    return [Doubt(text, kind) for text, kind in zip(texts, kinds, strict=True)]


def _lines(cell: object) -> list[str]:
    return cell.split("\n") if isinstance(cell, str) else []


def _contradictions(row: dict[str, Any], run: Measurement) -> Iterator[Doubt]:
    """Yield a doubt wherever a run's files contradict the table. A missing cell never does."""
    label = row["protocol"]
    if run.protocol and label in PROTOCOLS and run.protocol != label:
        yield Doubt(f"labelled {label}, but the client's file shows {run.protocol}", FILE_DOUBT)
    for metric, value in run.metrics.items():
        stated = row.get(metric, math.nan)
        if value is not None and abs(stated - value) > _METRIC_TOLERANCE * abs(value):
            text = f"kept the table's {metric} of {stated:g}, but the files give {value:g}"
            yield Doubt(text, FILE_DOUBT)
    duration_s, window_s = row["duration_s"], run.window_s
    if window_s and abs(duration_s - window_s) > _DURATION_TOLERANCE * window_s:
        text = (
            f"duration_s is {duration_s:g}, but the client's file covers {window_s:g} s, "
            "which the rates use"
        )
        yield Doubt(text, "rates")
    connections, held = row["connections"], run.metrics.get("connections_held")
    is_idle = held and not run.metrics.get("requests_ok")
    if is_idle and pd.notna(connections) and held != connections:
        yield Doubt(f"labelled {connections:g} connections, but {held:g} were held", FILE_DOUBT)


def _kinds(doubts: list[Doubt]) -> str:
    """Return the kind of each line of the doubts, as `rates` for the narrower `rates.clock`."""
    kinds = []
    for doubt in doubts:
        broad_kind = doubt.kind.partition(".")[0]
        kinds += [broad_kind for _ in doubt.split("\n")]
    return "\n".join(kinds)
