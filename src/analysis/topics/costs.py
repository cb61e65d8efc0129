"""Gathering, from several scenarios, the runs that tell what one server's traffic costs."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from analysis import bundled
from analysis.groups import fit_each, fixed_factors, grouped, of_scenario, sweeping
from analysis.parameters import as_number, as_path
from analysis.runs import response_sizes
from analysis.stats import capacity
from analysis.stats.factors import GROUP, has, levels, split, varying_factors
from analysis.stats.flags import numbers
from analysis.study import Study, open_study
from analysis.topics.thesis import quiet_runs
from analysis.traffic import FIELDS, Traffic, parse_sizes
from analysis.vocabulary import FACTORS

_CPU, _MEMORY, _SIZE = "cpu_s_per_request", "memory_delta_kib", "file_size_kb"
_LOAD = ("scenario", "protocol", "connections", _SIZE)
_KEYS = [GROUP, "protocol", "resource"]
# Each resource's estimator, and the metric and scale in which real runs of a mix record it.
_RESOURCES = {
    "cores": (capacity.cores_needed, "cpu_cores", 1),
    "memory": (capacity.memory_needed, _MEMORY, 1024),
    "descriptors": (capacity.descriptors_needed, "fds", 1),
}


def read_traffic(held: Any, pace: Any, requests: Any, sizes_kb: Any, har: Any = "") -> Traffic:
    """Open connections, new ones a second, requests on each, and the sizes or a log of them."""
    recorded = as_path("har", har)
    return Traffic(
        as_number("open_connections", held, least=0),
        as_number("new_connections_per_s", pace, least=0),
        as_number("requests_per_connection", requests, least=1),
        response_sizes(Path(recorded).expanduser()) if recorded else parse_sizes(str(sizes_kb)),
    )


def cost_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs that tell what each `resource` costs. `fresh` marks those that reconnect.

    A group is whatever sets reconnecting runs apart. It borrows the other runs that fit it.
    """
    parts = [grouped(runs[:0], _CPU, ["protocol", "resource"])]
    if not has(runs, "connections", _SIZE, _CPU):
        return parts[0]
    runs = runs.assign(protocol=runs.get("protocol")).fillna({"protocol": "unlabelled"})
    loaded = runs.drop(of_scenario(runs, "descriptors", "udp_buffer", "mix").index)
    loaded = loaded.dropna(subset=["connections", _SIZE])
    new_share = numbers(loaded, "connections_per_s") / numbers(loaded, "requests_per_s")
    named = of_scenario(loaded, "concurrency", "file_size", "handshake").index
    fresh = loaded[(new_share > 0.9) | (new_share.isna() & loaded.index.isin(named))]
    reused = loaded[(new_share < 0.1) | loaded.index.isin(of_scenario(loaded, "requests").index)]
    idle, listed = quiet_runs(runs), sweeping(runs, "fds", ["connections"], prefer="descriptors")
    reused = reused.drop(fresh.index, errors="ignore")
    factors = [f for f in (*FACTORS, *varying_factors(fresh)) if f not in _LOAD]
    for name, group in grouped(fresh, _CPU, [f for f in _LOAD if f in fresh]).groupby(
        GROUP, observed=True
    ):
        setup = fixed_factors(group, factors)
        for protocol in levels(group["protocol"]):
            own, again, held, counted = (
                _alike(rows, setup, protocol).assign(fresh=rows is group, **{GROUP: name})
                for rows in (group, reused, idle, listed)
            )
            parts.append(pd.concat([own, again]).sort_index().assign(resource="cores"))
            if has(held, "connections", _MEMORY):
                rows = held.dropna(subset=["connections"]), _lightest(own.dropna(subset=[_MEMORY]))
                parts.append(pd.concat(rows).sort_index().assign(resource="memory"))
            parts.append(counted.assign(resource="descriptors"))
    table = pd.concat(parts[1:] or parts, ignore_index=True)
    orders = {GROUP: table[GROUP].unique(), "resource": list(_RESOURCES)}
    return table.astype({name: pd.CategoricalDtype(order, True) for name, order in orders.items()})


def _alike(runs: pd.DataFrame, setup: dict[str, Any], protocol: str) -> pd.DataFrame:
    """The runs that do not contradict a set-up. A certificate matters only to a handshake."""
    runs = runs[runs["protocol"] == protocol]
    for factor, value in setup.items():
        if factor != "certificate":
            runs = runs[runs[factor].isna() | (runs[factor] == value)]
    if "certificate" in runs and runs["certificate"].nunique() > 1:
        usual = setup.get("certificate")
        chosen = usual if usual in set(runs["certificate"]) else levels(runs["certificate"])[0]
        runs = runs[runs["certificate"] == chosen]
    return runs.drop(columns="certificate", errors="ignore").assign(**setup)


def _lightest(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs with the fewest connections, and among those the smallest file."""
    runs = runs[runs["connections"] == runs["connections"].min()]
    return runs[runs[_SIZE] == runs[_SIZE].min()]


def predict_need(runs: pd.DataFrame, traffic: Traffic) -> capacity.Need:
    """What the traffic needs of the one resource that these runs of `cost_runs` tell of."""
    return _RESOURCES[runs["resource"].iloc[0]][0](runs.drop(columns="resource"), traffic)


def against_budget(needs: pd.DataFrame, cores: Any, memory_mib: Any, fds: Any) -> pd.DataFrame:
    """The needs with their `budget`, a verdict, and each protocol's `first_limit`."""
    limits = {
        "cores": as_number("cores", cores, least=0.001),
        "memory": as_number("memory_mib", memory_mib, least=1),
        "descriptors": as_number("descriptor_limit", fds, least=1),
    }
    budget = needs["resource"].map(limits).astype(float)
    low, high = (needs[end].fillna(needs["estimate"]) for end in ("low", "high"))
    shown, shares = [high <= budget, low > budget], needs["estimate"] / budget
    verdict = np.select(shown, ["within budget", "over budget"], "undecided")
    first = shares.groupby([needs[GROUP], needs["protocol"]], observed=True).transform("idxmax")
    return needs.assign(verdict=verdict, budget=budget, first_limit=first.map(needs["resource"]))


def model_errors(study: Study, costs: pd.DataFrame) -> pd.DataFrame:
    """Predictions for every mix that was really played, beside the mean of what it took."""
    runs = open_study(example="mix").runs if study.path == bundled.study("thesis") else study.runs
    played, rows = has(runs, "protocol", "connections", *FIELDS), []
    for mix, some in split(runs.dropna(subset=FIELDS), ["connections", *FIELDS]) if played else ():
        needs = fit_each(costs, _KEYS, predict_need, traffic=read_traffic(*mix.values()))
        for _, need in needs.iterrows():
            shared = [f for f in need[:"estimate"].dropna().index if f in some and f not in _LOAD]
            alike = (some[[*shared, "protocol"]] == need[[*shared, "protocol"]]).all(axis=1)
            _, metric, scale = _RESOURCES[need["resource"]]
            if (measured := numbers(some[alike], metric).mean() / scale) > 0:
                error = round(100 * (need["estimate"] / measured - 1))
                rows.append([*need[[*_KEYS, "estimate", "low", "high"]], measured, error])
    return pd.DataFrame(rows, columns=[*_KEYS, "estimate", "low", "high", "measured", "error, %"])
