"""What fetches files for one user, over at most one connection at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from httpstudy.testbed.clients.client_log import Reply
from httpstudy.testbed.clients.target import Target
from httpstudy.testbed.conditions.condition import Condition


class Fetched(NamedTuple):
    """A request that has just ended."""

    connection: int  # counted from 1 for each user
    start: float  # on the monotonic clock
    reply: Reply


class Agent(ABC):
    """It calls `on_fetched` as each file ends, well or badly, and `on_opened` as it connects."""

    def __init__(
        self,
        condition: Condition,
        on_fetched: Callable[[Fetched], None],
        on_opened: Callable[[], None],
    ) -> None:
        self.condition = condition
        self._on_fetched = on_fetched
        self._on_opened = on_opened
        self._connections_opened = 0

    @abstractmethod
    async def fetch(self, targets: Sequence[Target]) -> None:
        """Fetch the files, on the open connection or else on a new one, and report each."""

    @abstractmethod
    async def close(self) -> None:
        """Close the connection, if one is open."""

    def report_connection(self) -> None:
        self._connections_opened += 1
        self._on_opened()

    def report_reply(self, start: float, reply: Reply) -> None:
        self._on_fetched(Fetched(self._connections_opened, start, reply))
