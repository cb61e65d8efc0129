"""The headline quantities in each of our studies, and in a user's study beside them."""

import re
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis import bundled, wording
from analysis.checks.notes import refusal
from analysis.claims.filters import matching
from analysis.design.columns import GROUP, has, origin_of
from analysis.design.scenarios import LOAD, MEMORY, RATES, SIZE, of_scenario, quiet_runs
from analysis.errors import DataError
from analysis.estimators.crossover import Crossover, find_crossover
from analysis.estimators.slope import Slope, fit_slope
from analysis.files import json_object
from analysis.notebook.groups import choose_metric, grouped, sweeping
from analysis.notebook.opening import open_study
from analysis.notebook.parameters import as_path, is_given
from analysis.notebook.study import Study
from analysis.runs import load_runs
from analysis.stats.intervals import Interval

YOURS = "yours"
_OURS = ("earlier", "thesis", "handshake", "proxygen", r"headline-\d+")
_CERTIFICATES = {"as_published": "thesis", "equal": "ecdsa"}  # as `earlier` names its set-ups
_CROSSOVER, _CROSSOVER_WITH_GSO = "crossover", "crossover with gso on"
_FIRST_SERVERS = {"proxygen": 0, "nginx": 1}  # the thesis's own server leads the table
_COLUMNS = [
    "server",
    "quantity",
    "study",
    *Interval._fields,
    "unit",
    "machine",
    "n_runs",
    "remark",
    "result",
]


def with_our_studies(
    data: Any = "", pattern: Any = "", select: Any = "", out: Any = "", **options: Any
) -> tuple[Study, pd.DataFrame]:
    """Open a study, and return it with its comparable runs after those of our own studies.

    Comparable are the runs that hold connections idle, and the sweeps of file size under the
    thesis's set-up.

    Parameters
    ----------
    data : path or pandas.DataFrame, optional
        A study of yours. If it is empty, ours stand alone.
    pattern, select, out : optional
        As for `open_study`. `select` needs `data`.
    **options
        Further arguments of `open_study`, such as `columns` and `roles`, which apply to `data`.

    Returns
    -------
    study : Study
        Yours, or else ours as one.
    runs : pandas.DataFrame
        The runs, each with the `Quantity` that it measures and the name of its `Study`, which is
        `yours` for those of `data`.
    """
    if is_given(data):
        study = open_study(data, pattern, select, out, **options)
        yours = comparable_runs(study.runs).assign(Study=YOURS)
        return study, _as_one_table([*_our_runs(), yours])
    for name, value in [("select", select), ("roles", options.get("roles"))]:
        if value:
            raise DataError(f"{name} needs a study of yours; give data too")
    runs = _as_one_table(list(_our_runs()))
    folder = as_path("out", out)
    return Study(runs, out=Path(folder).expanduser() if folder else None), runs


def _our_runs() -> Iterator[pd.DataFrame]:
    """Yield the comparable runs of each of our studies, with its name and its machine."""
    names = sorted(bundled.studies(), key=lambda name: (len(name), name))  # -2 comes before -10
    for wanted in _OURS:
        for name in names:
            if re.fullmatch(wanted, name):
                provenance = json_object(bundled.study(name) / "provenance.json")
                machine = provenance["sittings"][0]["machine"]
                runs = comparable_runs(load_runs(bundled.table(name)))
                yield runs.assign(Study=name, machine=machine)


