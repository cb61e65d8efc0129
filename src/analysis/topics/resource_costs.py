"""Gathering, from several scenarios, the runs that tell what one server's traffic costs."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd

from analysis.checks.notes import refusal
from analysis.design.cells import levels
from analysis.design.columns import GROUP, has, numbers
from analysis.design.roles import Role, design_of, with_roles
from analysis.design.scenarios import LOAD, MEMORY, SIZE, outside_scenario, quiet_runs, scenarios_of
from analysis.notebook.groups import grouped, sweeping
from analysis.topics.held_fixed import fixed_setup

RESOURCES = ("cores", "memory", "descriptors")
TRAFFIC_FACTORS = ("scenario", "protocol", LOAD, SIZE)  # which say how a set-up was loaded

_CPU = "cpu_s_per_request"
_COLUMNS = (_CPU, "protocol", "resource", GROUP)
# The shares of requests on a new connection, above and below which a run reconnects or reuses.
_RECONNECTING, _REUSING = 0.9, 0.1


class _Sources(NamedTuple):
    """The runs that reconnect, reuse connections, hold them idle, and list descriptors."""

    fresh: pd.DataFrame
    reused: pd.DataFrame
    idle: pd.DataFrame
    listed: pd.DataFrame


def cost_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs that tell what a server's traffic costs in cores, memory and descriptors.

    A group is whatever sets apart the runs that reconnect for each request. It borrows those other
    runs that do not contradict its set-up: busy ones that reuse their connections for the cores,
    idle ones for the memory, and a sweep of connections for the descriptors.

    Parameters
    ----------
    runs : pandas.DataFrame
        The run table.

    Returns
    -------
    pandas.DataFrame
        The runs with their `Group` and the `resource` that they tell of, so a run may be there
        more than once. `fresh` marks those that reconnect. If there are none, an answer from the
        table says what is missing.
    """
    if not has(runs, LOAD, SIZE, _CPU):
        return refusal(runs, f"No run has {LOAD}, {SIZE} and {_CPU}.", _COLUMNS)
    runs = runs.assign(protocol=runs.get("protocol")).fillna({"protocol": "unlabelled"})
    sources = _sources(runs)
    design = design_of(sources.fresh)
    groups = grouped(sources.fresh, _CPU, [name for name in TRAFFIC_FACTORS if name in runs])

    parts = []
    for name, group in groups.groupby(GROUP, observed=True):
        setup = fixed_setup(group, design, free=TRAFFIC_FACTORS)
        for protocol in levels(group["protocol"]):
            rows = _by_resource(sources._replace(fresh=group), setup, protocol)
            parts.append(rows.assign(**{GROUP: name}))
    if not parts:
        return refusal(runs, f"No run with {_CPU} opens a connection for each request.", _COLUMNS)

    table = pd.concat(parts, ignore_index=True)
    table[GROUP] = pd.Categorical(table[GROUP], table[GROUP].unique(), ordered=True)
    table["resource"] = pd.Categorical(table["resource"], RESOURCES, ordered=True)
    return with_roles(table, {"fresh": Role.FACTOR, "resource": Role.FACTOR})


def _sources(runs: pd.DataFrame) -> _Sources:
    """Sort the runs by what they recorded of their connections, or else by their scenario."""
    loaded = outside_scenario(runs, "descriptors", "udp_buffer", "mix").dropna(subset=[LOAD, SIZE])
    scenarios = scenarios_of(loaded)
    new_share = numbers(loaded, "connections_per_s") / numbers(loaded, "requests_per_s")
    named_fresh = new_share.isna() & scenarios.isin(["concurrency", "file_size", "handshake"])
    reconnects = (new_share > _RECONNECTING) | named_fresh
    reuses = (new_share < _REUSING) | (scenarios == "requests")
    return _Sources(
        fresh=loaded[reconnects],
        reused=loaded[reuses & ~reconnects],
        idle=quiet_runs(runs),
        listed=sweeping(runs, "fds", [LOAD], prefer="descriptors"),
    )


def _by_resource(sources: _Sources, setup: Mapping[str, Any], protocol: str) -> pd.DataFrame:
    """Return the runs of one set-up and protocol, each with the `resource` that it tells of."""
    fresh = _matching(sources.fresh, setup, protocol).assign(fresh=True)
    reused = _matching(sources.reused, setup, protocol).assign(fresh=False)
    idle = _matching(sources.idle, setup, protocol).assign(fresh=False)
    listed = _matching(sources.listed, setup, protocol).assign(fresh=False)

    parts = [pd.concat([fresh, reused]).sort_index().assign(resource="cores")]
    if has(idle, LOAD, MEMORY):
        working = _lightest(fresh.dropna(subset=[MEMORY]))
        held = pd.concat([idle.dropna(subset=[LOAD]), working])
        parts.append(held.sort_index().assign(resource="memory"))
    parts.append(listed.assign(resource="descriptors"))
    return pd.concat(parts)


def _matching(runs: pd.DataFrame, setup: Mapping[str, Any], protocol: str) -> pd.DataFrame:
    """Return a protocol's runs that do not contradict a set-up, labelled as that set-up.

    A certificate matters only to a handshake, so runs with another one will do. They must all have
    the same, or a cell would hold a repetition twice.
    """
    runs = runs[runs["protocol"] == protocol]
    for factor, value in setup.items():
        if factor != "certificate":
            runs = runs[runs[factor].isna() | (runs[factor] == value)]
    if "certificate" in runs and runs["certificate"].nunique() > 1:
        present = levels(runs["certificate"])
        own = setup.get("certificate")
        runs = runs[runs["certificate"] == (own if own in present else present[0])]
    return runs.drop(columns="certificate", errors="ignore").assign(**setup)


def _lightest(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs with the fewest connections, and among those the smallest file."""
    fewest = runs[runs[LOAD] == runs[LOAD].min()]
    return fewest[fewest[SIZE] == fewest[SIZE].min()]
