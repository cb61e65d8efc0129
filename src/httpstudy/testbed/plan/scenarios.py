"""Reading the keys of a plan's scenarios, with those at its top as their defaults."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from httpstudy.testbed.clients.command import ClientCommand
from httpstudy.testbed.conditions.link import Link
from httpstudy.testbed.conditions.request import Request
from httpstudy.testbed.conditions.search_goal import Search
from httpstudy.testbed.conditions.sites import Website
from httpstudy.testbed.plan import checks, keys
from httpstudy.testbed.plan.checks import Check
from httpstudy.testbed.plan.faults import Fault, faults_at
from httpstudy.testbed.plan.migration import ScenarioTable
from httpstudy.testbed.plan.schema import TOP_KEYS, refuse_unknown
from httpstudy.testbed.plan.search_table import read_search
from httpstudy.testbed.servers.base import Server


@dataclass(frozen=True)
class Known:
    """What a scenario may name. `own_factors` and `shared_names` are the `Document`'s."""

    servers: dict[str, Server]
    requests: dict[str, Request]
    clients: dict[str, ClientCommand]
    networks: dict[str, Link]
    websites: dict[str, Website]
    host: str
    own_factors: dict[str, frozenset[str]]
    shared_names: frozenset[str]

    @cached_property
    def factor_checks(self) -> dict[str, Check]:
        """The check of one level, for the testbed's factors and for every placeholder."""
        owners: list[Server | Request | ClientCommand]
        owners = [*self.servers.values(), *self.requests.values(), *self.clients.values()]
        placeholders = {name for owner in owners for name in owner.controls}
        request_names = list(self.requests) or ["the plan's [requests.NAME] tables"]
        found = dict(keys.FACTORS)
        found["server"] = checks.one_of(*self.servers)
        found["request"] = checks.one_of(*request_names)
        found["client"] = checks.one_of(*self.clients)
        found["network"] = checks.one_of(*self.networks)
        found["site"] = checks.one_of(*self.websites)
        for name in sorted(placeholders):
            found.setdefault(name, checks.level)
        return found

    @cached_property
    def key_checks(self) -> dict[str, Check]:
        """The check of each key's whole value, where the testbed is to act on it."""
        lists = {name: checks.levels(check) for name, check in self.factor_checks.items()}
        return lists | keys.SETTINGS


class Key(NamedTuple):
    value: Any  # checked. Under a shared name it is a list of any levels.
    written: Any
    place: tuple[str, ...]


@dataclass(frozen=True)
class Scenario:
    name: str
    keys: dict[str, Key]  # with those at the top of the plan
    listed: frozenset[str]  # the keys that its own table gives
    search: Search | None
    known: Known

    def fault(self, cause: str, *key: str) -> Fault:
        """Return a Fault that is placed at this scenario, or at a key of it."""
        return Fault(cause, "scenarios", self.name, *key)

    def value_for_testbed(self, name: str) -> Any:
        """Return a key's value, checked as the testbed needs it even if its name is shared."""
        key = self.keys[name]
        if name not in self.known.shared_names:
            return key.value
        with faults_at(*key.place):
            checked = self.known.key_checks[name](key.written)
        is_searched = self.search is not None and name == self.search.factor
        return key.value if is_searched else checked

    @property
    def combinations(self) -> int:
        """The most conditions that it can make."""
        factors = self.keys.keys() & self.known.factor_checks.keys()
        return math.prod(len(self.keys[name].value) for name in factors)


def read_defaults(written: dict[str, Any], known: Known) -> dict[str, Key]:
    """Return the keys at the top of a plan that are defaults for every scenario."""
    for section in ("clients", "requests"):
        if section in written and section not in known.key_checks:
            factor = section.removesuffix("s")
            raise Fault(f"did you mean {factor}? Tables are headed [{section}.NAME]", section)
    refuse_unknown(written, [*known.key_checks, *TOP_KEYS])
    return _read_keys(written, known)


def read_scenario(
    name: str, table: ScenarioTable, defaults: dict[str, Key], known: Known
) -> Scenario:
    """Return a scenario whose keys each have a usable value. They may not suit each other yet."""
    place = ("scenarios", name)
    refuse_unknown(table.keys, known.key_checks, *place)
    listed = _read_keys(table.keys, known, *place)
    search = None
    if table.search is not None:
        values = {key_name: key.value for key_name, key in (defaults | listed).items()}
        search = read_search(table.search, values, *place, "search")
        listed[search.factor] = _searched_key(search, known, *place, "search")
    return Scenario(name, defaults | listed, frozenset(listed), search, known)


def _read_keys(written: dict[str, Any], known: Known, *place: str) -> dict[str, Key]:
    return {name: _read_key(name, value, known, *place, name) for name, value in written.items()}


def _read_key(name: str, written: Any, known: Known, *place: str) -> Key:
    check = checks.levels(checks.level) if name in known.shared_names else known.key_checks[name]
    with faults_at(*place):
        return Key(check(written), written, place)


def _searched_key(search: Search, known: Known, *place: str) -> Key:
    """Return the searched factor at its lowest level, if it may have both ends of the range."""
    refuse_unknown([search.factor], known.factor_checks, *place)
    ends = _read_key(search.factor, list(search.span), known, *place, "range")
    lowest, _ = ends.value
    return ends._replace(value=[lowest])
