"""Reading a plan, and refusing a faulty one before anything starts. See docs/measuring.md."""

import hashlib
import itertools
import json
import math
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from analysis.errors import DataError
from analysis.vocabulary import FACTORS, FACTS, METRICS
from httpstudy.testbed import plan_tables
from httpstudy.testbed import plan_values as values
from httpstudy.testbed.conditions import LIMITS, POLICIES, TCP_FACTORS, USERS, Condition, Level
from httpstudy.testbed.links.link import Link
from httpstudy.testbed.loads import LOADS
from httpstudy.testbed.modes import MODES
from httpstudy.testbed.servers import BUILT_IN
from httpstudy.testbed.servers.base import Server
from httpstudy.testbed.servers.command import Command
from httpstudy.testbed.sites import Website

FORMAT = 1
MOST_RUNS = 100_000
MOST_BYTES = 1_000_000
SHIPPED = Path(__file__).with_name("plans")

_REQUIRED = ("mode", "server", "protocol")
_DEFAULTS = {
    "certificate": ["ecdsa"],
    "file_size_kb": [5],
    "duration_s": 3,
    "warmup_s": 0.5,
    "min_rounds": 0,
    "timeout_s": 10,
    "request_rows": 500_000,
    "probes": ("perf", "pmap", "lsof"),
}
_LOAD_DEFAULTS = {"network": ["unshaped"], "timeout_s": 120}
_USER_DEFAULTS = {"duration_s": 30, "warmup_s": 20, "timeout_s": 30}
_ALWAYS_APPLY = ("setup", "server", "certificate", "protocol")


class _Known(NamedTuple):
    """What a scenario may name."""

    servers: dict[str, Server]
    networks: dict[str, Link]
    websites: dict[str, Website]


@dataclass(frozen=True)
class Plan:
    path: Path
    text: str  # as a study stores it, with its format
    fingerprint: str  # the same for the same content, whatever its comments and layout
    conditions: list[Condition]
    servers: dict[str, Server]
    repetitions: int = 5
    seed: int | None = None
    server_cores: int = 1
    client_cores: int | None = None
    loopback: str = "private"

    @property
    def factors(self) -> list[str]:
        names = {name for condition in self.conditions for name in condition.factors}
        return [name for name in FACTORS if name in names] + sorted(names - set(FACTORS))

    @property
    def links(self) -> dict[str, Link]:
        return {str(each.factors["network"]): each.link for each in self.conditions if each.link}


def shipped_plans() -> list[str]:
    return sorted(path.stem for path in SHIPPED.glob("*.toml"))


def load_plan(name: str) -> Plan:
    """The plan in a file, or the shipped plan of that name."""
    path = Path(name)
    if name in shipped_plans() and not path.is_file():
        path = SHIPPED / f"{name}.toml"
    if not path.exists():
        raise DataError(f"no such plan; the shipped ones are {', '.join(shipped_plans())}", name)
    with path.open("rb") as stream:
        content = stream.read(MOST_BYTES + 1)
    if len(content) > MOST_BYTES:
        raise DataError("a plan may be at most 1 MB", path)
    try:
        text = content.decode("utf-8-sig")
        document = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise DataError(f"not a TOML file in UTF-8: {error}", path) from None
    try:
        return _plan(path, text, document)
    except values.Fault as fault:
        raise DataError(fault.cause, path, fault.line_in(text)) from None


def _plan(path: Path, text: str, document: dict[str, Any]) -> Plan:
    if "format" not in document:
        text = f"format = {FORMAT}\n{text}"
    if document.pop("format", FORMAT) != FORMAT:
        raise values.Fault(f"this release reads format {FORMAT}; upgrade httpstudy", "format")
    servers = dict(BUILT_IN)
    for name, table in values.tables(document, "servers").items():
        servers[name] = _command(name, table, path.parent.resolve())
    settings = {
        key: values.checked(check, document[key], key)
        for key, check in values.STUDY_SETTINGS.items()
        if key in document
    }
    websites = plan_tables.websites(document, path.parent.resolve())
    known = _Known(servers, plan_tables.networks(document), websites)
    conditions = _all_conditions(document, known, settings.get("repetitions", Plan.repetitions))
    if settings.get("loopback") == "host" and any(each.link for each in conditions):
        raise values.Fault("a network needs namespaces, so it cannot be host", "loopback")
    fingerprint = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    used = {condition.server: servers[condition.server] for condition in conditions}
    return Plan(path, text, fingerprint, conditions, used, **settings)


def _command(name: str, table: dict[str, Any], plan_dir: Path) -> Command:
    place = ("servers", name)
    values.refuse_unknown(table, ("command", "env", "version"), *place)
    if name in ("nginx", "caddy"):  # stored plans may define a server that was built in later
        raise values.Fault("that server is built in; give yours another name", *place)
    argv = values.checked(values.command, table.get("command"), *place, "command")
    env = values.checked(values.environment, table.get("env", {}), *place, "env")
    version = table.get("version", [])
    if "version" in table:
        version = values.checked(values.command, version, *place, "version")
    server = Command(argv, env, version, plan_dir)
    reserved = {*FACTORS, *FACTS, *METRICS, *values.PLAN_KEYS, *values.SETTINGS}
    reserved -= {*values.FACTORS, *values.LINK_FACTORS, *values.USER_FACTORS}
    for factor in sorted(server.controls & reserved):
        raise values.Fault(f"{{{factor}}} has a meaning of its own; rename that factor", *place)
    return server


