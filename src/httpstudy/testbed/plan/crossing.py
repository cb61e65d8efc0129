"""Crossing the levels of a scenario's factors into conditions.

A factor is left out of the conditions in which it would change nothing, so that it does not
multiply their runs.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from httpstudy.testbed.conditions.condition import POLICIES, USERS, Condition, Level
from httpstudy.testbed.plan import keys
from httpstudy.testbed.plan.faults import Fault
from httpstudy.testbed.plan.migration import Document
from httpstudy.testbed.plan.scenarios import Known, Scenario, read_defaults, read_scenario
from httpstudy.testbed.plan.setups import Setup
from httpstudy.testbed.plan.suitability import refuse_unsuited, refuse_unused_certificates
from httpstudy.testbed.servers.command import CHECKOUT

MOST_RUNS = 100_000


def all_conditions(document: Document, known: Known, repetitions: int) -> list[Condition]:
    """Return the conditions of every scenario, in the plan's order."""
    defaults = read_defaults(document.defaults, known)
    conditions: list[Condition] = []
    for name, table in document.scenarios.items():
        scenario = read_scenario(name, table, defaults, known)
        runs = (len(conditions) + scenario.combinations) * repetitions
        if runs > MOST_RUNS:
            raise scenario.fault(f"makes {runs:,} runs; a plan may have {MOST_RUNS:,}")
        crossed = [condition for setup in _setups(scenario) for condition in _cross(setup)]
        _refuse_idle_factors(scenario.listed, crossed, known, "scenarios", name)
        conditions += crossed
    if not conditions:
        raise Fault("a plan needs at least one [scenarios.NAME] table")
    _refuse_idle_factors(defaults.keys() - {CHECKOUT}, conditions, known)
    return conditions


def _refuse_idle_factors(
    given: Iterable[str], conditions: list[Condition], known: Known, *place: str
) -> None:
    for name in sorted(known.factor_checks.keys() & given):
        is_used = any(name in condition.factors for condition in conditions)
        if name in keys.SETTINGS:  # then it acts on the servers whose factor it is not
            is_used = is_used or any(name not in each.own_factors for each in conditions)
        if not is_used:
            raise Fault("would change nothing with these servers and modes", *place, name)


def _setups(scenario: Scenario) -> Iterator[Setup]:
    """Yield each combination of a server, a client and a request."""
    mode = _mode(scenario)
    for needed in ("server", "protocol"):
        if needed not in scenario.keys:
            raise scenario.fault(f"needs {needed}, here or at the top")
    refuse_unused_certificates(scenario)
    for server in scenario.keys["server"].value:
        for client in _clients(scenario, mode, server):
            bare = Setup(scenario, mode, server, client)
            if not bare.takes("request"):
                yield bare
                continue
            for request in scenario.value_for_testbed("request"):
                yield Setup(scenario, mode, server, client, request)


def _mode(scenario: Scenario) -> str:
    """Return the scenario's mode, which a client's command implies."""
    if "mode" in scenario.keys:
        return str(scenario.keys["mode"].value)
    servers = scenario.keys["server"].value if "server" in scenario.keys else []
    client_is_a_servers = any("client" in scenario.known.own_factors[name] for name in servers)
    if "client" not in scenario.keys or client_is_a_servers:
        raise scenario.fault("needs mode, here or at the top")
    return "reuse"


def _clients(scenario: Scenario, mode: str, server: str) -> list[str]:
    """Return the names of the clients that load this server. An empty one is the testbed's own."""
    if "client" not in scenario.keys or "client" in scenario.known.own_factors[server]:
        return [""]
    if mode == "reuse":
        return list(scenario.value_for_testbed("client"))
    if "client" in scenario.listed:
        raise scenario.fault("a client's command is for the mode reuse", "client")
    return [""]


def _cross(setup: Setup) -> Iterator[Condition]:
    refuse_unsuited(setup)
    axes = setup.axes()
    for combination in itertools.product(*axes.values()):
        factors: dict[str, Level] = dict(zip(axes, combination, strict=True))
        if setup.mode == USERS:
            policies = POLICIES[str(factors["protocol"])]
            factors.setdefault("policy", policies[0])
            if factors["policy"] not in policies:
                continue
        if factors.get("scheme") == "http" and "certificate" in factors:
            certificate = factors.pop("certificate")
            if certificate != axes["certificate"][0]:  # without TLS they would all be alike
                continue
        yield _condition(setup, factors)


def _condition(setup: Setup, factors: dict[str, Level]) -> Condition:
    known = setup.scenario.known
    values: dict[str, Any] = setup.values
    variables = setup.generator.variables
    if setup.request:
        variables |= setup.request.variables
    return Condition(
        scenario=setup.scenario.name,
        mode=setup.mode,
        factors=factors,
        duration_s=float(values["duration_s"]),
        warmup_s=float(values["warmup_s"]),
        min_rounds=values["min_rounds"],
        timeout_s=float(values["timeout_s"]),
        request_rows=values["request_rows"],
        probes=values["probes"],
        link=known.networks[str(factors["network"])] if "network" in factors else None,
        website=known.websites[str(factors["site"])] if "site" in setup.needs else None,
        request=setup.request,
        host=known.host,
        own_factors=setup.own_factors,
        search=setup.scenario.search,
        server_share=1 if "server_share" in setup.own_factors else values["server_share"],
        client=setup.client_name,
        variables=variables,
    )
