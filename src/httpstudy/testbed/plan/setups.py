"""One server of a scenario under one kind of load, and the factors that change its runs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from httpstudy.testbed.clients.command import ClientCommand
from httpstudy.testbed.clients.generator import Generator
from httpstudy.testbed.clients.modes import MODES
from httpstudy.testbed.conditions.condition import TCP_FACTORS, USERS, Level
from httpstudy.testbed.conditions.request import Request
from httpstudy.testbed.plan import keys
from httpstudy.testbed.plan.scenarios import Scenario
from httpstudy.testbed.servers.base import Server
from httpstudy.testbed.servers.command import Command, Running


@dataclass(frozen=True)
class Setup:
    scenario: Scenario
    mode: str
    server_name: str
    client_name: str = ""  # empty for the testbed's own client
    request_name: str = ""  # empty for the testbed's file

    @property
    def server(self) -> Server:
        return self.scenario.known.servers[self.server_name]

    @property
    def generator(self) -> Generator:
        if self.client_name:
            return self.scenario.known.clients[self.client_name]
        return MODES[self.mode]

    @property
    def request(self) -> Request | None:
        return self.scenario.known.requests.get(self.request_name)

    @property
    def needs(self) -> set[str]:
        """The factors that the testbed itself must have for this load."""
        if isinstance(self.generator, ClientCommand):
            return set(self.generator.needs) - self.generator.controls
        return set(self.generator.needs)

    @property
    def own_factors(self) -> frozenset[str]:
        """The names that are the server's alone in these runs."""
        own = self.scenario.known.own_factors[self.server_name]
        return own.difference(keys.USER_FACTORS) if self.mode == USERS else own

    @property
    def has_network(self) -> bool:
        return "network" in self.scenario.keys or "network" in self.generator.defaults

    def asks_for(self, name: str) -> bool:
        """Return whether the scenario gives this key, and means it for the testbed."""
        return name in self.scenario.keys and name not in self.own_factors

    def takes(self, name: str) -> bool:
        """Return whether the scenario asks for this option, and the load has it."""
        return self.asks_for(name) and name in self.generator.options

    @cached_property
    def values(self) -> dict[str, Any]:
        """Every setting's value and every factor's levels, with the defaults."""
        acted_on = self._testbed_factors().union(keys.SETTINGS) - self.own_factors
        given = {
            name: self.scenario.value_for_testbed(name) if name in acted_on else key.value
            for name, key in self.scenario.keys.items()
        }
        return {**keys.DEFAULTS, **self.generator.defaults, **given, **self.generator.fixed}

    def axes(self) -> dict[str, list[Level]]:
        """Return the levels of the factors that change these runs, in the order of crossing."""
        applying = self._testbed_factors() | self._placeholders()
        if isinstance(self.server, Running):  # which has its own certificate and files
            applying -= {"certificate", "file_size_kb"}
        if self.request:
            if "file_size_kb" not in self.scenario.listed:
                applying.discard("file_size_kb")
            applying |= self.request.controls
        axes = {name: self.values[name] for name in sorted(applying) if name in self.values}
        axes["server"] = [self.server_name]
        if self.client_name:
            axes["client"] = [self.client_name]
        if self.request_name:
            axes["request"] = [self.request_name]
        if "certificate" in axes:
            offered = self.server.certificates(self.values["protocol"])
            axes["certificate"] = [kind for kind in axes["certificate"] if kind in offered]
        return axes

    def _testbed_factors(self) -> set[str]:
        """Return the factors on which the testbed acts in these runs, if the scenario has them."""
        factors = {"setup", "server", "certificate", "protocol", *self.needs}
        factors.update(self.generator.options)
        factors -= self.own_factors & {"client", "request"}
        if not isinstance(self.server, Command | Running):
            factors |= self.server.controls
        if self.mode == USERS and self.server.times_out:
            factors.add("keep_alive_s")
        if self.has_network:
            factors |= {"network", *TCP_FACTORS}
        return factors

    def _placeholders(self) -> set[str]:
        """Return the factors that the server's and the client's commands name."""
        return {*self.server.controls, *self.generator.needs}
