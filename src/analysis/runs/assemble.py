"""The run table: what the study states, joined with what its files say."""

import math
from collections.abc import Iterator
from itertools import repeat
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from analysis.errors import Caveat, DataError
from analysis.runs.cells import Column, text_column
from analysis.runs.duplicates import duplicate_notes
from analysis.runs.files import File
from analysis.runs.layouts import Study
from analysis.runs.metrics import Measured, kind_of
from analysis.runs.propose import propose_melt
from analysis.vocabulary import PROTOCOLS, metric_columns
from analysis.wording import listing

BUSY = 0.9
AGREEMENT = 0.01  # between a ready-made metric and the files
WINDOW_AGREEMENT = 0.1

_LAST = ["tool", "protocol_seen", "client_limited", "warnings", "warning_kinds", "failure"]
_DOUBTED = ["warnings", "warning_kinds", "protocol", "connections", "duration_s"]


def assemble(study: Study, measured: list[Measured]) -> pd.DataFrame:
    """One row per run. A run with a bad file has no metrics, and the cause in `failure`."""
    table = study.table.copy(deep=False)
    nothing = pd.Series(math.nan, table.index)
    no_text = text_column(Column(pa.repeat("", len(table)))).set_axis(table.index)
    texts = {name: table.get(name, no_text) for name in _LAST if name != "client_limited"}
    known = metric_columns({*table, *(name for run in measured for name in run.metrics)})
    metrics = {name: table[name].astype("float64") for name in known if name in table}
    if not any(study.files):
        measured = []
    good = [Measured() if run.bad else run for run in measured]
    if measured:
        read = pd.DataFrame([run.metrics for run in good], columns=known, dtype="float64")
        metrics = {name: metrics.get(name, nothing).fillna(read[name]) for name in known}
        found: dict[str, list[str | None]] = {
            "tool": [run.tool for run in good],
            "protocol_seen": [run.protocol for run in good],
            "failure": ["\n".join(map(describe, run.bad)) for run in measured],
        }
        for name, values in found.items():
            texts[name] = texts[name].where(texts[name].notna(), text_column(values))
        if "protocol" not in table and all(run.protocol or run.bad for run in measured):
            table["protocol"] = text_column(found["protocol_seen"])
    if measured or texts["warnings"].notna().any():
        asked = [*(name for name in known if good and name in table), *_DOUBTED]
        rows = table.reindex(columns=asked).to_dict("records")
        doubts = list(map(_doubts, rows, good or repeat(Measured())))
        texts["warnings"] = text_column(list(map("\n".join, doubts)))
        texts["warning_kinds"] = text_column(list(map(_kinds, doubts)))
    if (failed := texts["failure"].notna()).any():
        metrics = {name: values.mask(failed) for name, values in metrics.items()}
    has_metric = any(values.notna().any() for values in metrics.values())
    metrics = dict.fromkeys(known, nothing) | metrics  # pandas 3 keeps one copy of `nothing`
    _derive(metrics, table.get("duration_s", nothing))
    if study.lines and "run" not in table:
        table["table_line"] = np.fromiter(study.lines, "int64", len(table))
    limited = _client_limited(table, metrics)
    health = texts | {"client_limited": table.get("client_limited", limited).fillna(limited)}
    columns = {name: table[name] for name in table if name not in {*known, *_LAST, "reduced_by"}}
    columns |= metrics | {name: health[name] for name in _LAST} | dict(table.filter(["reduced_by"]))
    notes = (*study.notes, *_notes(study, texts["tool"], has_metric or failed.any()))
    runs = pd.concat(columns, axis=1)
    clocks = {text for run in good for text in run.warnings if kind_of(text) == "rates.clock"}
    runs.attrs["notes"] = (*notes, *sorted(clocks))
    return runs


