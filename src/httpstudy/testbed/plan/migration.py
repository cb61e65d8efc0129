"""The one place that knows how plans of earlier releases differ from today's.

A server's command could always name factors of its own. Since then the testbed has given a meaning
to names that such a factor may have, as `client` or `fixed_rate_per_s`. A stored plan must still
mean the same runs, so a server keeps such a name for itself. Every other server gets its meaning.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from httpstudy.testbed.conditions.condition import FIXED_RATE
from httpstudy.testbed.plan import checks, keys
from httpstudy.testbed.plan.client_tables import shipped_client_tables
from httpstudy.testbed.plan.faults import Fault
from httpstudy.testbed.plan.schema import SECTIONS, TOP_KEYS, StudySettings, named_tables
from httpstudy.testbed.servers import BUILT_IN
from httpstudy.testbed.system.templates import placeholders_in

FORMAT = 1

Tables = dict[str, dict[str, Any]]

# A plan may define a server under the name of one that was built in after these.
_FIRST_SERVERS = ("nginx", "caddy")
# These came last, so a request, a client or a url may have taken them too.
_LATEST_NAMES = {
    "server_threads",
    "allocator",
    "opened_at_once",
    "window_kib",
    "request_first",
    "connections_per_user",
    "site_copies",
}
_LATER_NAMES = {
    *keys.LINK_FACTORS,
    *keys.USER_FACTORS,
    *_LATEST_NAMES,
    "scheme",
    "request",
    "client",
    "server_share",
    FIXED_RATE,
}
_KEYS_WITH_PLACEHOLDERS = ("command", "env", "url", "pid", "path", "headers")


class ScenarioTable(NamedTuple):
    keys: dict[str, Any]
    search: dict[str, Any] | None


@dataclass(frozen=True)
class Document:
    """A plan's parts, in which no name has two meanings. Their values are not checked yet."""

    settings: dict[str, Any]  # of the whole study
    defaults: dict[str, Any]  # for every scenario
    scenarios: dict[str, ScenarioTable]
    servers: Tables
    requests: Tables
    clients: Tables
    networks: Tables
    sites: Tables
    own_factors: dict[str, frozenset[str]]  # by server: names on which the testbed does not act
    shared_names: frozenset[str]  # of the testbed's, for which some command takes any level


def with_format(text: str, parsed: dict[str, Any]) -> str:
    """Return a plan's text as a study stores it, with the format that early plans left out."""
    return text if "format" in parsed else f"format = {FORMAT}\n{text}"


def migrate(parsed: dict[str, Any]) -> Document:
    """Return the parts of a plan of any release. `parsed` is not changed."""
    if parsed.get("format", FORMAT) != FORMAT:
        raise Fault(f"this release reads format {FORMAT}; upgrade httpstudy", "format")
    settings = {key: parsed[key] for key in StudySettings.model_fields if key in parsed}
    defaults = {key: value for key, value in parsed.items() if key not in TOP_KEYS}
    sections = {name: parsed.get(name, {}) for name in SECTIONS}
    for name in ("requests", "clients"):
        if not isinstance(sections[name], dict):  # so these are a factor's levels
            defaults[name] = sections[name]
            sections[name] = {}
    tables = {name: named_tables(section, name) for name, section in sections.items()}
    for name in _FIRST_SERVERS:
        if name in tables["servers"]:
            raise Fault("that server is built in; give yours another name", "servers", name)
    own_factors = _own_factors(tables, defaults)
    return Document(
        settings=settings,
        defaults=defaults,
        scenarios={name: _scenario(table) for name, table in tables["scenarios"].items()},
        servers=tables["servers"],
        requests=tables["requests"],
        clients=tables["clients"],
        networks=tables["networks"],
        sites=tables["sites"],
        own_factors=own_factors,
        shared_names=_shared_names(tables, own_factors),
    )


def _scenario(table: dict[str, Any]) -> ScenarioTable:
    """Return a scenario's keys and its search. A `search` that is no table is a factor."""
    if not isinstance(table.get("search"), dict):
        return ScenarioTable(table, search=None)
    others = {key: value for key, value in table.items() if key != "search"}
    return ScenarioTable(others, table["search"])


def _own_factors(tables: dict[str, Tables], defaults: dict[str, Any]) -> dict[str, frozenset[str]]:
    """Return, for each server, the later names that keep their old meaning in its runs."""
    names = set(_LATER_NAMES)
    if tables["requests"]:  # a plan that has such tables knows what `request` means
        names.remove("request")
    taken = {
        server: _placeholders(table) & names
        for server, table in tables["servers"].items()
        if "command" in table
    }
    # Levels that the testbed could not follow are meant for those commands alone.
    followed = {
        "client": {*shipped_client_tables(), *tables["clients"]},
        "request": set(),
        "scheme": {"http", "https"},
    }
    everywhere = set()
    for name, choices in followed.items():
        is_taken = any(name in own for own in taken.values())
        written = _levels_written(name, [defaults, *tables["scenarios"].values()])
        if is_taken and written.isdisjoint(choice.lower() for choice in choices):
            everywhere.add(name)
    servers = [*BUILT_IN, *tables["servers"]]
    return {server: frozenset(everywhere.union(taken.get(server, ()))) for server in servers}


def _shared_names(tables: dict[str, Tables], own: dict[str, frozenset[str]]) -> frozenset[str]:
    names: set[str] = set().union(*own.values())
    for section in ("servers", "requests", "clients"):
        for table in tables[section].values():
            names |= _placeholders(table) & _LATEST_NAMES
    return frozenset(names)


def _levels_written(factor: str, tables: list[dict[str, Any]]) -> set[str]:
    found = set()
    for table in tables:
        for level in checks.as_list(table.get(factor, [])):
            found.add(str(level).strip().lower())
    return found


def _placeholders(table: dict[str, Any]) -> set[str]:
    found: set[str] = set()
    for key in _KEYS_WITH_PLACEHOLDERS:
        for text in _texts_in(table.get(key)):
            with suppress(ValueError):  # which is reported when the table is validated
                found |= placeholders_in(text)
    return found


def _texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)
    elif isinstance(value, dict):
        yield from _texts_in(list(value.values()))
