"""What fetches files for one user, over at most one connection at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from httpstudy.testbed.client import Target
from httpstudy.testbed.client_log import Reply
from httpstudy.testbed.conditions import Condition


class Fetched(NamedTuple):
    connection: int  # counted from 1 for each user
    start: float  # on the monotonic clock
    reply: Reply


class Agent(ABC):
    def __init__(
        self, condition: Condition, fetched: Callable[[Fetched], None], opened: Callable[[], None]
    ) -> None:
        self.condition, self.fetched = condition, fetched
        self.connection, self._opened = 0, opened

    @abstractmethod
    async def fetch(self, targets: Sequence[Target]) -> None:
        """Report each file as it ends, well or badly."""

    @abstractmethod
    async def close(self) -> None: ...

    def count_connection(self) -> None:
        self.connection += 1
        self._opened()
