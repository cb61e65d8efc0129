"""Gathering, from several scenarios, the runs that tell what one server's traffic costs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import pandas as pd

from analysis.questions.groups import Group, groups, has, of_scenario, sweeping, with_protocol
from analysis.questions.memory import idle_runs
from analysis.stats import capacity
from analysis.stats.factors import levels
from analysis.stats.flags import numbers
from analysis.traffic import Traffic

_CPU, _MEMORY, _SIZE = "cpu_s_per_request", "memory_delta_kib", "file_size_kb"
_LOAD = ("scenario", "protocol", "connections", _SIZE)

Estimator = Callable[[pd.DataFrame, Traffic], capacity.Need]


@dataclass(frozen=True, eq=False)
class Costs:
    """One protocol on one set-up: per resource, its estimator and the runs for it."""

    group: Group
    protocol: str
    resources: dict[str, tuple[Estimator, pd.DataFrame]]


def costs_in(runs: pd.DataFrame) -> Iterator[Costs]:
    """A set-up is whatever sets reconnecting runs apart. It borrows the other runs that fit it."""
    if not has(runs, "connections", _SIZE, _CPU):
        return
    runs = with_protocol(runs)
    loaded = runs.drop(of_scenario(runs, "descriptors", "udp_buffer", "mix").index)
    loaded = loaded.dropna(subset=["connections", _SIZE])
    new_share = numbers(loaded, "connections_per_s") / numbers(loaded, "requests_per_s")
    named = of_scenario(loaded, "concurrency", "file_size", "handshake").index
    fresh = loaded[(new_share > 0.9) | (new_share.isna() & loaded.index.isin(named))]
    reused = loaded[(new_share < 0.1) | loaded.index.isin(of_scenario(loaded, "requests").index)]
    idle, listed = idle_runs(runs), sweeping(runs, ["connections"], "fds")
    listed = (
        of_scenario(listed, "descriptors") if len(of_scenario(listed, "descriptors")) else listed
    )
    for group in groups(fresh, [name for name in _LOAD if name in fresh], _CPU):
        for protocol in levels(group.runs["protocol"]):
            own, again, held, counted = (
                _alike(rows, group, protocol).assign(fresh=rows is group.runs)
                for rows in (group.runs, reused.drop(fresh.index, errors="ignore"), idle, listed)
            )
            resources: dict[str, tuple[Estimator, pd.DataFrame]] = {
                "cores": (capacity.cores_needed, pd.concat([own, again]).sort_index())
            }
            if has(held, "connections", _MEMORY):
                held = held.dropna(subset=["connections"])
                rows = pd.concat([held, _lightest(own.dropna(subset=[_MEMORY]))]).sort_index()
                resources["memory"] = capacity.memory_needed, rows
            if has(counted, "connections", "fds"):
                resources["descriptors"] = capacity.descriptors_needed, counted
            yield Costs(group, protocol, resources)


def _alike(runs: pd.DataFrame, group: Group, protocol: str) -> pd.DataFrame:
    """The runs that do not contradict a set-up. A certificate matters only to a handshake."""
    runs = runs[runs["protocol"] == protocol]
    for factor, value in group.factors.items():
        if factor not in (*_LOAD, "certificate"):
            runs = runs[runs[factor].isna() | (runs[factor] == value)]
    if "certificate" in runs and runs["certificate"].nunique() > 1:
        usual = group.factors.get("certificate")
        chosen = usual if usual in set(runs["certificate"]) else levels(runs["certificate"])[0]
        runs = runs[runs["certificate"] == chosen]
    settled = [factor for factor in group.factors if factor not in _LOAD]
    return runs.drop(columns=[*settled, "certificate"], errors="ignore")


def _lightest(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs with the fewest connections, and among those the smallest file."""
    runs = runs[runs["connections"] == runs["connections"].min()]
    return runs[runs[_SIZE] == runs[_SIZE].min()]
