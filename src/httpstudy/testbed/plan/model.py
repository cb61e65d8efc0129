"""A plan that has been read and found sound."""

import hashlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from analysis.vocabulary import FACTORS
from httpstudy.testbed.clients.command import ClientCommand
from httpstudy.testbed.clients.generator import Generator
from httpstudy.testbed.clients.modes import MODES
from httpstudy.testbed.conditions.condition import Condition, Level
from httpstudy.testbed.conditions.link import Link
from httpstudy.testbed.plan.schema import StudySettings
from httpstudy.testbed.servers.base import Server


@dataclass(frozen=True)
class Plan:
    """Its conditions, what takes them, and the fields of `StudySettings`."""

    path: Path
    text: str  # with its format, and with any secrets still in it
    content: dict[str, Any]  # as it was written, without its format
    conditions: list[Condition]
    servers: dict[str, Server]  # those that a condition names
    clients: dict[str, ClientCommand]
    repetitions: int
    seed: int | None
    server_cores: int
    client_cores: int | None
    loopback: str
    host: str
    optional_servers: list[Level]

    @property
    def fingerprint(self) -> str:
        """A digest that is the same for the same content, whatever its comments and layout."""
        return _fingerprint(self.content)

    @property
    def factors(self) -> list[str]:
        """The names of all its factors, in the order of their columns."""
        names = {name for condition in self.conditions for name in condition.factors}
        well_known = [name for name in FACTORS if name in names]
        return well_known + sorted(names.difference(FACTORS))

    @property
    def links(self) -> dict[str, Link]:
        """The networks that its conditions use, by name."""
        return {str(each.factors["network"]): each.link for each in self.conditions if each.link}

    def extends(self, fingerprint: str) -> bool:
        """Return whether this is the plan with that fingerprint, perhaps with more repetitions."""
        rest = {key: value for key, value in self.content.items() if key != "repetitions"}
        versions = [self.content]
        versions += [rest | {"repetitions": count} for count in range(1, self.repetitions + 1)]
        if self.repetitions >= StudySettings().repetitions:
            versions.append(rest)
        return any(_fingerprint(version) == fingerprint for version in versions)

    def sets(self, key: str, condition: Condition) -> bool:
        """Return whether the plan gives a key for this condition, which else has its default."""
        return key in self.content or key in self.content["scenarios"][condition.scenario]

    def server_of(self, condition: Condition) -> Server:
        """Return the condition's server, with its placeholders bound to the condition's levels."""
        return self.servers[condition.server].at(condition.factors)

    def generator_of(self, condition: Condition) -> Generator:
        """Return the source of the condition's load."""
        if condition.client:
            return self.clients[condition.client]
        return MODES[condition.mode]

    def expected_s(self, condition: Condition) -> float:
        """Return about how long one run of the condition takes."""
        return self.generator_of(condition).expected_s(condition)

    def leaves_out(self, condition: Condition) -> bool:
        """Return whether the condition's server is an optional one that cannot serve it here."""
        if condition.server not in self.optional_servers:
            return False
        return bool(self.server_of(condition).obstacle(condition.protocol))


def _fingerprint(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
