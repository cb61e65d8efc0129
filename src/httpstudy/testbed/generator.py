"""What every source of load tells the plan, the doctor and the run about itself."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from httpstudy.testbed.conditions import Condition
    from httpstudy.testbed.stage import Stage


class Generator(ABC):
    """A mode of the testbed's own, or a `[clients.NAME]` table, which is how to add a tool."""

    needs: tuple[str, ...] = ()  # the factors that a plan must give
    options: tuple[str, ...] = ()  # those that it may give
    protocols: tuple[str, ...] = ("h1.1", "h2", "h3")
    defaults: Mapping[str, Any] = {}
    fixed: Mapping[str, Any] = {}  # settings that hold whatever the plan says
    variables: frozenset[str] = frozenset()  # of the environment

    @abstractmethod
    def record(self, stage: "Stage") -> None:
        """Start the server, load it, and fill `stage.recording`. Raises RunFailed."""

    @abstractmethod
    def expected_s(self, condition: "Condition") -> float: ...

    def obstacle(self, condition: "Condition | None") -> tuple[str, str] | None:
        """What this machine lacks for such a load, and how to get it."""
        return None

    def version(self) -> str:
        """Of the client's program, if that is not libcurl."""
        return ""
