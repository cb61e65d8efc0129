"""What every source of load tells the plan, the doctor and the run about itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, NamedTuple

from httpstudy.testbed.conditions.condition import Condition
from httpstudy.testbed.stage.stage import Stage

INSTALL_TESTBED = "pip install 'httpstudy[testbed]'"


class Obstacle(NamedTuple):
    """What this machine lacks for a kind of load, and how to get it."""

    lack: str
    remedy: str


class Generator(ABC):
    """A mode of the testbed's own, or a `[clients.NAME]` table, which is how to add a tool."""

    needs: tuple[str, ...] = ()  # the factors that a plan must give
    options: tuple[str, ...] = ()  # those that it may give
    protocols: tuple[str, ...] = ("h1.1", "h2", "h3")
    defaults: Mapping[str, Any] = {}
    fixed: Mapping[str, Any] = {}  # settings that hold whatever the plan says
    variables: frozenset[str] = frozenset()  # of the environment

    @abstractmethod
    def record(self, stage: Stage) -> None:
        """Start the server, load it, and fill `stage.recording`. Raises RunFailed."""

    @abstractmethod
    def expected_s(self, condition: Condition) -> float:
        """Return roughly how long one run takes, for a plan's estimate."""

    def obstacle(self, condition: Condition | None) -> Obstacle | None:
        """Return what keeps this machine from giving such a load, or None if nothing does."""
        return None

    def version(self) -> str:
        """Return the version of the client's program, or '' if that is libcurl."""
        return ""
