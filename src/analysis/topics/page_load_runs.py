"""A study's page loads as a run table, with a row for each load where the runs are too few."""

import math
from collections.abc import Sequence
from typing import Any

import pandas as pd

from analysis import wording
from analysis.checks.flags import failed, name_runs
from analysis.checks.notes import noted, refusal
from analysis.design.columns import REPETITION, numbers, require_columns
from analysis.design.roles import Design, design_of
from analysis.doubts import Doubt
from analysis.errors import DataError
from analysis.notebook.parameters import as_hosts
from analysis.notebook.study import Study
from analysis.readers.loads import PER_LOAD
from analysis.runs import RawRuns
from analysis.topics.networks import with_given_links, with_networks
from analysis.vocabulary import METRICS

_ENOUGH_RUNS = 3
_LOADS_AS_RUNS = Doubt(
    "Each load in a file counts as a repetition. They were taken one after another, so "
    "a change of the network or machine between files would pass for an effect.",
    "loads as runs",
)


def page_loads(
    study: Study,
    y: str = "",
    among: Sequence[str] = ("last_byte_s", "page_load_s"),
    hosts: Any = "",
    **link: Any,
) -> tuple[pd.DataFrame, str]:
    """Return a study's page loads, each with its network, and the metric to judge them by.

    A run whose file holds several loads stays one value, their median. Only where most cells have
    fewer than three runs does each load count as a run, and an answer then says so.

    Parameters
    ----------
    study : Study
        The study.
    y : str, optional
        The metric. By default, the one of `among` that most runs have.
    among : list of str
        The metrics to choose from.
    hosts : str or list of str, optional
        The hosts whose requests count, in place of the page's own. It takes the HAR files.
    **link
        `rtt_ms` or `loss_percent`, where no column gives them: one number, or one for each network
        as in `dsl=24, lte=74`.

    Returns
    -------
    loads : pandas.DataFrame
        The runs that did not fail and whose `y` is above 0. Each has a `network`, and what is known
        of it in `link_rtt_ms`, `link_down_mbit_per_s` and `link_loss_percent`.
    y : str
        The metric.
    """
    runs = study.runs[~failed(study.runs)]
    if y:
        require_columns(study.runs, [y])
    else:
        y = max(among, key=lambda metric: numbers(runs, metric).count())
    loads, untimed = _timed_runs(runs, y)
    design = design_of(loads, metrics=[y])
    loads, of_files = _from_files(study, design, y, as_hosts(hosts))
    loads, of_networks = with_networks(loads, design.cell)
    if len(loads):
        loads = with_given_links(loads, link)
    loads = loads.assign(network=loads["network"].map(wording.level))
    for doubt in [*untimed, *of_files, *of_networks]:
        loads = noted(loads, doubt, doubt.kind)
    return loads, y


def _timed_runs(runs: pd.DataFrame, y: str) -> tuple[pd.DataFrame, list[Doubt]]:
    """Return the runs whose `y` is above 0, each with a protocol, and a doubt about any others."""
    runs = runs.assign(protocol=runs.get("protocol"), **{y: numbers(runs, y)})
    timed = runs[y] > 0
    if not timed.any():
        return refusal(runs, f"No run has a {wording.name(y)}."), []
    loads = runs[timed].fillna({"protocol": "unlabelled"})
    if timed.all():
        return loads, []
    others = runs[~timed]
    text = (
        f"Left out: {wording.count(len(others), 'run')} with no {wording.name(y)} "
        f"({name_runs(others)}). A file of curl's gives one only if all its transfers "
        "fetch the same thing."
    )
    return loads, [Doubt(text, "left out")]


def _from_files(
    study: Study, design: Design, y: str, hosts: Sequence[str]
) -> tuple[pd.DataFrame, list[Doubt]]:
    """Return the design's runs, read again where `hosts` or too few runs ask it, with doubts."""
    runs = design.runs
    if runs.empty:
        return runs, []
    several_loads = y in PER_LOAD and bool((numbers(runs, "loads_in_run") > 1).any())
    load_by_load = several_loads and design.cells["runs"].median() < _ENOUGH_RUNS
    if not (hosts or load_by_load):
        return runs, []
    if "run" not in runs or "reduced_by" in runs or study.raw is None:
        if hosts:
            raise DataError("hosts needs the HAR files themselves, and this study is only a table")
        return runs, []

    loads = _read_again(study.raw, runs, hosts, load_by_load)
    timed = loads[numbers(loads, y) > 0]
    lacking = f"no {wording.name(y)} from those hosts" if hosts else f"no {wording.name(y)}"
    if timed.empty:
        raise DataError(f"the loads have {lacking}")
    doubts = []
    if len(timed) < len(loads):
        lost = wording.count(len(loads) - len(timed), "load")
        doubts.append(Doubt(f"Left out: {lost} with {lacking}.", "left out"))
    if load_by_load:
        doubts.append(_LOADS_AS_RUNS)
        timed = timed.drop(columns=REPETITION, errors="ignore")
    return timed, doubts


def _read_again(
    raw: RawRuns, runs: pd.DataFrame, hosts: Sequence[str], load_by_load: bool
) -> pd.DataFrame:
    rows = []
    for run in runs.to_dict("records"):
        loads = pd.DataFrame(raw.loads(run, hosts), columns=[*PER_LOAD, "protocol"])
        if load_by_load and len(loads) > 1:
            rows += _row_for_each_load(run, loads)
        else:
            rows.append(_row_of_medians(run, loads))
    return pd.DataFrame(rows)


def _row_of_medians(run: dict[str, Any], loads: pd.DataFrame) -> dict[str, Any]:
    """Return a run with its loads' medians. If they have no last byte, the run's own is dropped."""
    if loads.empty:
        return run
    medians = loads[list(PER_LOAD)].astype(float).dropna(axis=1, how="all").median()
    return {**run, "last_byte_s": None, **medians}


def _row_for_each_load(run: dict[str, Any], loads: pd.DataFrame) -> list[dict[str, Any]]:
    """Return a run's loads as runs. What was recorded of the whole run cannot be shared out."""
    blanks = {metric: math.nan for metric in METRICS if metric != "requests_failed"}
    rows = []
    for load in loads.to_dict("records"):
        seen = load["protocol"] or run["protocol_seen"]
        protocol = seen if run["protocol"] == "mixed" else run["protocol"]
        rows.append({**run, **blanks, **load, "protocol": protocol, "protocol_seen": seen})
    return rows
