"""Reading a plan, and refusing a faulty one before anything starts. See docs/measuring.md."""

import difflib
import hashlib
import itertools
import json
import math
import tomllib
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.errors import DataError
from analysis.testbed import plan_values as values
from analysis.testbed.conditions import Condition, Level
from analysis.testbed.modes import MODES
from analysis.testbed.servers import BUILT_IN, Command, Server
from analysis.vocabulary import FACTORS, FACTS, METRICS

FORMAT = 1
MOST_RUNS = 100_000
MOST_BYTES = 1_000_000
SHIPPED = Path(__file__).with_name("plans")

_PLAN_KEYS = ("format", "scenarios", "servers", *values.STUDY_SETTINGS)
_REQUIRED = ("mode", "server", "protocol", "connections")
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
_ALWAYS_APPLY = ("setup", "server", "certificate", "protocol", "connections")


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
    conditions = _all_conditions(document, servers, settings.get("repetitions", Plan.repetitions))
    fingerprint = hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
    used = {condition.server: servers[condition.server] for condition in conditions}
    return Plan(path, text, fingerprint, conditions, used, **settings)


def _refuse_unknown(table: Collection[str], known: Collection[str], *place: str) -> None:
    for key in table:
        if key in known:
            continue
        if key in _PLAN_KEYS:
            raise values.Fault("belongs at the top, above every [table]", *place, key)
        close = difflib.get_close_matches(key.lower(), known, n=1)
        hint = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(sorted(known))}"
        raise values.Fault(f"unknown key; {hint}", *place, key)


def _command(name: str, table: dict[str, Any], plan_dir: Path) -> Command:
    place = ("servers", name)
    _refuse_unknown(table, ("command", "env", "version"), *place)
    if name in BUILT_IN:
        raise values.Fault("that server is built in; give yours another name", *place)
    argv = values.checked(values.command, table.get("command"), *place, "command")
    env = values.checked(values.environment, table.get("env", {}), *place, "env")
    version = table.get("version", [])
    if "version" in table:
        version = values.checked(values.command, version, *place, "version")
    server = Command(argv, env, version, plan_dir)
    reserved = {*FACTORS, *FACTS, *METRICS, *_PLAN_KEYS, *values.SETTINGS} - set(values.FACTORS)
    for factor in sorted(server.controls & reserved):
        raise values.Fault(f"{{{factor}}} has a meaning of its own; rename that factor", *place)
    return server


def _all_conditions(
    document: dict[str, Any], servers: dict[str, Server], repetitions: int
) -> list[Condition]:
    own = {name: values.level for server in servers.values() for name in server.controls}
    factors = {**own, **values.FACTORS, "server": values.one_of(*servers)}

    def read(table: dict[str, Any], *place: str) -> dict[str, Any]:
        _refuse_unknown(table, [*factors, *values.SETTINGS, *(() if place else _PLAN_KEYS)], *place)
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
        keys = {**_DEFAULTS, **defaults, **read(table, *place)}
        levels = {key: keys[key] for key in sorted(factors) if key in keys}
        runs = (len(conditions) + math.prod(map(len, levels.values()))) * repetitions
        if runs > MOST_RUNS:
            raise values.Fault(f"makes {runs:,} runs; a plan may have {MOST_RUNS:,}", *place)
        crossed = list(_cross(name, keys, levels, servers))
        _refuse_idle_factors(table.keys() & factors, crossed, *place)
        conditions += crossed
    if not conditions:
        raise values.Fault("a plan needs at least one [scenarios.NAME] table")
    _refuse_idle_factors(defaults.keys() & factors, conditions)
    return conditions


def _cross(
    scenario: str, keys: dict[str, Any], levels: dict[str, list[Level]], servers: dict[str, Server]
) -> Iterator[Condition]:
    """Every combination of levels. A factor is left out where it would change nothing."""
    for key in (*_REQUIRED, *(MODES[keys["mode"]].factors if "mode" in keys else ())):
        if key not in keys:
            raise values.Fault(f"needs {key}, here or at the top", "scenarios", scenario)
    requests = MODES[keys["mode"]].sends_requests
    for server in levels["server"]:
        controls = servers[str(server)].controls
        applying = {*_ALWAYS_APPLY, *controls, *MODES[keys["mode"]].factors}
        if isinstance(servers[str(server)], Command) and (unset := sorted(controls - set(keys))):
            cause = f"gives no value for {{{unset[0]}}} in the command of {server}"
            raise values.Fault(cause, "scenarios", scenario)
        axes = {key: each for key, each in levels.items() if key in applying} | {"server": [server]}
        for combination in itertools.product(*axes.values()):
            yield Condition(
                scenario,
                keys["mode"],
                dict(zip(axes, combination, strict=True)),
                float(keys["duration_s"]),
                float(keys["warmup_s"]) if requests else 0.0,
                keys["min_rounds"] if requests else 0,
                float(keys["timeout_s"]),
                keys["request_rows"],
                keys["probes"],
            )


def _refuse_idle_factors(given: set[str], conditions: list[Condition], *place: str) -> None:
    for key in sorted(given):
        if not any(key in condition.factors for condition in conditions):
            raise values.Fault("would change nothing with these servers and modes", *place, key)
