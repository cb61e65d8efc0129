"""The run table: what the study states, joined with what its files say."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.doubts import Doubt
from analysis.runs.duplicates import duplicate_note
from analysis.runs.inventory import Inventory
from analysis.runs.masking import without_secrets
from analysis.runs.metrics import CLIENT_FACTS, PROBE_FACTS, Measurement
from analysis.runs.propose_columns import propose_melt
from analysis.runs.run_warnings import warning_columns
from analysis.runs.tables.text_column import TextColumn, text_series
from analysis.runs.tables.text_table import renumbered
from analysis.runs.tables.values import NUMERIC_COLUMNS
from analysis.vocabulary import LEAST_SAMPLES, metric_columns
from analysis.wording import listing

BUSY = 0.9  # the share of its cores from which a client or a server counts as saturated


class LoadedStudy(NamedTuple):
    """The run table, and the remarks on the study as a whole."""

    runs: pd.DataFrame
    notes: tuple[Doubt, ...]


def assemble(inventory: Inventory, measured: Sequence[Measurement]) -> LoadedStudy:
    """Return a row for each run. A run with a bad file has no metrics, and a `failure`.

    `measured` has an item for each run, or none if the study has no raw files.
    """
    if not measured:
        inventory = _without_duplicates(inventory)
    table = without_secrets(inventory.table)
    usable = [Measurement() if run.bad_files else run for run in measured]
    tool = _stated_or_read(table, "tool", [run.tool for run in usable])
    protocols_seen = [run.protocol for run in usable]
    if "protocol" not in table and _all_show_a_protocol(measured):
        table["protocol"] = text_series(protocols_seen)
    if inventory.lines is not None and "run" not in table:
        table["table_line"] = inventory.lines.astype("int64", copy=False)
    faults = ["\n".join(file.fault for file in run.bad_files) for run in measured]
    failure = _stated_or_read(table, "failure", faults)

    names = metric_columns({*table, *(name for run in measured for name in run.metrics)})
    known = _known_metrics(table, usable, names, failure.notna())
    has_outcome = failure.notna().any() or any(values.notna().any() for values in known.values())
    has_outcome |= any(run.facts.get("probe_samples") for run in usable)
    unknown = pd.Series(math.nan, table.index)  # pandas 3 keeps one copy for all empty columns
    metrics = {name: known.get(name, unknown) for name in names}
    metrics |= _derived_metrics(metrics, table.get("duration_s", unknown))

    notes = [*inventory.notes, *_study_notes(inventory, tool, has_outcome)]
    warnings = warning_columns(table, usable, notes)
    health = {
        "tool": tool,
        "protocol_seen": _stated_or_read(table, "protocol_seen", protocols_seen),
        **_facts(table, usable, CLIENT_FACTS),
        **_facts(table, usable, PROBE_FACTS if _may_be_soaks(usable) else ()),
        "client_limited": _client_limited(table, metrics),
        "warnings": warnings.texts,
        "warning_kinds": warnings.kinds,
        "failure": failure,
    }
    if "reduced_by" in table:
        health["reduced_by"] = table["reduced_by"]
    stated = {name: table[name] for name in table if name not in metrics and name not in health}
    runs = pd.concat(stated | metrics | health, axis=1)
    return LoadedStudy(runs, (*notes, *_doubts_about_clocks(usable)))


def _without_duplicates(inventory: Inventory) -> Inventory:
    """Return a table without the rows that were entered twice, which would narrow its intervals."""
    note = duplicate_note(inventory.table, inventory.lines)
    if note is None:
        return inventory
    kept = np.flatnonzero(~inventory.table.index.isin(note.runs))
    return replace(
        inventory,
        table=inventory.table.iloc[kept].reset_index(drop=True),
        lines=None if inventory.lines is None else inventory.lines[kept],
        notes=[*renumbered(inventory.notes, kept), Doubt(note, "left out")],
    )


def _stated_or_read(table: pd.DataFrame, name: str, read: Sequence[str | None]) -> pd.Series:
    """Return a column of text: the table's cell where it has one, and otherwise the files'."""
    if name not in table:
        return text_series(read) if read else TextColumn.repeated("", len(table)).to_series()
    stated = table[name]
    return stated.where(stated.notna(), text_series(read)) if read else stated


def _may_be_soaks(measured: Sequence[Measurement]) -> bool:
    """Return whether a run has many samples in time, or the study is one run's samples alone."""
    if len(measured) == 1 and measured[0].tool is None:
        return True
    counts = [run.facts["probe_samples"] for run in measured if run.facts.get("probe_samples")]
    return sum(count >= LEAST_SAMPLES for count in counts) > len(counts) / 4


