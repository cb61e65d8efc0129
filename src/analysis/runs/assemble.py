"""The run table: what the study states, joined with what its files say."""

import math
from collections.abc import Iterator
from typing import Any

import pandas as pd

from analysis.errors import Caveat, DataError
from analysis.runs.cells import text_column
from analysis.runs.duplicates import duplicate_notes
from analysis.runs.files import File
from analysis.runs.layouts import Study
from analysis.runs.metrics import Measured, kind_of
from analysis.vocabulary import METRICS, PROTOCOLS
from analysis.wording import listing

BUSY = 0.9
AGREEMENT = 0.01  # between a ready-made metric and the files
WINDOW_AGREEMENT = 0.1

_LAST = ["tool", "protocol_seen", "client_limited", "warnings", "warning_kinds", "failure"]


def assemble(study: Study, measured: list[Measured]) -> pd.DataFrame:
    """One row per run. A run with a bad file has no metrics, and the cause in `failure`."""
    table = study.table.copy()
    measured = measured or [Measured()] * len(table)
    stated = table.reindex(columns=[*METRICS, *_LAST, "protocol", "connections", "duration_s"])
    rows = stated.to_dict("records")
    failures = [_failure(row, run) for row, run in zip(rows, measured, strict=True)]
    good = [Measured() if run.bad else run for run in measured]
    read = pd.DataFrame([run.metrics for run in good], columns=list(METRICS), dtype="float64")
    metrics = stated[list(METRICS)].astype("float64").fillna(read)
    metrics.loc[[bool(failure) for failure in failures]] = math.nan
    _derive(metrics, stated["duration_s"])
    if "protocol" not in table and all(run.protocol or run.bad for run in measured):
        table["protocol"] = text_column([run.protocol for run in good])
    if study.lines and "run" not in table:
        table["table_line"] = study.lines
    doubts = list(map(_doubts, rows, good))
    health = {
        "tool": stated["tool"].astype("str").fillna(text_column([run.tool for run in good])),
        "protocol_seen": stated["protocol_seen"]
        .astype("str")
        .fillna(text_column([run.protocol for run in good])),
        "client_limited": stated["client_limited"]
        .astype("boolean")
        .fillna(_client_limited(table, metrics)),
        "warnings": text_column(list(map("\n".join, doubts))),
        "warning_kinds": text_column(list(map(_kinds, doubts))),
        "failure": text_column(failures),
    }
    given = table.drop(columns=[*METRICS, *_LAST, "reduced_by"], errors="ignore")
    parts = [given, metrics, pd.DataFrame(health), table.filter(["reduced_by"])]
    runs = pd.concat(parts, axis=1)
    runs.attrs["notes"] = (*study.notes, *_notes(study, runs))
    return runs


def bad_files_error(study: Study, measured: list[Measured]) -> DataError | None:
    """One error for every bad file of the study, or None if there is none."""
    root = study.folder.root
    bad = [file for run in measured for file in run.bad]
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


def _failure(row: dict[str, Any], run: Measured) -> str:
    return row["failure"] if pd.notna(row["failure"]) else "\n".join(map(describe, run.bad))


def _derive(metrics: pd.DataFrame, duration_s: pd.Series) -> None:
    counted = metrics["requests_ok"].where(~(metrics["connections_held"] > 0))
    rate = metrics["requests_per_s"] = metrics["requests_per_s"].fillna(counted / duration_s)
    # perf watches a part of the run, so its CPU time is not divided by the run's requests.
    per_request = metrics["cpu_cores"] / rate.where(rate > 0)
    metrics["cpu_s_per_request"] = metrics["cpu_s_per_request"].fillna(per_request)


def _client_limited(table: pd.DataFrame, metrics: pd.DataFrame) -> pd.Series:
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


def _notes(study: Study, runs: pd.DataFrame) -> Iterator[Caveat]:
    if study.unmatched:
        names = listing(study.unmatched, 100, plain=True)
        yield Caveat(f"Not read, as they do not match the pattern: {names}.", "unmatched")
    if runs[list(METRICS)].isna().all(axis=None) and runs["failure"].isna().all():
        text = "No run has a metric that we know by name; the columns option maps yours."
        yield Caveat(text, "no_metric")
    tools = sorted(runs["tool"].dropna().unique())
    if len(tools) > 1:
        yield Caveat(
            f"The runs come from different load generators ({', '.join(tools)}), which time "
            "requests and count bytes differently, so their figures are not directly comparable.",
            "tools",
        )
    yield from duplicate_notes(study.table, study.lines)