def bad_files_error(study: Study, measured: list[Measured]) -> DataError | None:
    """One error for every bad file of the study, or None if there is none."""
    root = study.folder.root
    bad = [file for run in measured for file in run.bad] if any(study.files) else []
    faults = [DataError(file.cause, root / file.name, file.line) for file in bad]
    if not faults:
        return None
    advice = "To load the other runs, use skip_bad=True (--skip-bad)."
    if len(faults) == 1:
        cause = faults[0].cause + (f"\n{advice}" if len(measured) > 1 else "")
        return DataError(cause, faults[0].path, faults[0].line)
    lines = [f"{len(faults):,} files cannot be used:", *(f"  {fault}" for fault in faults), advice]
    return DataError("\n".join(lines), root)


def describe(file: File) -> str:
    """A bad file as `name:line: cause`, by its path in the study."""
    return str(DataError(file.cause, file.name, file.line))


def _derive(metrics: dict[str, pd.Series], duration_s: pd.Series) -> None:
    counted = metrics["requests_ok"].where(~(metrics["connections_held"] > 0))
    rate = metrics["requests_per_s"] = metrics["requests_per_s"].fillna(counted / duration_s)
    # perf watches a part of the run, so its CPU time is not divided by the run's requests.
    per_request = metrics["cpu_cores"] / rate.where(rate > 0)
    metrics["cpu_s_per_request"] = metrics["cpu_s_per_request"].fillna(per_request)


def _client_limited(table: pd.DataFrame, metrics: dict[str, pd.Series]) -> pd.Series:
    if "client_cores" not in table:
        return pd.Series(None, table.index, "boolean")
    cores = table.reindex(columns=["client_cores", "server_cores"])
    cores = cores.where(cores > 0)
    client = (metrics["client_cpu_cores"] / cores["client_cores"]).astype("Float64")
    server = (metrics["cpu_cores"] / cores["server_cores"]).astype("Float64")
    return ((client >= BUSY) & (server < BUSY)).mask(client.isna() | server.isna())


def _doubts(row: dict[str, Any], run: Measured) -> list[str]:
    """The run's warnings, with wherever its files contradict the table."""
    texts = str(row["warnings"]).split("\n") if pd.notna(row["warnings"]) else []
    kinds = str(row["warning_kinds"]).split("\n") if pd.notna(row["warning_kinds"]) else []
    doubts = [*(map(Caveat, texts, kinds) if len(kinds) == len(texts) else texts), *run.warnings]
    label = row["protocol"]
    if run.protocol and label in PROTOCOLS and run.protocol != label:
        doubts.append(f"labelled {label}, but the client's file shows {run.protocol}")
    for metric, value in run.metrics.items():
        given = row.get(metric, math.nan)
        if value is not None and abs(given - value) > AGREEMENT * abs(value):
            doubts.append(f"kept the table's {metric} of {given:g}, but the files give {value:g}")
    if run.window_s and abs(row["duration_s"] - run.window_s) > WINDOW_AGREEMENT * run.window_s:
        stated = f"duration_s is {row['duration_s']:g}"
        text = f"{stated}, but the client's file covers {run.window_s:g} s, which the rates use"
        doubts.append(Caveat(text, "rates"))
    held = run.metrics.get("connections_held")
    if held and not run.metrics.get("requests_ok") and abs(held - row["connections"]) > 0:
        doubts.append(f"labelled {row['connections']:g} connections, but {held:g} were held")
    return doubts


def _kinds(doubts: list[str]) -> str:
    return "\n".join(kind_of(text).partition(".")[0] for text in doubts for _ in text.split("\n"))


def _notes(study: Study, tool: pd.Series, measured: bool) -> Iterator[Caveat]:
    if study.unmatched:
        names = listing(study.unmatched, 100, plain=True)
        yield Caveat(f"Not read, as they do not match the pattern: {names}.", "unmatched")
    if not measured:
        text = "No run has a metric that we know by name; the columns option maps yours."
        if wide := propose_melt(study.table):
            text = (
                "The table seems to be wide, with several runs in a row. Give the columns option "
                f"the metric that they hold, as in {wide}."
            )
        yield Caveat(text, "no_metric")
    tools = sorted(tool.dropna().unique())
    if len(tools) > 1:
        yield Caveat(
            f"The runs come from different load generators ({', '.join(tools)}), which time "
            "requests and count bytes differently, so their figures are not directly comparable.",
            "tools",
        )
    yield from duplicate_notes(study.table, study.lines)