def _facts(
    table: pd.DataFrame, measured: Sequence[Measurement], names: Sequence[str]
) -> dict[str, pd.Series]:
    """Return a column for each of these facts that some file gives. The table's own cells win."""
    columns = {}
    for name in names:
        read = [run.facts.get(name) for run in measured]
        if all(value is None for value in read):
            continue
        if name in NUMERIC_COLUMNS:
            numbers = pd.Series(read, table.index, "float64")
            columns[name] = table[name].fillna(numbers) if name in table else numbers
        else:
            columns[name] = _stated_or_read(table, name, read)
    return columns


def _all_show_a_protocol(measured: Sequence[Measurement]) -> bool:
    return len(measured) > 0 and all(run.protocol or run.bad_files for run in measured)


def _known_metrics(
    table: pd.DataFrame, measured: Sequence[Measurement], names: list[str], has_failed: pd.Series
) -> dict[str, pd.Series]:
    """Return the metrics that the table or the files give. Where both do, the table wins."""
    metrics = {name: table[name].astype("float64") for name in names if name in table}
    if measured:
        read = pd.DataFrame([run.metrics for run in measured], columns=names, dtype="float64")
        for name in names:
            metrics[name] = metrics[name].fillna(read[name]) if name in metrics else read[name]
    if has_failed.any():
        return {name: values.mask(has_failed) for name, values in metrics.items()}
    return metrics


def _derived_metrics(metrics: dict[str, pd.Series], duration_s: pd.Series) -> dict[str, pd.Series]:
    """Return the request rate and the CPU time per request, worked out where they are missing."""
    holds_idle_connections = metrics["connections_held"] > 0
    requests = metrics["requests_ok"].mask(holds_idle_connections)
    rate = metrics["requests_per_s"].fillna(requests / duration_s)
    # perf watches a part of the run, so its CPU time is not divided by the run's requests.
    cpu_s_per_request = metrics["cpu_cores"] / rate.where(rate > 0)
    return {
        "requests_per_s": rate,
        "cpu_s_per_request": metrics["cpu_s_per_request"].fillna(cpu_s_per_request),
    }


def _client_limited(table: pd.DataFrame, metrics: dict[str, pd.Series]) -> pd.Series:
    """Return whether the client was saturated and the server was not, unless the table says."""
    if "client_cores" in table and "server_cores" in table:
        client = _share_of_cores(metrics["client_cpu_cores"], table["client_cores"])
        server = _share_of_cores(metrics["cpu_cores"], table["server_cores"])
        limited = ((client >= BUSY) & (server < BUSY)).mask(client.isna() | server.isna())
    else:
        limited = pd.Series(None, table.index, "boolean")
    return table["client_limited"].fillna(limited) if "client_limited" in table else limited


def _share_of_cores(used: pd.Series, given: pd.Series) -> pd.Series:
    return (used / given.where(given > 0)).astype("Float64")


def _study_notes(inventory: Inventory, tool: pd.Series, has_outcome: bool) -> list[Doubt]:
    """Return the notes that only the whole table gives. An outcome is a metric or a failure."""
    notes = []
    if inventory.unmatched:
        names = listing(inventory.unmatched, 100, plain=True)
        notes.append(Doubt(f"Not read, as they do not match the pattern: {names}.", "unmatched"))
    if not has_outcome:
        notes.append(Doubt(_advice_without_metric(inventory.table), "no_metric"))
    tools = sorted(tool.dropna().unique())
    if len(tools) > 1:
        text = (
            f"The runs come from different load generators ({', '.join(tools)}), which time "
            "requests and count bytes differently, so their figures are not directly comparable."
        )
        notes.append(Doubt(text, "tools"))
    return notes


def _advice_without_metric(table: pd.DataFrame) -> str:
    melt = propose_melt(table)
    if melt is None:
        return "No run has a metric that we know by name; the columns option maps yours."
    return (
        "The table seems to be wide, with several runs in a row. Give the columns option "
        f"the metric that they hold, as in {melt}."
    )


def _doubts_about_clocks(measured: Sequence[Measurement]) -> list[Doubt]:
    """Return the runs' doubts about rounded times, which the user can put right for all."""
    doubts = {doubt for run in measured for doubt in run.warnings if doubt.kind == "rates.clock"}
    return sorted(doubts)