def _all_conditions(document: dict[str, Any], known: _Known, repetitions: int) -> list[Condition]:
    commands = [server for server in known.servers.values() if isinstance(server, Command)]
    factors = {
        **values.LINK_FACTORS,
        **values.USER_FACTORS,
        "site": values.one_of(*known.websites),
        **{name: values.level for server in commands for name in server.controls},
        **values.FACTORS,
        "server": values.one_of(*known.servers),
        "network": values.one_of(*known.networks),
    }

    def read(table: dict[str, Any], *place: str) -> dict[str, Any]:
        values.refuse_unknown(
            table, [*factors, *values.SETTINGS, *(() if place else values.PLAN_KEYS)], *place
        )
        checks = {**values.SETTINGS, **{key: values.levels(each) for key, each in factors.items()}}
        return {
            key: values.checked(checks[key], value, *place, key)
            for key, value in table.items()
            if key in checks
        }

    defaults = read(document)
    conditions: list[Condition] = []
    for name, table in values.tables(document, "scenarios").items():
        place = ("scenarios", name)
        given = {**defaults, **read(table, *place)}
        mode = given.get("mode")
        usual = _LOAD_DEFAULTS if mode in LOADS else _USER_DEFAULTS if mode == USERS else {}
        keys = {**_DEFAULTS, **usual, **given}
        if mode == USERS:  # checked again, as a server's own factor may have freed the name
            for key in sorted(values.USER_FACTORS.keys() & keys):
                check = values.levels(values.USER_FACTORS[key])
                keys[key] = values.checked(check, keys[key], *place, key)
        levels = {key: keys[key] for key in sorted(factors) if key in keys}
        runs = (len(conditions) + math.prod(map(len, levels.values()))) * repetitions
        if runs > MOST_RUNS:
            raise values.Fault(f"makes {runs:,} runs; a plan may have {MOST_RUNS:,}", *place)
        crossed = list(_cross(name, keys, levels, known))
        _refuse_idle_factors(table.keys() & factors, crossed, *place)
        conditions += crossed
    if not conditions:
        raise values.Fault("a plan needs at least one [scenarios.NAME] table")
    _refuse_idle_factors(defaults.keys() & factors, conditions)
    return conditions


def _cross(
    scenario: str, keys: dict[str, Any], levels: dict[str, list[Level]], known: _Known
) -> Iterator[Condition]:
    """Every combination of levels. A factor is left out where it would change nothing."""
    place = ("scenarios", scenario)
    load, mode = LOADS.get(keys.get("mode", "")), MODES.get(keys.get("mode", ""))
    users = keys.get("mode") == USERS
    counted = "users" if users else "connections"
    needed = load.factors if load else (counted, *(mode.factors if mode else ()))
    requests = users or bool(mode and mode.sends_requests)
    for key in (*_REQUIRED, *needed):
        if key not in keys:
            raise values.Fault(f"needs {key}, here or at the top", *place)
    _check_protocols(keys, load.protocols if load else ("h1.1", "h2", "h3"), *place)
    applying = {*_ALWAYS_APPLY, *needed, *(load.options if load else ())}
    if users:
        applying |= {"policy", "active_think", *LIMITS}
    if "network" in levels:
        applying |= {"network", *TCP_FACTORS}
    for name in levels["server"]:
        server = known.servers[str(name)]
        if isinstance(server, Command):
            _check_placeholders(str(name), server, set(keys), *place)
        controls = server.controls | ({"keep_alive_s"} if users and server.times_out else set())
        axes = {key: each for key, each in levels.items() if key in applying | controls}
        for combination in itertools.product(*(axes | {"server": [name]}).values()):
            factors = dict(zip(axes, combination, strict=True))
            if users:
                possible = POLICIES[str(factors["protocol"])]
                if factors.setdefault("policy", possible[0]) not in possible:
                    continue
            yield Condition(
                scenario,
                keys["mode"],
                factors,
                float(keys["duration_s"]),
                float(keys["warmup_s"]) if requests else 0.0,
                keys["min_rounds"] if requests else 0,
                float(keys["timeout_s"]),
                keys["request_rows"],
                () if load or users else keys["probes"],
                known.networks[str(factors["network"])] if "network" in factors else None,
                known.websites[str(factors["site"])] if "site" in needed else None,
            )


def _check_protocols(keys: dict[str, Any], spoken: Collection[str], *place: str) -> None:
    """Refuse what the mode cannot speak, and a protocol or policy that would get no run."""
    mode, protocols = keys["mode"], keys["protocol"]
    if mode != USERS and (other := sorted(set(protocols) - set(spoken))):
        raise values.Fault(f"the mode {mode} cannot speak {other[0]}", *place)
    if "none" in keys["certificate"] and (mode != USERS or {"h2", "h3"} & set(protocols)):
        cause = "only the mode users goes without a certificate, and only over h1.0 and h1.1"
        raise values.Fault(cause, *place)
    if mode == USERS and "policy" in keys:
        for protocol in protocols:
            if not set(POLICIES[protocol]) & set(keys["policy"]):
                cause = f"{protocol} needs one of {', '.join(POLICIES[protocol])}"
                raise values.Fault(cause, *place, "policy")
        for policy in keys["policy"]:
            if not any(policy in POLICIES[protocol] for protocol in protocols):
                raise values.Fault(f"{policy} suits none of these protocols", *place, "policy")


def _check_placeholders(name: str, server: Command, given: set[str], *place: str) -> None:
    for unset in sorted(server.controls - given):
        raise values.Fault(f"gives no value for {{{unset}}} in the command of {name}", *place)
    if "network" in given:
        for taken in sorted(server.controls & set(values.LINK_FACTORS)):
            cause = f"with a network, {{{taken}}} has a meaning of its own; rename that factor"
            raise values.Fault(cause, "servers", name)


def _refuse_idle_factors(given: set[str], conditions: list[Condition], *place: str) -> None:
    for key in sorted(given):
        if not any(key in condition.factors for condition in conditions):
            raise values.Fault("would change nothing with these servers and modes", *place, key)