def _as_one_table(studies: Sequence[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat([runs.dropna(axis=1, how="all") for runs in studies], ignore_index=True)


def comparable_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the idle runs and the sweeps under the thesis's set-up, each with its `Quantity`."""
    if not has(runs, "server", "protocol"):
        return refusal(runs, "No run names its server and its protocol.")
    if origin_of(runs) != "measured":
        return refusal(runs, "Only measured runs can be set beside ours.")
    runs = runs.dropna(subset=["server", "protocol"])
    runs = runs.assign(server=runs["server"].astype(str).str.lower())
    if "certificate" not in runs and "setup" in runs:
        runs["certificate"] = runs["setup"].map(_CERTIFICATES)

    parts = [part for part in (_idle_runs(runs), _size_sweeps(runs)) if len(part)]
    if not parts:
        why = "No run holds connections idle, or sweeps file sizes under the thesis's set-up."
        return refusal(runs, why)
    return pd.concat(parts, ignore_index=True)


def _idle_runs(runs: pd.DataFrame) -> pd.DataFrame:
    idle = sweeping(quiet_runs(runs), MEMORY, [LOAD], least=1)
    protocols = [wording.level(protocol) for protocol in idle["protocol"]]
    return idle.assign(Quantity=[f"memory per idle {name} connection" for name in protocols])


def _size_sweeps(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the sweeps with the thesis's certificates, and with no offload except on Caddy.

    Caddy offloads unless it is told not to, which makes its crossover a quantity of its own.
    """
    named = of_scenario(runs, "file_size", "handshake")
    sweeps = named if len(named) else runs
    sweeps = sweeps[sweeps["protocol"].isin(["h2", "h3"])]

    on_proxygen = sweeps["server"] == "proxygen"
    on_caddy = sweeps["server"] == "caddy"
    builtin = matching(sweeps, "certificate", "builtin|none")
    like_builtin = matching(sweeps, "certificate", "thesis|none")
    as_in_thesis = builtin.where(on_proxygen, like_builtin)
    offloads = matching(sweeps, "gso", "on|true") | (on_caddy & matching(sweeps, "gso", "none"))

    sweeps = sweeps.assign(Quantity=offloads.map({False: _CROSSOVER, True: _CROSSOVER_WITH_GSO}))
    sweeps = sweeps[as_in_thesis & (on_caddy | ~offloads)]
    return sweeping(sweeps, choose_metric(sweeps, among=RATES), [SIZE, "protocol"])


def study_estimates(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each study's memory per idle connection and its crossover, on each server.

    The memory is the slope of `fit_slope`, and counts only if it is above 0. The crossover is that
    of `find_crossover`, and counts only if there is one crossing, at which HTTP/2 takes the lead.

    Parameters
    ----------
    runs : pandas.DataFrame
        As `with_our_studies` returns them.

    Returns
    -------
    pandas.DataFrame
        A row for each `server`, `quantity` and `study`, with `estimate`, `low`, `high`, `unit`,
        `machine`, `n_runs` and the fitted `result`. Where there is no estimate, `remark` says why.
        A study whose runs differ in a further factor has a row for each of its values.

    Examples
    --------
    >>> runs = pd.DataFrame({"server": "nginx", "protocol": "h2", "connections": [100, 500] * 2})
    >>> runs["memory_delta_kib"] = [2300, 11500, 2340, 11620]
    >>> runs = runs.assign(Study="yours", Quantity="memory per idle HTTP/2 connection")
    >>> study_estimates(runs)[["server", "study", "estimate", "unit"]].round(1)
      server  study  estimate unit
    0  nginx  yours      23.1  KiB
    """
    rows = []
    for (study, server, quantity), part in runs.groupby(
        ["Study", "server", "Quantity"], sort=False
    ):
        is_crossover = quantity in (_CROSSOVER, _CROSSOVER_WITH_GSO)
        if is_crossover:
            x, y, unit = SIZE, choose_metric(part, among=RATES), "kB"
        else:
            x, y, unit = LOAD, MEMORY, "KiB"
        for suffix, own in _variants(part, server, x, y).items():
            about = {"server": server, "quantity": quantity, "study": study + suffix, "unit": unit}
            about["machine"] = own["machine"].iloc[0] if "machine" in own else None
            rows.append(about | _estimate(own, server, x, y))

    table = pd.DataFrame(rows).reindex(columns=_COLUMNS)
    table = table.astype(dict.fromkeys(Interval._fields, float)).fillna({"remark": ""})
    table["place"] = table["server"].map(_FIRST_SERVERS)
    return table.sort_values(["place", "server", "unit", "quantity"], ignore_index=True)[_COLUMNS]


def _variants(runs: pd.DataFrame, server: str, x: str, y: str) -> dict[str, pd.DataFrame]:
    """Return the groups that must not be pooled, under what each adds to its study's name."""
    groups = grouped(runs.dropna(axis=1, how="all"), y, within=["protocol", x])
    if groups.empty:
        return {"": runs}
    if groups[GROUP].nunique() == 1:
        return {"": groups}
    return {name.removeprefix(server): own for name, own in groups.groupby(GROUP, observed=True)}


def _estimate(runs: pd.DataFrame, server: str, x: str, y: str) -> dict[str, Any]:
    """Return the columns that a fit gives: a crossover along file sizes, or else a slope."""

    def fit_without(dropped: Sequence[Hashable]) -> Crossover | Slope:
        kept = runs.drop(index=list(dropped), errors="ignore")
        return find_crossover(kept, x, y) if x == SIZE else fit_slope(kept, x, y)

    try:
        fit = replace(fit_without([]), condition={"server": server}, refit=fit_without)
    except DataError as error:
        return {"remark": f"no estimate ({wording.first_sentence(error.cause)})"}
    remark = _why_it_does_not_count(fit)
    found = Interval(None) if remark else Interval(fit.estimate, fit.low, fit.high)
    return {**found._asdict(), "n_runs": fit.n_runs, "remark": remark, "result": fit}


def _why_it_does_not_count(fit: Crossover | Slope) -> str:
    """Return why a fit is not the quantity of the thesis, or nothing if it is."""
    if isinstance(fit, Slope):
        return "memory does not grow" if fit.estimate <= 0 else ""
    leaders_below = [crossing.below for crossing in fit.crossings]
    if leaders_below == ["h3"]:
        return ""
    finding = "the lead changes otherwise" if fit.crossings else fit.brief
    sizes = fit.table.index
    return f"{finding} from {wording.level(sizes.min())} to {wording.level(sizes.max())} kB"
